"""`acosh` of a large number is infinite.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: C++ code generation, which calls a vector function with a narrower domain than the eager
    kernel has. So it does for `sinh(89.0)`.
Expected: 69.77069854736328
Got: inf
Why: A compiled function must compute what it does eagerly.
Found: by trying edge cases
"""

import math
import sys

import torch


def f(x):
    return x.acosh()


inputs = [torch.full((64,), 1e30)]
expected = f(*inputs)[0].item()
got = torch.compile(f)(*inputs)[0].item()
if not math.isclose(got, expected, rel_tol=1e-4):
    sys.exit(f"FAULT: expected {expected}, got {got}")
