"""`fold_constant`: a pure operator on constants is computed now, by the evaluator's own kernel.

add(multiply(2, 3), %x)   ==>   add(6, %x)
"""

from __future__ import annotations

from functools import lru_cache
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from termir import Rule, RuleSet, TermirError, const, rule, wildcards
from termir.eval import compute
from termir.ir import (
    Call,
    Constant,
    DataTypeImm,
    Expr,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    StringImm,
    TensorType,
    Tuple,
    TupleType,
    Type,
    conflicts,
    static_value,
)
from termir.passes import Site, require_option
from termir.rewrite import Named

from .bindings import constant_alias, project

MAX_ELEMENTS = 1024
"""A result may be this large, or as large as its operands, so that folding bloats no model."""

_LITERALS = (Constant, Tuple, ShapeExpr, PrimValue, StringImm, DataTypeImm)

op, first, rest, attrs, ty_args, call = wildcards("op first rest attrs ty_args call")


def known_value(expr: Expr, ctx: Site) -> Any:
    """The run-time value of a literal, or of a variable bound to one; otherwise None."""
    expr = ctx.value(expr)
    if type(expr) is Constant:
        return expr.data
    if type(expr) is Tuple:
        return _known_values(expr.fields, ctx)
    return static_value(expr) if type(expr) in _LITERALS and not expr.children() else None


def _known_values(exprs: tuple[Expr, ...], ctx: Site) -> tuple[Any, ...] | None:
    values = []
    for expr in exprs:
        if (value := known_value(expr, ctx)) is None:
            return None
        values.append(value)
    return tuple(values)


def literal(value: Any, ty: Type) -> Expr:
    """The expression for a run-time value of this type."""
    if type(ty) is TupleType:
        return Tuple(tuple(map(literal, value, ty.fields)))
    if type(ty) is ShapeType:
        return ShapeExpr(value)
    if type(ty) is PrimType:
        return PrimValue(np.asarray(value).item(), ty.dtype)
    if type(ty) is not TensorType or not isinstance(value, np.ndarray):
        raise TermirError(f"a {ty} has no literal")
    return const(value)


def _elements(ty: Type) -> int:
    if type(ty) is TupleType:
        return sum(map(_elements, ty.fields))
    return prod(getattr(ty, "static_shape", None) or ())


@lru_cache(maxsize=16)
def constant_calls(max_elements: float) -> Rule:
    @rule(Named(Call(op, (first.is_a(*_LITERALS), *rest), attrs, ty_args), call))
    def constant_call(call: Call, ctx: Site) -> Expr | None:
        """A call that would fail is left to fail when it is run, if it ever is."""
        values = None if call.effect else _known_values(call.args, ctx)
        if values is None or not call.op.facets.get("foldable", lambda _: True)(call):
            return None
        limit = max(max_elements, sum(_elements(arg.ty) for arg in call.args))
        if _elements(call.ty) > limit:
            return None
        try:
            result = literal(compute(call, values), call.ty)
        except TermirError:
            return None
        return None if _elements(result.ty) > limit or conflicts(result.ty, call.ty) else result

    return constant_call


def fold_constant(max_elements: float = MAX_ELEMENTS) -> RuleSet:
    """Compute the pure operator calls whose operands are constants."""
    require_option("max_elements", max_elements, Real, "a number")
    return _folding(max_elements)


@lru_cache(maxsize=16)
def _folding(max_elements: float) -> RuleSet:
    return RuleSet(constant_calls(max_elements), constant_alias, project)
