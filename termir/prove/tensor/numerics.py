"""Models of the functions of NumPy and `math`, and of Python's operators, on arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial

import numpy as np

from termir import ops
from termir.ir import Op

from ..symbolic import vectors
from ..symbolic.logic import Int, every, less, vector
from ..symbolic.paths import path
from ..tracing.standins import Number, Raised, Unknown, number
from ..tracing.tracer import call, model
from .arrays import (
    ARITHMETIC,
    COMPARISONS,
    Array,
    Positions,
    as_array,
    between_integers,
    built,
    combined,
    integers_in,
    meets_no_number,
    promoted,
)
from .elements import converted
from .graph import Data, Filled, Group
from .reals import IS_IDEAL


@model(np.arange)
def _(*bounds: object, **options: object) -> object:
    if options or len(bounds) != 1 or not isinstance(bounds[0], Number):
        return NotImplemented
    operands = [Data(value, False) for value in (0, bounds[0].integer(), 1)]
    return Array(built(ops.arange, *operands, dtype="int64"))


@model(np.array_equal)
def _(left: object, right: object, **options: object) -> object:
    if meets_no_number(ops.equal, left, right):
        return NotImplemented
    a, b = as_array(left), as_array(right)
    if options or a is None or b is None:
        return NotImplemented
    if not path().decide(vectors.same_items(a.tensor_.shape, b.tensor_.shape)):
        return False
    holds = between_integers(ops.equal, a, b, a.tensor_.shape)
    if isinstance(mask := combined(ops.equal, a, b), Array):
        return bool(mask.all())
    is_exact = holds is not None and isinstance(a.tensor_.shape, tuple)
    return path().decide(holds) if is_exact and holds is not None else Unknown()


def _binary(op: Op, a: object, b: object) -> object:
    """Sizes stay integers, unless they meet a float or are divided."""
    has_size = isinstance(a, Number) or isinstance(b, Number)
    is_float = op is ops.divide or (op in ARITHMETIC and float in (type(a), type(b)))
    if not (isinstance(a, Array) or isinstance(b, Array) or (has_size and is_float)):
        return NotImplemented
    if not all(
        isinstance(x, (Array, Number, Unknown, int, float, np.ndarray, np.generic)) for x in (a, b)
    ):
        return NotImplemented
    if meets_no_number(op, a, b):
        return Unknown()
    result = combined(op, a, b)
    is_truth = op in COMPARISONS and all(not isinstance(x, Array) or x.is_python_ for x in (a, b))
    if (
        is_truth
        and isinstance(result, Unknown)
        and (m := as_array(a)) is not None
        and (n := as_array(b)) is not None
    ):
        holds = between_integers(op, m, n, ())
        return result if holds is None else path().decide(holds)
    return bool(result) if is_truth else result


def _by_numpy(op: Op, a: object, b: object) -> object:
    """NumPy's functions give its own scalars, which keep their dtype beside an array."""
    result = _binary(op, a, b)
    return Array(result.term_, False, result.is_rounded_) if isinstance(result, Array) else result


for _op, (_operator, _function) in (ARITHMETIC | COMPARISONS).items():
    model(_operator)(partial(_binary, _op))
    model(_function)(partial(_by_numpy, _op))


@model(float)
def as_float(value: object) -> object:
    array = as_array(value)
    if array is None:
        return NotImplemented
    element = converted(array.sole_().tensor_[()], "float64")
    return Array(Filled(element, ()), True, array.is_rounded_)


def _unary(op: Op, is_python: bool, value: object) -> object:
    array = as_float(value) if is_python else value
    if not isinstance(array, Array):
        return NotImplemented
    if op is not ops.sqrt:
        is_float = array.is_float_()
        return (
            Array(built(op, array.term_), is_python, array.is_rounded_)
            if is_float
            else NotImplemented
        )
    if array.is_python_:
        return Array(built(op, array.as_dtype_("float64")), is_python, True)
    dtype = promoted(op, array)
    return (
        NotImplemented if dtype is None else Array(built(op, array.as_dtype_(dtype)), False, True)
    )


