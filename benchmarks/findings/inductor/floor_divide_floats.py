"""`//` of floats is the floor of the rounded quotient.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The lowering `div_mode`, which computes `floor(a / b)`.
Expected: [9.0, -1.0]
Got: [10.0, -0.0]
Why: `torch.div` documents the mode "floor" as equivalent to `//` in Python, which gives the eager
    results.
Found: by trying edge cases
"""

import sys

import torch


def f(x, y):
    return x // y


inputs = [torch.tensor([1.0, -1.0]), torch.tensor([0.1, torch.inf])]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
