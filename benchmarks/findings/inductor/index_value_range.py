"""Indexing by arithmetic on `arange` does not compile.

Kind: error
Versions: torch 2.13.0+cpu
Blame: Code generation. The analysis of value ranges gives the integer index a range of floats,
    which `indirect_indexing` cannot intersect with one of integers.
Expected: The eager result.
Got: InductorError: AssertionError: (VR[-oo, 1.00000000000000], VR[-int_oo, -1])
Why: It runs eagerly.
Found: by `termir fuzz --target inductor`
"""

import sys

import torch


def f(x):
    return x[1 - (torch.arange(-2, 2) % 2).abs()]


inputs = [torch.zeros(2)]
f(*inputs)
try:
    torch.compile(f)(*inputs)
except Exception as error:
    if "VR[" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