_UNARY: Sequence[tuple[Op, object, object]] = (
    (ops.sqrt, np.sqrt, math.sqrt),
    (ops.abs, np.abs, math.fabs),
    (ops.isfinite, np.isfinite, math.isfinite),
    (ops.isnan, np.isnan, math.isnan),
)
for _op, _function, _scalar in _UNARY:
    model(_function)(partial(_unary, _op, False))
    model(_scalar)(partial(_unary, _op, True))

model(np.all)(
    lambda array, **options: array.all(**options) if isinstance(array, Array) else NotImplemented
)
model(np.any)(
    lambda array, **options: array.any(**options) if isinstance(array, Array) else NotImplemented
)


@model(len)
def _(array: object) -> object:
    if not isinstance(array, Array):
        return NotImplemented
    if array.is_python_ or not path().decide(less(0, array.tensor_.rank)):
        raise Raised
    return number(vectors.at(array.tensor_.shape, 0))


model(int)(lambda value: Unknown() if isinstance(value, Array) else NotImplemented)


# Functions that only move elements


def _is_array(value: object) -> bool:
    return isinstance(value, Array) and not value.is_python_


def _as_method(name: str, array: object, *args: object, **named: object) -> object:
    return getattr(array, name)(*args) if _is_array(array) and not named else NotImplemented


for _name in ("reshape", "ravel", "copy"):
    model(getattr(np, _name))(partial(_as_method, _name))


@model(np.transpose)
def _(array: object, axes: object = None) -> object:
    return _as_method("transpose", array, axes)


@model(np.array, np.asarray)
def _(value: object, dtype: object = None, **options: object) -> object:
    if options or not isinstance(value, Array) or not _is_array(value):
        return NotImplemented
    return value.copy() if dtype is None else value.astype(dtype)


def _axis(axis: object) -> Int | None:
    return axis.integer() if isinstance(axis, Number) else axis if type(axis) is int else None


@model(np.expand_dims)
def _(array: object, axis: object) -> object:
    axes = integers_in((axis,) if isinstance(axis, (int, Number)) else axis)
    if axes is None or not isinstance(array, Array) or not _is_array(array):
        return NotImplemented
    return array.derived_(ops.expand_dims, axis=axes)


def _joined(op: Op, parts: object, axis: object = 0, **options: object) -> object:
    """Of arrays that have one dtype."""
    arrays = [as_array(part) for part in parts] if isinstance(parts, (tuple, list)) else [None]
    known = [each for each in arrays if each is not None and not each.is_python_]
    if options or not known or len(known) < len(arrays) or (along := _axis(axis)) is None:
        return NotImplemented
    if not all(path().are_same(known[0].tensor_.dtype, each.tensor_.dtype) for each in known):
        return NotImplemented
    whole = built(op, Group(tuple([each.term_ for each in known])), axis=along)
    return Array(whole, False, any(each.is_rounded_ for each in known))


model(np.concatenate)(partial(_joined, ops.concat))
model(np.stack)(partial(_joined, ops.stack))


@model(np.argsort)
def _(listed: object, **options: object) -> object:
    """The inverse of a permutation."""
    if options or (axes := integers_in(listed)) is None:
        return NotImplemented
    count = vectors.length(axes)
    if not path().follows(every(count, partial(vectors.is_listed, axes))):
        return NotImplemented
    return Positions(vector(count, partial(vectors.position_of, axes)))


def _listed(kind: type, found: object) -> object:
    return call(kind, found.tolist()) if isinstance(found, Positions) else NotImplemented


model(list)(partial(_listed, list))
model(tuple)(partial(_listed, tuple))


@model(operator.matmul, np.matmul)
def _(left: object, right: object, **options: object) -> object:
    """NumPy may add in another order than our operator does, so only over the reals."""
    if options or not isinstance(left, Array) or not isinstance(right, Array):
        return NotImplemented
    is_alike = IS_IDEAL.get() and path().are_same(left.tensor_.dtype, right.tensor_.dtype)
    if not is_alike or not path().test(
        left.tensor_.dtype, ("float16", "float32", "float64").__contains__
    ):
        return Unknown("this product of arrays is not followed")
    return Array(built(ops.matmul, left.term_, right.term_, out_dtype=None), False, True)
