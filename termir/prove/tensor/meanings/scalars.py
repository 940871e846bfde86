"""Operators whose result at an index depends only on the operands at that index."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import z3

from termir import ops
from termir.ir import Op, dtypes

from ...symbolic.logic import Int, Ints
from ...symbolic.paths import path
from ..elements import Element, Kernel, Literal, apply, converted, counted, literal
from ..tensors import Result, Tensor, any_rank, elementwise
from ..theories import Numbers, Reals

_ARITHMETIC: tuple[Op, ...] = (
    *(ops.add, ops.subtract, ops.multiply, ops.divide, ops.mod, ops.floor_divide, ops.floor_mod),
    *(ops.power, ops.maximum, ops.minimum, ops.abs, ops.negative, ops.sign, ops.square),
    *(ops.equal, ops.not_equal, ops.less, ops.less_equal, ops.greater, ops.greater_equal),
    *(ops.isnan, ops.isinf, ops.isfinite, ops.floor, ops.ceil, ops.round, ops.trunc),
    *(ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor, ops.left_shift, ops.right_shift),
    *(ops.sqrt, ops.rsqrt, ops.exp, ops.log, ops.sigmoid),
)
"""Each is a method of `Numbers` that has its name."""
_UNINTERPRETED: tuple[Op, ...] = (
    *(ops.sin, ops.cos, ops.tan, ops.asin, ops.acos, ops.atan, ops.atan2, ops.erf),
    *(ops.sinh, ops.cosh, ops.tanh, ops.asinh, ops.acosh, ops.atanh),
)
_CONNECTIVES: dict[Op, Callable[..., z3.BoolRef]] = {
    ops.logical_and: z3.And,
    ops.logical_or: z3.Or,
    ops.logical_xor: z3.Xor,
    ops.logical_not: z3.Not,
}


def _arithmetic(op: Op, numbers: Numbers, *args: z3.ExprRef) -> z3.ExprRef:
    if numbers.dtype != "bool":
        return getattr(numbers, op.name)(*args)
    small = numbers.world["int8"]
    result = getattr(small, op.name)(*map(small.of_truth, args))
    return result if z3.is_bool(result) else small.truth(result)


def _uninterpreted(op: Op, numbers: Numbers, *args: z3.ExprRef) -> z3.ExprRef:
    return numbers.function(op.name, *args)


def _logical(
    connective: Callable[..., z3.BoolRef], numbers: Numbers, *args: z3.ExprRef
) -> z3.ExprRef:
    return numbers.of_truth(connective(*map(numbers.truth, args)))


def _log_add_exp(numbers: Numbers, a: z3.ExprRef, b: z3.ExprRef) -> z3.ExprRef:
    if isinstance(numbers, Reals):
        return numbers.log(numbers.exp(a) + numbers.exp(b))
    return numbers.function("log_add_exp", a, b)


for _op in _ARITHMETIC:
    _op.def_smt(elementwise(partial(_arithmetic, _op)))
for _op in _UNINTERPRETED:
    _op.def_smt(elementwise(partial(_uninterpreted, _op)))
for _op, _connective in _CONNECTIVES.items():
    _op.def_smt(elementwise(partial(_logical, _connective)))

ops.log_add_exp.def_smt(elementwise(_log_add_exp))
ops.bitwise_not.def_smt(elementwise(lambda numbers, x: numbers.bitwise_not(x)))
ops.where.def_smt(elementwise(lambda numbers, condition, x, y: z3.If(condition, x, y)))
ops.nn.relu.def_smt(elementwise(lambda numbers, x: numbers.maximum(x, numbers.literal(0))))
ops.astype.def_smt(elementwise(lambda numbers, x, dtype: numbers.astype(x, dtype)))
ops.wrap_param.def_smt(elementwise(lambda numbers, x, dtype: numbers.astype(x, dtype)))

_MARKERS = ops.grad.no_grad, ops.grad.start_checkpoint, ops.grad.end_checkpoint
any_rank(ops.copy, ops.builtin.stop_lift_params, *_MARKERS)(lambda out, x: x)


@any_rank(ops.clip, min=float | int, max=float | int)
def _(out: Result, x: Tensor, low: Element | Int, high: Element | Int) -> Tensor:
    is_integer = path().test(x.dtype, dtypes.is_integer)
    lowest, highest = (_bound(bound, x.dtype, is_integer) for bound in (low, high))

    def element(index: Ints) -> Element:
        exceeds = apply(ops.greater, x[index], highest, dtype="bool")
        capped = apply(ops.where, exceeds, highest, x[index])
        return apply(ops.where, apply(ops.less, capped, lowest, dtype="bool"), lowest, capped)

    return Tensor(x.shape, x.dtype, element)


def _bound(bound: Element | Int, dtype: str, is_integer: bool) -> Element:
    """For an integer tensor, a bound is first brought into the dtype's range."""
    number = bound if isinstance(bound, Element) else counted("int64", bound)
    if not is_integer:
        return converted(number, dtype)
    if not isinstance(number, Literal):
        return Kernel(dtype, "saturated", (), True, (number,), ())

    def saturated(option: str) -> float:
        low, high = (int(Literal(option, end).value(option)) for end in ("lowest", "highest"))
        return min(max(number.number, low), high)

    return literal(saturated(path().split(dtype, saturated)), dtype)
