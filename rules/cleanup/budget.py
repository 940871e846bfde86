"""What folding may cost: in the size of the program, and in the compiler's memory and time."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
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
    return ctx.module_fact(inventory) if ctx.in_module else ctx.fact(inventory)


def _is_local(constant: Constant, ctx: Site) -> bool:
    """Whether no other function holds it."""
    return not ctx.in_module or _inventory_at(ctx).holders.get(constant, set()) <= {ctx.name}


def is_unshared(constant: Constant, ctx: Site) -> bool:
    """Whether the program no longer stores the constant once this use of it goes."""
    return ctx.uses(constant) == 1 and _is_local(constant, ctx)


def is_replaceable(constant: Constant, ctx: Site) -> bool:
    """Whether another constant of its size can take its place here, and no weight be added."""
    return constant.data.size <= SMALL or is_unshared(constant, ctx)


def freed_bytes(nodes: Sequence[Expr], ctx: Site) -> int:
    """The bytes of the constants that only the last node needs. Each comes after its operands."""
    lost: Counter[Expr] = Counter()
    freed = 0
    for node in reversed(nodes):
        if node is nodes[-1] or lost[node] >= ctx.uses(node):
            lost.update((ctx.value(node),) if isinstance(node, Var) else operands(node))
            if isinstance(node, Constant) and _is_local(node, ctx):
                freed += size_of(node.ty).bytes
    return freed


class Budget(NamedTuple):
    """The limits of one run of a pass. See docs/simplify.md."""

    max_elements: float = SMALL
    """A result of this many elements may be stored, whatever it adds."""
    max_stored: float = MAX_STORED
    """A larger one may add to the program's constants while they take no more bytes than this."""
    max_bytes: float | None = None
    """The bytes of all the tensors that are computed."""
    max_work: float | None = None
    """The operations that compute them."""

    def may_store(self, result: Type, replaced: Sequence[Expr], ctx: Site) -> bool:
        """Whether a constant of this type may stand for these nodes; see `freed_bytes`."""
        size = size_of(result)
        if size.elements <= self.max_elements:
            return True
        held = sum(size_of(node.ty).bytes for node in replaced if isinstance(node, Constant))
        if size.bytes - held > self.max_stored:  # known without counting any uses
            return False
        growth = size.bytes - freed_bytes(replaced, ctx)
        if growth <= 0:
            return True
        stored = _inventory_at(ctx).bytes  # as this round began
        return ctx.spend(("growth from", stored), growth, self.max_stored - stored)

    def may_compute(self, size: int, work: int, ctx: Site) -> bool:
        """Whether this many bytes and operations are left. If so, they are spent."""
        max_bytes, max_work = self.max_bytes, self.max_work
        if max_bytes is None and max_work is None and work <= FREE_WORK:
            return True
        stored = _inventory_at(ctx).bytes
        if max_bytes is None:
            max_bytes = BASE_BYTES + BYTES_PER_STORED * stored
        if max_work is None:
            max_work = BASE_WORK + WORK_PER_STORED * stored
        return (
            work <= max_work
            and ctx.spend("folded bytes", size, max_bytes)
            and ctx.spend("folding work", work, max_work)
        )
