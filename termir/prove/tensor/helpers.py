"""Models of the helpers on sizes and types that rules and expansions call."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from termir.ir import (
    Op,
    is_subtype,
    sizes,
)
from termir.ops.common import positive_axes
from termir.ops.fused import scaled
from termir.ops.operands import need_alike
from termir.ops.unary import widely

from ..symbolic import logic, vectors
from ..symbolic.logic import (
    Bool,
    Int,
    Integer,
    Ints,
    Vector,
    at_most,
    both,
    either,
    less,
    same,
)
from ..symbolic.paths import path
from ..tracing import builtins, sequences, standins
from ..tracing.standins import Raised, Unknown, as_number
from ..tracing.tracer import call, model, operate, outcome
from .arrays import Array
from .attributes import canonical
from .graph import Applied
from .reals import IS_IDEAL
from .tensors import Result, Tensor, Undefined
from .terms import Attributes, Term, Type, said, size_kind
from .values import SIZE_OPERATIONS, as_data


def _relation(claim: Callable[[Int, Int], Bool], a: object, b: object) -> object:
    """Of numbers it is decided. Of symbolic sizes it may be provable, if it is true."""
    m, n = as_number(a), as_number(b)
    if m is None or n is None:
        return Unknown()
    are_known = both(at_most(0, m.kind), at_most(0, n.kind))
    is_evident = both(m.is_number, n.is_number) if claim is not same else same(m.kind, n.kind)
    is_provable = either(is_evident, standins.condition_of(Unknown()))
    return standins.truth(both(are_known, claim(m.value, n.value), is_provable))


model(sizes.equal)(partial(_relation, same))
model(sizes.at_most)(partial(_relation, at_most))
model(sizes.differ)(partial(_relation, lambda a, b: logic.negated(same(a, b))))


@model(sizes.apply)
def _(name: object, *args: object) -> object:
    is_known = isinstance(name, str) and name in SIZE_OPERATIONS and len(args) == 2
    result = standins.arithmetic(SIZE_OPERATIONS[str(name)], *args) if is_known else NotImplemented
    return Unknown() if result is NotImplemented else result


model(sizes.product)(builtins.product)

# This spares an expansion two cases that have one meaning.
model(scaled)(
    lambda x, factor: operate("mul", x, factor) if isinstance(factor, Array) else NotImplemented
)


@model(widely)
def _(expansion: object, *operands: object, **attrs: object) -> object:
    """Over the reals, no float is narrower than another."""
    if not IS_IDEAL.get():
        return NotImplemented
    call(need_alike, operands)
    return call(expansion, *operands, **attrs)


@model(Op.expand)
def _(op: Op, term: Term) -> object:
    args, attrs = term.args, term.attrs
    if op.expansion is None or not isinstance(args, tuple) or not isinstance(attrs, Attributes):
        return None if op.expansion is None else Unknown()
    with suppress(Raised):
        return outcome(op.expansion, *args, **attrs.mapping)
    return None


@model(Op.canonical_attrs)
def _(op: Op, term: object, attrs: object) -> object:
    if not (
        isinstance(term, Term) and isinstance(term.term_, Applied) and isinstance(attrs, Attributes)
    ):
        return Unknown()
    if op.view is None or Unknown():
        return attrs if op.view is None else None
    return Attributes(canonical(op, list(map(Term, term.term_.operands)), attrs.mapping))


@model(is_subtype)
def _(new: object, old: object) -> object:
    """If it holds, whatever the old type says is true of the new term too."""
    if not (isinstance(new, Type) and isinstance(old, Type)):
        return Unknown()
    a, b = new.value_, old.value_
    if not isinstance(a, Tensor) or not isinstance(b, Tensor):
        return Unknown()
    term, view = old.term_.term_, old.term_.view_

    def agrees(axis: Int) -> Bool:
        is_open = less(size_kind(term, b.rank, axis, view), 0)
        return either(is_open, same(vectors.at(a.shape, axis), vectors.at(b.shape, axis)))

    has_rank = same(said(term, "rank", view=view), 0)
    keeps = logic.implies(has_rank, both(same(a.rank, b.rank), logic.every(b.rank, agrees)))
    if not Unknown():
        return False
    path().assume(keeps)
    return True


@model(positive_axes)
def _(axes: object, rank: object) -> object:
    listed = as_data(axes)
    if not isinstance(listed, (int, Integer, tuple, Vector, type(None))):
        return NotImplemented
    try:
        out, count = Result("", False, None), standins.integer(rank)
        found: Ints
        if isinstance(listed, tuple) and len(listed) == 1:
            found = (out.axis(listed[0], count),)
        else:
            found = out.axes(listed, count)
    except Undefined:
        raise Raised from None
    return sequences.of_integers(found)
