"""`index_put` into an expanded tensor writes to every copy of the element.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `reinplace_inplaceable_ops`. It makes the call one in place on a tensor whose elements
    overlap.
Expected: [7.0, 1.0]
Got: [7.0, 7.0]
Why: A compiled function must compute what it does eagerly.
Found: by `termir fuzz --target inductor`, with baits written from the rules of this pass
"""

import sys

import torch


def f(x, index, value):
    return (x + 1).expand(2).index_put((index,), value)


inputs = [torch.zeros(1), torch.tensor([0]), torch.tensor([7.0])]
expected = f(*inputs).tolist()
got = torch.compile(f)(*inputs).tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
