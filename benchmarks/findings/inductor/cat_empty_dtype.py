"""`cat` leaves an empty tensor out of type promotion.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: The decomposition of `cat`. It promotes if one tensor is left after dropping the empty ones,
    but not if several are.
Expected: torch.float64
Got: torch.float32
Why: A compiled function must compute what it does eagerly.
Found: by reading the source
"""

import sys

import torch


def f(x, y, empty):
    return torch.cat([x, y, empty])


inputs = [torch.ones(1), torch.ones(2), torch.ones(0, dtype=torch.float64)]
expected = f(*inputs).dtype
got = torch.compile(f)(*inputs).dtype
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
