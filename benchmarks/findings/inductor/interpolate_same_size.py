"""`interpolate` by a factor that keeps the size moves elements.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The decompositions of `upsample_*`. The eager kernels copy an axis whose size stays, and
    these sample it by the factor.
Expected: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
Got: [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 3.0, 3.0, 4.0]
Why: A compiled function must compute what it does eagerly.
Found: by trying edge cases
"""

import sys

import torch


def f(x):
    return torch.nn.functional.interpolate(x, scale_factor=1.3)


inputs = [torch.arange(9.0).view(1, 1, 3, 3)]
expected = f(*inputs).flatten().tolist()
got = torch.compile(f)(*inputs).flatten().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
