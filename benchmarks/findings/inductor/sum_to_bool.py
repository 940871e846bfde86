"""`sum` of integers with `dtype=torch.bool` does not compile.

Kind: error
Versions: torch 2.13.0+cpu
Blame: C++ code generation, for a vectorised sum of masks.
Expected: The eager result.
Got: CppCompileError: no matching function for call to `sum_masked_reduce`
Why: It runs eagerly.
Found: by trying edge cases
"""

import re
import sys

import torch


def f(x):
    return x.sum(dtype=torch.bool)


inputs = [torch.tensor([1, -1])]
f(*inputs)
try:
    torch.compile(f)(*inputs)
except Exception as error:
    if not re.search("no matching function for call to .sum_masked_reduce", str(error)):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
