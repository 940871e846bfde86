"""`x + zeros` returns `x` itself.

Kind: wrong result
Versions: torch 2.13.0+cpu
Blame: `remove_no_ops`, in `constant_fold_uniform_value`. It replaces an output by an input. So it
    does for `- zeros`, `* ones` and `/ ones`.
Expected: [0.0, 0.0]
Got: [1.0, 1.0]
Why: Eagerly each result has memory of its own, so the caller may write to it.
Found: by `termir fuzz --target inductor`, with baits written from the rules of this pass
"""

import sys

import torch


def f(x):
    return x + torch.zeros_like(x)


def use(function):
    x = torch.zeros(2)
    function(x).add_(1)
    return x.tolist()


expected, got = use(f), use(torch.compile(f))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
