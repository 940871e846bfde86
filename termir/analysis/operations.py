"""How many operator calls a program has, and how much arithmetic one of them is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import Any

from termir.ir import Binding, Call, OpKind
from termir.term import postorder

from .variables import Subject, roots

Shapes = Sequence[tuple[int, ...]]


def count_ops(subject: Subject) -> Counter[str]:
    """Calls by operator name: one for each binding, and one for each distinct nested call."""
    counts: Counter[str] = Counter()
    for root in roots(subject):
        nested = {root: None}
        for term in postorder(root):
            if not isinstance(term, Binding):
                nested.update(dict.fromkeys(term.children()))
            elif type(term.value) is Call:
                counts[term.value.op.name] += 1
        counts.update(term.op.name for term in nested if type(term) is Call)
    return counts


def call_flops(call: Call, operands: Shapes, results: Shapes) -> int:
    """The arithmetic in one call, given the shapes of its tensors. A multiply-add is two.

    An operator can say for itself, with a "flops" facet that takes these same arguments.
    """
    op, attrs = call.op, call.attrs
    if "flops" in op.facets:
        return int(op.facets["flops"](call, operands, results))
    name = op.name.rpartition(".")[2]
    produced = sum(map(prod, results))
    if name in ("matmul", "dense", "batch_matmul"):
        return 2 * produced * operands[0][-1]
    if "kernel_layout" in attrs and name.startswith("conv"):
        # Each result (or, transposed, each input) meets the weights of one of its channels.
        elements, axis = (prod(operands[0]), "I") if "transpose" in name else (produced, "O")
        letters = filter(str.isalpha, attrs["kernel_layout"].upper())
        return 2 * elements * prod(n for n, letter in zip(operands[1], letters) if letter != axis)
    if name.startswith("attention"):
        query, key, value = operands[:3]
        return 2 * prod(query[:-1]) * key[1] * (query[-1] + value[-1])
    if name == "einsum":
        return len(operands) * _index_space(attrs["subscripts"], operands)
    if "pool_size" in attrs:
        return produced * prod(attrs["pool_size"])
    if op.kind is OpKind.INJECTIVE or not operands:
        return 0
    return max(map(prod, (*operands, *results)))


def _index_space(subscripts: str, operands: Shapes) -> int:
    """The number of ways to choose every index of an einsum."""
    sizes: dict[Any, int] = {}
    for letters, shape in zip(subscripts.replace(" ", "").partition("->")[0].split(","), operands):
        before, _, after = letters.partition("...")
        unnamed = range(len(before) + len(after) - len(shape), 0)
        for index, size in zip([*before, *unnamed, *after], shape):
            sizes[index] = max(size, sizes.get(index, 0))
    return prod(sizes.values())
