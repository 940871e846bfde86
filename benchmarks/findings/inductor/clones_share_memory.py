"""Two clones of one tensor are returned as the same tensor.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `remove_noop_ops`. It notes the storages of the outputs once, and not again after it has
    removed a clone.
Expected: [1.0, 1.0]
Got: [2.0, 2.0]
Why: Eagerly each result has memory of its own, so the caller may write to it.
Found: by `termir fuzz --target inductor`, with baits written from the rules of this pass
"""

import sys

import torch


def f(x):
    y = x + 1
    return y.clone(), y.clone()


def use(function):
    first, second = function(torch.zeros(2))
    first.add_(1)
    return second.tolist()


expected, got = use(f), use(torch.compile(f))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
