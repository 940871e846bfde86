"""`torch.add(x, a @ b, alpha=2)` loses its `alpha`.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The pattern matcher. `_TargetArgsExpr._match` drops the keywords that a pattern does not
    name, so `addmm` fires. The same cause loses the `dtype` of `cumsum` on a `full`, and the
    `alpha` of an attention mask.
Expected: [[4.0, 4.0], [4.0, 4.0]]
Got: [[2.0, 2.0], [2.0, 2.0]]
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(x, a, b):
    return torch.add(x, a @ b, alpha=2)


inputs = [torch.zeros(2, 2), torch.ones(2, 2), torch.ones(2, 2)]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
