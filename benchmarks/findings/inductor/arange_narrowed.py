"""A conversion of `arange` to a narrower integer is dropped.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: Index propagation. `SymPyOps.to_dtype` keeps the expression as it is.
Expected: [254.0, 255.0, 0.0, 1.0]
Got: [254.0, 255.0, 256.0, 257.0]
Why: The conversion wraps around eagerly, and compiled too if the same numbers are an input. A uint8
    cannot be 256.
Found: by trying edge cases
"""

import sys

import torch


def f(x):
    return x + torch.arange(254, 258).to(torch.uint8)


inputs = [torch.zeros(4)]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
