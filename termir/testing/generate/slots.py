"""A term taken apart into the values that can be changed, and put together again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from termir.ir import (
    Apply,
    Call,
    Constant,
    Expr,
    If,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    Var,
    const,
    static_value,
)
from termir.term import Term, postorder

from .arrays import cast
from .calls import BAD_GUESS
from .palette import is_small

MAX_ELEMENTS = 1 << 17
_INNER = (Call, Tuple, TupleGetItem, If, Apply)


class Slot(NamedTuple):
    """A leaf's "shape", "dtype", "data" or whole "term"; a call's attribute or literal operand."""

    node: Term
    field: str | int


class Site(NamedTuple):
    """An integer in a slot: its whole value, or the item at a position."""

    slot: Slot
    item: int | None


Edit: TypeAlias = dict[Slot, object]


class Misfit(NamedTuple):
    """The first node that an edit leaves ill typed, and its new children."""

    position: int
    node: Term
    children: tuple[Term, ...]


class Parts:
    def __init__(self, term: Expr) -> None:
        self.term = term
        self.nodes = [t for t in postorder(term, enter=is_inner) if isinstance(t, Expr)]
        self.leaves = [t for t in self.nodes if isinstance(t, (Var, Constant)) and _is_tensor(t)]
        self.constants = [leaf for leaf in self.leaves if isinstance(leaf, Constant)]
        self.calls = [node for node in self.nodes if isinstance(node, Call)]
        self.attributes = [Slot(call, name) for call in self.calls for name in call.attrs]
        self.values: Edit = {}
        for leaf in self.leaves:
            self.values |= {Slot(leaf, "shape"): leaf.ty.shape, Slot(leaf, "dtype"): leaf.ty.dtype}
        for call in self.calls:
            view = call.op.canonical_attrs(call, call.attrs)
            attrs = call.attrs if view is None else view
            self.values |= {Slot(call, name): value for name, value in attrs.items()}
            for position, arg in enumerate(call.args):
                if is_literal(arg):
                    self.values[Slot(call, position)] = static_value(arg)

    def sites(self, edit: Edit) -> Iterator[tuple[Site, int]]:
        for slot, value in (self.values | edit).items():
            items = enumerate(value) if isinstance(value, tuple) else [(None, value)]
            yield from ((Site(slot, index), n) for index, n in items if type(n) is int)

    def with_number(self, edit: Edit, sites: Sequence[Site], number: int) -> Edit:
        edit = dict(edit)
        for slot, index in sites:
            old = edit.get(slot, self.values[slot])
            if isinstance(old, tuple) and index is not None:
                edit[slot] = (*old[:index], number, *old[index + 1 :])
            else:
                edit[slot] = number
        return edit

    def rebuilt(self, edit: Edit) -> Expr | Misfit:
        changes: dict[Term, dict[str | int, object]] = {}
        for slot, value in edit.items():
            changes.setdefault(slot.node, {})[slot.field] = value
        done: dict[Term, Term] = {}
        for position, node in enumerate(self.nodes):
            old = node.children() if is_inner(node) else ()
            new = tuple([done.get(child, child) for child in old])
            if new != old or node in changes:
                try:
                    done[node] = _changed(node, new, changes.get(node, {}))
                except BAD_GUESS:
                    return Misfit(position, node, new)
        result = done.get(self.term, self.term)
        assert isinstance(result, Expr)
        return result


def _changed(node: Expr, children: tuple[Term, ...], fields: dict[str | int, object]) -> Term:
    if isinstance(replacement := fields.get("term"), Expr) and not isinstance(node, Call):
        return replacement
    if isinstance(node, Call):
        args = [
            fields.get(position, arg) for position, arg in enumerate(children[: len(node.args)])
        ]
        attrs = {name: value for name, value in fields.items() if isinstance(name, str)}
        call: Call = node.op(*args, **{**node.attrs, **attrs, "ty_args": node.ty_args})
        return call
    if not isinstance(node, (Var, Constant)):
        return node.rebuild(children)
    ty = node.ty.replace(**{name: fields[name] for name in ("shape", "dtype") if name in fields})
    if not is_small(ty, max(MAX_ELEMENTS, prod(node.ty.static_shape or ()))):
        raise ValueError("the tensor is too large")
    if any(isinstance(size, int) and size < 0 for size in ty.shape or ()):
        raise ValueError("a size is negative")
    if isinstance(node, Var):
        return node.replace(ty=ty)
    data = np.asarray(fields.get("data", node.data))
    return const(cast(np.resize(data, ty.static_shape or ()), str(ty.dtype)))


def is_inner(term: Term) -> bool:
    return isinstance(term, _INNER)


def _is_tensor(term: Expr) -> bool:
    return isinstance(term.ty, TensorType) and term.ty.shape is not None


def is_literal(term: Expr) -> bool:
    parts = term.fields if isinstance(term, Tuple) else (term,)
    return bool(parts) and all(isinstance(part, (PrimValue, ShapeExpr)) for part in parts)
