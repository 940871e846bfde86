"""Attention whose scores are divided by 0 does not compile.

Kind: error
Versions: torch 2.13.0+cpu
Blame: `_sfdp_replacement_1` and its like, which compute `1.0 / inv_scale` in Python.
Expected: The eager result.
Got: BackendCompilerFailed: ZeroDivisionError: float division by zero
Why: It runs eagerly.
Found: by reading the source
"""

import sys

import torch


def f(q, k, v):
    return (q @ k.transpose(-2, -1) / 0).softmax(-1) @ v


inputs = [torch.ones(2, 2, 2, 2) for _ in range(3)]
f(*inputs)
try:
    torch.compile(f)(*inputs)
except Exception as error:
    if "division by zero" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
