"""`x * 0` loses NaNs and infinities.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `UniformValueConstantFolder`, which folds a product with the integer 0 whatever the dtype of
    the tensor.
Expected: [True, True]
Got: [False, False]
Why: Both products are NaN in IEEE 754, as they are eagerly and for `x * 0.0`. The script shows
    which are NaN.
Found: by reading the source
"""

import sys

import torch


def f(x):
    return x * 0


inputs = [torch.tensor([torch.nan, torch.inf])]
expected = f(*inputs).isnan().tolist()
got = torch.compile(f)(*inputs).isnan().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
