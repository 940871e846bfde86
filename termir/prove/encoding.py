"""From a typed term to the symbolic tensors that it computes."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial, reduce
from typing import Any

import numpy as np

from termir.eval import EvalError, compute
from termir.ir import (
    Call,
    Constant,
    Expr,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    Var,
    dtypes,
)
from termir.term import postorder

from .meanings import is_pointwise
from .tensors import (
    Element,
    Index,
    Literal,
    Read,
    Result,
    Tensor,
    Undefined,
    Unmodelled,
    choose,
    known_shape,
    ravel,
    same,
)

_MAX_TABLE = 64
_RUNS: dict[Any, bool] = {}


class Encoder:
    """Encodes terms that share their inputs. Constants in `unknowns` count as inputs too."""

    def __init__(self, unknowns: Collection[Constant] = ()) -> None:
        self.unknowns = unknowns
        self.values: dict[Expr, Any] = {}
        self.needs: list[Any] = []
        """The conditions on sizes under which all that was encoded so far can run."""
        self.is_pointwise = True
        """Whether every index of it is computed alike."""

    def __call__(self, term: Expr) -> Any:
        """A `Tensor`, a Python number or size, or a tuple of such values."""
        values = self.values
        if term not in values:
            values[term] = self._value(term)
        return values[term]

    def _value(self, term: Any) -> Any:
        kind = type(term)
        if kind is Call:
            return self._call(term, [self(arg) for arg in term.args])
        if type(term.ty) is TensorType and (isinstance(term, Var) or term in self.unknowns):
            dtype = str(term.ty.dtype)
            return Tensor(known_shape(term.ty), dtype, partial(Read, term, dtype))
        if kind is Constant:
            return self._constant(term)
        if kind is PrimValue:
            return term.value
        if kind is ShapeExpr:
            return term.values
        if kind is Tuple:
            return tuple(map(self, term.fields))
        if kind is TupleGetItem:
            return self(term.value)[term.index]
        raise Unmodelled(f"a {kind.__name__} of type {term.ty} is not modelled")

    def _constant(self, term: Any) -> Tensor:
        dtype, shape, width = term.ty.dtype, term.ty.shape, term.data.itemsize
        is_uniform = term.raw == term.raw[:width] * term.data.size
        self.is_pointwise &= is_uniform

        def element(position: int) -> Element:
            return Literal(term.raw[position * width :][:width] or bytes(width), dtype)

        def at(index: Index) -> Element:
            position = 0 if is_uniform else ravel(index, shape)
            if type(position) is int:
                return element(position)
            if term.data.size > _MAX_TABLE:
                raise Unmodelled("a large constant is read at a symbolic place")
            return reduce(
                lambda rest, k: choose(same(position, k), lambda: element(k), lambda: rest),
                range(1, term.data.size),
                element(0),
            )

        return Tensor(shape, dtype, at)

    def _call(self, call: Any, operands: list[Any]) -> Any:
        facet = call.op.facets.get("smt")
        if facet is None or call.effect:
            raise Unmodelled(f"the operator {call.op.name} has no SMT meaning")
        if not is_pointwise(call.op):
            self.is_pointwise = False
            if None in (getattr(call.ty, "shape", None) or ()):
                call = call.replace(args=tuple(map(_retyped, call.args, operands)))
        elif not _runs(call, operands):
            raise Undefined(f"{call.op.name} does not run on this dtype")
        return facet(Result(call.ty, self.needs), *operands, **call.attrs.mapping)


def _retyped(arg: Expr, value: Any) -> Expr:
    """The types leave the broadcast of two symbolic sizes unknown; the encoding does not."""
    return Var("_", TensorType(value.shape, value.dtype)) if type(value) is Tensor else arg


def _runs(call: Call, operands: list[Any]) -> bool:
    """Type functions accept some dtypes that the meaning refuses, such as floats in a shift."""
    key = (call.op, call.attrs, *[getattr(x, "dtype", x) for x in operands])
    if key not in _RUNS:
        ones = [np.ones((), dtypes.to_numpy(x.dtype)) if type(x) is Tensor else x for x in operands]
        try:
            compute(call, ones)
        except EvalError:
            return _RUNS.setdefault(key, False)
    return _RUNS.setdefault(key, True)


def leaves(term: Expr) -> list[Any]:
    """The variables and constants of a term."""
    parts = postorder(term, enter=lambda part: isinstance(part, (Call, Tuple, TupleGetItem)))
    return [part for part in parts if isinstance(part, (Var, Constant))]
