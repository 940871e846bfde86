"""What folding may cost: in the size of the program, and in the compiler's memory and time."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from termir.ir import Constant, Expr, Module, TensorType, TupleType, Type, Var
from termir.passes import Site, operands
from termir.term import Term, find_all

SMALL = 64
"""A tensor of up to this many elements is no weight, but a scalar, a shape or the like."""
MAX_STORED = 4096
FREE_WORK = 4096
"""A fold of no more work than this costs about what the firing does, and is not counted."""

BASE_BYTES, BYTES_PER_STORED = 1 << 25, 8
BASE_WORK, WORK_PER_STORED = 1 << 27, 256
"""The default limits grow with the stored bytes, so that every weight of a model can be folded."""


class Size(NamedTuple):
    elements: int
    bytes: int


@lru_cache(maxsize=1024)
def size_of(ty: Type) -> Size:
    """How much the tensors in a value take as a file stores them, as far as the type tells."""
    elements = bits = 0
    for part in ty.fields if isinstance(ty, TupleType) else (ty,):
        if isinstance(part, TensorType) and part.static_shape is not None:
            width = re.search(r"\d+", part.dtype or "")
            elements += prod(part.static_shape)
            bits += prod(part.static_shape) * (int(width[0]) if width else 8)
    return Size(elements, -(-bits // 8))


class Inventory(NamedTuple):
    """The distinct constants of a program."""

    holders: Mapping[Constant, set[str]]
    """The functions that each is in."""
    bytes: int


def inventory(program: Module | Term) -> Inventory:
    holders = defaultdict(set)
    for name, root in program.items() if isinstance(program, Module) else [("", program)]:
        for constant in find_all(root, Constant):
            holders[constant].add(name)
    return Inventory(dict(holders), sum(size_of(constant.ty).bytes for constant in holders))


def _inventory_at(ctx: Site) -> Inventory:
    return ctx.fact(inventory) if ctx.is_alone else ctx.module_fact(inventory)


def _is_local(constant: Constant, ctx: Site) -> bool:
    """Whether no other function holds it."""
    return ctx.is_alone or _inventory_at(ctx).holders.get(constant, set()) <= {ctx.name}


def is_unshared(constant: Constant, ctx: Site) -> bool:
    """Whether the program no longer stores the constant once this use of it goes."""
    return ctx.uses(constant) == 1 and _is_local(constant, ctx)


def is_replaceable(constant: Constant, ctx: Site) -> bool:
    """Whether another constant of its size can take its place here, and no weight be added."""
    return constant.data.size <= SMALL or is_unshared(constant, ctx)


def growth(size: int, nodes: Sequence[Expr], ctx: Site) -> int:
    """The bytes that a constant of `size` adds, less those that only the last node needed.

    Each node comes after its operands.
    """
    lost: dict[Expr, int] = {}
    for node in reversed(nodes):
        if lost and (node not in lost or lost[node] < ctx.uses(node)):
            continue
        if not isinstance(node, Constant):
            for part in (ctx.value(node),) if isinstance(node, Var) else operands(node):
                lost[part] = lost.get(part, 0) + 1
        elif _is_local(node, ctx) and (size := size - size_of(node.ty).bytes) <= 0:
            return 0
    return size


class Budget(NamedTuple):
    """The limits of one run of a pass. See docs/passes.md#constant-folding."""

    max_elements: float = SMALL
    """A result of this many elements may be stored, whatever it adds."""
    max_stored: float = MAX_STORED
    """A larger one may add to the program's constants while they take no more bytes than this."""
    max_bytes: float | None = None
    """The bytes of all the tensors that are computed."""
    max_work: float | None = None
    """The operations that compute them."""

    def may_store(self, result: Type, replaced: Sequence[Expr], ctx: Site) -> bool:
        """Whether a constant of this type may stand for these nodes; see `growth`."""
        size = size_of(result)
        if size.elements <= self.max_elements:
            return True
        held = sum(size_of(node.ty).bytes for node in replaced if isinstance(node, Constant))
        if size.bytes - held > self.max_stored:  # known without counting any uses
            return False
        added = growth(size.bytes, replaced, ctx)
        if not added or added > self.max_stored:
            return not added
        stored = _inventory_at(ctx).bytes  # as this sweep or round began
        return ctx.spend(("growth from", stored), added, self.max_stored - stored)

    def may_compute(self, size: int, work: int, ctx: Site) -> bool:
        """Whether this many bytes and operations are left. If so, they are spent."""
        if self.max_bytes is None and self.max_work is None and work <= FREE_WORK:
            return True
        return _spend("folding work", work, self.max_work, BASE_WORK, WORK_PER_STORED, ctx) and (
            _spend("folded bytes", size, self.max_bytes, BASE_BYTES, BYTES_PER_STORED, ctx)
        )


def _spend(name: str, amount: int, limit: float | None, base: int, rate: int, ctx: Site) -> bool:
    """The default limit needs the stored bytes, which are counted only once `base` is used up."""
    if limit is not None:
        return ctx.spend(name, amount, limit)
    return ctx.spend(name, amount, base) or (
        ctx.spend(name, amount, base + rate * _inventory_at(ctx).bytes)
    )
