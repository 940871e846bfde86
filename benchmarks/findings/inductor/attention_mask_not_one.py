"""Fused attention hides keys whose mask is neither 0 nor 1.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `_sfdp_replacement_15`, 17 and 20. The pattern hides where `mask == 0`, and the replacement
    shows where `mask == 1`.
Expected: tensor([2., 3.])
Got: tensor([0., 1.])
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(q, k, v, mask):
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    scores = q @ k.transpose(-2, -1) / 2
    hidden = (mask == 0).view(2, 1, 1, 2).expand_as(scores)
    return scores.masked_fill(hidden, torch.full((), -torch.inf)).softmax(-1) @ v


inputs = [
    torch.ones(2, 2, 2, 2),
    torch.ones(2, 2, 2, 2),
    torch.arange(16.0).view(2, 2, 2, 2),
    torch.tensor([[1.0, 2.0], [1.0, 2.0]]),
]
expected = f(*inputs)[0, 0, 0]
got = torch.compile(f)(*inputs)[0, 0, 0]
if not torch.allclose(got, expected, atol=1e-4):
    sys.exit(f"FAULT: expected {expected}, got {got}")
