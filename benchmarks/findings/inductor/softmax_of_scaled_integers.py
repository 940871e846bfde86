"""`softmax` of scaled integers wraps around.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `mul_softmax_pattern` and `div_softmax_pattern`. They subtract the maximum before scaling,
    and so in the integer dtype.
Expected: tensor([0.0900, 0.2447, 0.6652])
Got: tensor([0.2331, 0.6337, 0.1332])
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(x):
    return (x * 0.01).softmax(-1)


inputs = [torch.tensor([0, 100, 200], dtype=torch.uint8)]
expected = f(*inputs)
got = torch.compile(f)(*inputs)
if not torch.allclose(got, expected, atol=1e-4):
    sys.exit(f"FAULT: expected {expected}, got {got}")
