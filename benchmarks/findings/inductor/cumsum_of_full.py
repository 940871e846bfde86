"""`cumsum` of a `full` uses the fill value before its conversion to the dtype.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The pattern `pointless_cumsum_replacement`.
Expected: [1.0, 2.0, 3.0]
Got: [2.0, 4.0, 6.0]
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(x):
    return x + torch.full((3,), 2, dtype=torch.bool).cumsum(0)


inputs = [torch.zeros(3)]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
