"""`expm1` of a small number is 0.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: C++ code generation. `CppVecOverrides.expm1` is `exp(x) - 1`.
Expected: 9.99999993922529e-09
Got: 0.0
Why: The documentation says that it "provides greater precision than exp(x) - 1 for small values of
    x".
Found: by trying edge cases
"""

import math
import sys

import torch


def f(x):
    return x.expm1()


inputs = [torch.full((64,), 1e-8)]
expected = f(*inputs)[0].item()
got = torch.compile(f)(*inputs)[0].item()
if not math.isclose(got, expected, rel_tol=1e-2):
    sys.exit(f"FAULT: expected {expected}, got {got}")
