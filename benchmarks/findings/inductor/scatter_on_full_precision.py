"""`scatter` into a float64 `full` rounds the values to float32.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The pattern `scatter_upon_const_tensor`. Its `torch.where` of two numbers is a float32.
Expected: [[1e-60, 0.1]]
Got: [[0.0, 0.10000000149011612]]
Why: Nothing is computed, so there is no rounding to allow for.
Found: by reading the source
"""

import sys

import torch


def f(index):
    return torch.full((1, 2), 0.1, dtype=torch.float64).scatter(1, index, 1e-60)


inputs = [torch.tensor([[0]])]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
