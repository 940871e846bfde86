"""Operators whose result at an index depends only on the operands at that index."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import z3

from termir.ir import Attrs, Op, dtypes

from ..tensors import Element, Elementwise, Literal, Result, Step, Tensor, Unmodelled, elementwise
from ..theories import Reals

_ARITHMETIC = """
    add subtract multiply divide mod floor_divide floor_mod power maximum minimum
    equal not_equal less less_equal greater greater_equal isnan isinf isfinite
    bitwise_and bitwise_or bitwise_xor left_shift right_shift
    abs negative sign square copy floor ceil round trunc sqrt rsqrt exp log sigmoid
"""
_MARKERS = "grad.no_grad grad.start_checkpoint grad.end_checkpoint builtin.stop_lift_params"
_TOTAL = """
    sin cos atan sinh cosh tanh asinh erf atan2 log_add_exp
    nn.gelu nn.gelu_tanh nn.selu nn.softplus
"""
_PARTIAL = "tan asin acos acosh atanh"
"""These and the total ones are uninterpreted. Over the reals, so is where these are defined."""


def _arithmetic(name: str, t: Any, *args: Any) -> Any:
    if t.dtype != "bool":
        return getattr(t, name)(*args)
    small = t.world["int8"]
    result = getattr(small, name)(*map(small.of_truth, args))
    return result if z3.is_bool(result) else small.truth(result)


def _uninterpreted(name: str, t: Any, *args: Any, **attrs: Any) -> Any:
    is_partial = type(t) is Reals and name in _PARTIAL.split()
    return (t.partial if is_partial else t.function)(f"{name}{attrs}", *args)


def _logical(connective: Callable[..., Any], t: Any, *args: Any) -> Any:
    return t.of_truth(connective(*map(t.truth, args)))


def _silu(t: Any, x: Any) -> Any:
    return x * t.sigmoid(x) if type(t) is Reals else t.function("silu", x)


def _leaky(t: Any, x: Any, *, alpha: float) -> Any:
    slope = t.literal(Literal.of(alpha, t.dtype).number)
    return z3.If(t.less(t.literal(0), x), x, t.multiply(x, slope))


def _convert(t: Any, x: Any, *, dtype: str) -> Any:
    return t.astype(x, dtype)


def converted(element: Element, dtype: str) -> Element:
    if element.dtype == dtype:
        return element
    return Step(_convert, dtype, (element,), Attrs.of(dtype=dtype))


MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: partial(_arithmetic, name) for name in _ARITHMETIC.split()},
    **{name: partial(_uninterpreted, name) for name in (_TOTAL + _PARTIAL).split()},
    "logical_and": partial(_logical, z3.And),
    "logical_or": partial(_logical, z3.Or),
    "logical_xor": partial(_logical, z3.Xor),
    "logical_not": partial(_logical, z3.Not),
    **dict.fromkeys(_MARKERS.split(), lambda t, x: x),
    "bitwise_not": lambda t, x: t.bitwise_not(x),
    "where": lambda t, condition, x, y: z3.If(condition, x, y),
    "ewise_fma": lambda t, x, y, z: t.add(t.multiply(x, y), z),
    "astype": _convert,
    "wrap_param": _convert,
    "nn.relu": lambda t, x: t.maximum(x, t.literal(0)),
    "nn.leakyrelu": _leaky,
    "nn.silu": _silu,
}


def step(name: str, *args: Element) -> Element:
    """An operator that keeps the dtype, applied to single elements."""
    return Step(MEANINGS[name], args[-1].dtype, args)


def _at_most(t: Any, x: Any, high: Any) -> Any:
    return z3.If(t.less(high, x), high, x)


def _at_least(t: Any, x: Any, low: Any) -> Any:
    return z3.If(t.less(x, low), low, x)


def _clip(out: Result, x: Tensor, low: Any, high: Any) -> Tensor:
    if not all(isinstance(bound, (int, float)) for bound in (low, high)):
        raise Unmodelled("the bounds of clip are not numbers")
    if dtypes.is_integer(x.dtype):
        limits = np.iinfo(x.dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    bounds = Literal.of(low, x.dtype), Literal.of(high, x.dtype)

    def at(index: Any) -> Element:
        capped = Step(_at_most, x.dtype, (x[index], bounds[1]))
        return Step(_at_least, x.dtype, (capped, bounds[0]))

    return Tensor(x.shape, x.dtype, at)


def _uniform_like(value: int, out: Result, x: Tensor, *, dtype: str | None) -> Tensor:
    element = Literal.of(value, out.ty.dtype)
    return Tensor(x.shape, element.dtype, lambda _: element)


def _full_like(out: Result, x: Tensor, value: Tensor, *, dtype: str | None) -> Tensor:
    return Tensor(x.shape, out.ty.dtype, lambda _: converted(value[()], out.ty.dtype))


FACETS: dict[str, Callable[..., Any]] = {
    **{name: elementwise(meaning) for name, meaning in MEANINGS.items()},
    "clip": _clip,
    "zeros_like": partial(_uniform_like, 0),
    "ones_like": partial(_uniform_like, 1),
    "full_like": _full_like,
}


def is_pointwise(op: Op) -> bool:
    """Whether the operator broadcasts its tensors, and treats every index alike."""
    facet = op.facets.get("smt")
    return type(facet) is Elementwise or (facet is not None and facet is FACETS.get(op.name))
