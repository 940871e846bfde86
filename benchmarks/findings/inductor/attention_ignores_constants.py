"""Attention is fused whatever the axis of its softmax.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The `_sfdp_pattern`s, whose integer, float and list arguments match anything. Another
    permutation of the keys, or another fill value under a mask, is ignored too.
Expected: tensor([0.0134, 0.2890, 1.9866, 3.7110])
Got: tensor([1.4621, 2.4621, 1.9866, 2.9866])
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(q, k, v):
    return (q @ k.transpose(-2, -1) / 2).softmax(dim=-2) @ v


inputs = [torch.tensor([[[[0.0, 1.0], [2.0, 3.0]]]]) for _ in range(3)]
expected = f(*inputs).flatten()
got = torch.compile(f)(*inputs).flatten()
if not torch.allclose(got, expected, atol=1e-4):
    sys.exit(f"FAULT: expected {expected}, got {got}")
