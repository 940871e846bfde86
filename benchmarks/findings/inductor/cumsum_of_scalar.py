"""`cumsum` of a `full` without axes does not compile.

Kind: error
Versions: torch 2.13.0+cpu
Blame: The pattern `pointless_cumsum_replacement`, which indexes the empty shape.
Expected: The eager result.
Got: InductorError: IndexError: tuple index out of range
Why: It runs eagerly.
Found: by reading the source
"""

import sys

import torch


def f(x):
    return x + torch.full((), 2.0).cumsum(0)


inputs = [torch.zeros(())]
f(*inputs)
try:
    torch.compile(f)(*inputs)
except Exception as error:
    if "tuple index out of range" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
