"""The type functions of operators, on stand-ins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from termir.ir import Constant, Op, PrimValue, ShapeExpr, TensorType, static_value
from termir.ops.common import broadcast_shape, broadcast_type

from ..symbolic import vectors
from ..symbolic.logic import Ints, Vector, either, less, same
from ..symbolic.paths import path
from ..tracing import builtins
from ..tracing.sequences import Items
from ..tracing.standins import Raised, StandIn, Unknown
from ..tracing.tracer import model, outcome
from .elements import literal
from .graph import Data, Filled, Input, value_of
from .tensors import Tensor, Value
from .terms import Term, Type, View, numbers_of
from .values import as_data

_SHAPE = ("rank",)


def as_seen(op: Op, operands: Sequence[Term]) -> list[object]:
    """The operands as the type function gets them."""

    def seen(position: int, term: Term) -> object:
        sort, ty = op.operand(position).sort, term.ty
        if sort in ("Expr", "Static"):
            return term if sort == "Expr" else _static(term)
        return ty.fields if sort == "Tensors" and isinstance(ty, StandIn) else ty

    return [seen(*pair) for pair in enumerate(operands)]


def inferred(op: Op, operands: Sequence[Term], attrs: Mapping[str, object]) -> object:
    return outcome(op.infer, *as_seen(op, operands), **attrs)


def shape_and_dtype(ty: object) -> tuple[Ints, str] | None:
    if isinstance(ty, Type) and isinstance(ty.value_, Tensor):
        return ty.value_.shape, ty.value_.dtype
    if isinstance(ty, TensorType) and ty.static_shape is not None and ty.dtype is not None:
        return ty.static_shape, ty.dtype
    return None


def has_its_shape(
    op: Op, operands: Sequence[Term], attrs: Mapping[str, object], value: Value, may_be_open: bool
) -> bool:
    """Whether the value of an expansion has the sizes that the call's type takes from its data.

    A type function may refuse sizes that the expansion broadcasts. If the types `may_be_open`, the
    call is built all the same. Where it is not built, the rule does not fire.
    """
    data, *others = operands
    shapes = [each.shape for each in (value_of(data.term_), value) if isinstance(each, Tensor)]
    if len(shapes) == 2 and path().follows(vectors.same_items(*shapes)):
        return True

    def holds() -> bool:
        with suppress(Raised):
            inferred(op, [_Partly(term, "complete", _SHAPE) for term in operands], attrs)
            return True
        if not may_be_open:
            return False
        says = _SHAPE if isinstance(data.term_, Input) else ()
        stated = [_Partly(data, "declared", says), *[_Partly(t, "declared", ()) for t in others]]
        with suppress(Raised):
            return _conforms(value, inferred(op, stated, attrs))
        return True

    with path().restoring():  # so that its cases and facts do not burden the proof
        if all(path().each(holds)):
            return True
    return holds()


def _conforms(value: Value, ty: object) -> bool:
    if not isinstance(ty, (TensorType, Type, _OpenType)) or not isinstance(value, Tensor):
        return False
    if not isinstance(shape := ty.shape, (Items, tuple)):
        return shape is None
    sizes, kinds = builtins.numbers_in(shape)
    return path().decide(same(vectors.length(sizes), value.rank)) and path().decide(
        vectors.each(lambda n, k, m: either(less(k, 0), same(n, m)), sizes, kinds, value.shape)
    )


class _Partly(Term):
    """A term whose type says no more than some things. That spares a type function many cases."""

    def __init__(self, term: Term, view: View, says: Sequence[str]) -> None:
        super().__init__(term.term_, term.kind_, view)
        self.says_ = says

    @property
    def ty(self) -> object:
        ty = Term(self.term_, self.kind_, self.view_).ty
        return _PartialType(self, ty.value_) if isinstance(ty, Type) else ty


class _PartialType(Type):
    term_: _Partly

    def _says(self, what: str) -> bool:
        return what in self.term_.says_ and super()._says(what)


class _OpenType(Unknown):
    """A tensor type that Python has made, of which only the shape is followed."""

    def __init__(self, shape: object) -> None:
        super().__init__()
        self.shape = outcome(tuple, shape) if isinstance(shape, (Items, list)) else shape

    def replace(self, **changes: object) -> _OpenType:
        return _OpenType(changes.get("shape", self.shape))


@model(broadcast_type)
def _(dtype: object, *operands: object) -> object:
    if not all(isinstance(ty, _PartialType) for ty in operands):
        return NotImplemented
    shapes = [ty.shape for ty in operands if isinstance(ty, Type)]
    return _OpenType(None if any(s is None for s in shapes) else outcome(broadcast_shape, *shapes))


@model(TensorType)
def _(shape: object = None, dtype: object = None) -> object:
    if not isinstance(shape, (Items, tuple, list)):
        return _OpenType(None) if shape is None else Unknown()
    if not path().decide(vectors.each(partial(same, 0), builtins.numbers_in(shape)[1])):
        return _OpenType(shape)
    values, known = as_data(shape), as_data(dtype)
    if not isinstance(values, (tuple, Vector)) or not isinstance(known, str):
        return _OpenType(shape)
    return Term(Filled(literal(0, known), values), Constant).ty


@model(static_value)
def _static(term: object) -> object:
    if not isinstance(term, Term) or not isinstance(term.term_, Data):
        return Unknown()
    is_written = term.view_ == "complete" or term.is_a_(ShapeExpr, PrimValue)
    return numbers_of(term) if is_written or Unknown() else None
