"""The unknown tensors, shapes and numbers at the leaves of a left side."""

from __future__ import annotations

from types import NoneType
from typing import Literal, get_args, get_origin

import ml_dtypes
import numpy as np

from termir.ir import ShapeExpr, dtypes
from termir.ir.patterns import ScalarPattern, UniformPattern, spells

from ..errors import Unmodelled
from ..symbolic.logic import Integer, Ints, Vector, at_most, both, variable, vector
from ..symbolic.paths import path
from ..symbolic.vectors import each
from .elements import Element, Read, literal
from .graph import Data, Filled, Input
from .pinning import Extent

DTYPES = [d for d in (*dtypes.ORDINARY, *dtypes.UNUSUAL) if hasattr(np, d) or hasattr(ml_dtypes, d)]


def any_dtype(hint: str) -> str:
    return path().leader(path().unknown_name(hint, DTYPES))


def any_value(hint: str, sort: object) -> object:
    """Any value that an annotation allows."""
    if sort in (bool, NoneType) or get_origin(sort) is Literal:
        return path().choose(get_args(sort) or ((None,) if sort is NoneType else (False, True)))
    name = path().name(hint)
    if sort is int:
        return variable(name)
    if sort is float:
        return Read("float64", name, ())
    if get_origin(sort) is tuple and set(get_args(sort)) <= {int, ...}:
        count = variable(f"rank:{name}") if ... in get_args(sort) else len(get_args(sort))
        path().assume(at_most(0, count))
        path().note(Extent(name, count))
        return vector(count, lambda position: variable(name, position))
    raise Unmodelled(f"the values of {hint.rpartition(':')[2]} are not modelled")


def any_tensor(hint: str, rank: int | None, is_constant: bool) -> Input:
    name = path().name(hint)
    return Input(name, any_dtype(hint), _any_shape(name, rank=rank), is_constant)


def any_data(hint: str, sort: object) -> Data:
    """An operand that is no tensor. `sort` is as an annotation would be."""
    if sort is ShapeExpr:
        return Data(_any_shape(path().name(hint)), True)
    value = any_value(hint, sort)
    if not isinstance(value, (int, Integer, Vector, tuple, Element)):
        raise Unmodelled(f"what {hint} stands for is not modelled")
    return Data(value, False)


def any_number(pattern: ScalarPattern) -> Filled:
    """A constant that a number in a pattern matches."""
    dtype = any_dtype("number")
    path().restrict(dtype, [d for d in DTYPES if _is_spelled(pattern.value, d)])
    is_uniform = isinstance(pattern, UniformPattern)
    shape = _any_shape(path().name("uniform"), least=1) if is_uniform else ()
    return Filled(literal(pattern.value, dtype), shape)


def _any_shape(name: str, least: int = 0, rank: int | None = None) -> Ints:
    count = variable(f"rank:{name}") if rank is None else rank
    shape = vector(count, lambda axis: variable(f"sizes:{name}", count - 1 - axis))
    path().note(Extent(f"sizes:{name}", count))
    path().assume(both(at_most(0, count), each(lambda size: at_most(least, size), shape)))
    return shape


def _is_spelled(number: float, dtype: str) -> bool:
    if not dtypes.is_float(dtype) and not np.isfinite(number):
        return False
    try:
        return spells(number, literal(number, dtype).value(dtype).flat[0])
    except OverflowError:
        return False
