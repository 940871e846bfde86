"""Readers of elementwise operators and reductions. Every promotion becomes an `astype`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from termir import ops
from termir.ir import Expr, Op, TupleType, Type, const, dtypes
from termir.ops.common import static
from termir.ops.create import element_count
from termir.ops.operands import axes_of, need, rank
from termir.ops.unary import as_dtype

from .common import Fields, Operand, need_floats, promoted, reads, reduced_axes, table, tensor, wide

_SAME_NAME = """abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf exp floor log
    round rsqrt sigmoid sin sinh sqrt tan tanh trunc"""


def _in_result_dtype(op: Op, ty: Type, *operands: Operand) -> Expr:
    return op(*[tensor(x, ty.dtype) for x in operands])


def _working_dtype(ty: Type, *operands: Operand) -> str | None:
    """Beside narrow floats, a number or a scalar keeps the precision of float32."""

    def is_exact(x: Operand) -> bool:
        if isinstance(x, Expr):
            return x.ty.dtype == ty.dtype or rank(x) > 0
        return isinstance(x, (int, float)) and const(x, ty.dtype).data.item() == x

    is_narrow = wide(ty.dtype) != ty.dtype
    return wide(ty.dtype) if is_narrow and not all(map(is_exact, operands)) else ty.dtype


def _arithmetic(op: Callable[[Expr, Expr], Expr], ty: Type, a: Operand, b: Operand) -> Expr:
    dtype = _working_dtype(ty, a, b)
    return as_dtype(op(tensor(a, dtype), tensor(b, dtype)), ty.dtype)


def _scaled(op: Op, ty: Type, a: Operand, b: Operand, alpha: Operand) -> Expr:
    if alpha == 1:
        return _arithmetic(op, ty, a, b)
    a, b, alpha = (tensor(x, wide(ty.dtype)) for x in (a, b, alpha))
    return as_dtype(op(a, b * alpha), ty.dtype)


def _comparison(op: Op, ty: Type, a: Operand, b: Operand) -> Expr:
    return op(tensor(a, promoted(a, b)), tensor(b, promoted(a, b)))


def _remainder(a: Expr, b: Expr) -> Expr:
    """On floats PyTorch's is exact, which `floor_mod` is not."""
    if not dtypes.is_float(a.ty.dtype):
        return ops.floor_mod(a, b)
    rest = ops.mod(a, b)
    crosses = ops.logical_and(ops.not_equal(rest, 0), ops.not_equal(rest < 0, b < 0))
    return ops.where(crosses, rest + b, rest)


@reads("div.Tensor_mode div.Scalar_mode")
def _divide(ty: Type, a: Operand, b: Operand, mode: str | None) -> Expr:
    if mode is not None and dtypes.is_float(ty.dtype):
        need(mode == "trunc", "PyTorch floors the exact quotient")
        return ops.trunc(_arithmetic(ops.divide, ty, a, b))
    return _arithmetic(ops.floor_divide if mode == "floor" else ops.divide, ty, a, b)


@reads("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def _power(ty: Type, a: Operand, b: Operand) -> Expr:
    """The roots differ from the powers at -inf and -0.0."""
    if isinstance(b, float) and abs(b) == 0.5:
        return _in_result_dtype(ops.sqrt if b > 0 else ops.rsqrt, ty, a)
    return _arithmetic(ops.power, ty, a, b)


@reads("clamp clamp.Tensor hardtanh")
def _clamp(ty: Type, x: Expr, low: Operand | None, high: Operand | None) -> Expr:
    x = as_dtype(x, ty.dtype)
    if isinstance(low, (int, float)) and isinstance(high, (int, float)) and low <= high:
        return ops.clip(x, low, high)
    x = x if low is None else ops.maximum(x, tensor(low, ty.dtype))
    return x if high is None else ops.minimum(x, tensor(high, ty.dtype))


@reads("sign")
def _(ty: Type, x: Expr) -> Expr:
    return ops.where(ops.isnan(x), 0, ops.sign(x)) if dtypes.is_float(ty.dtype) else ops.sign(x)


@reads("where.self where.ScalarOther where.ScalarSelf where.Scalar")
def _where(ty: Type, condition: Expr, a: Operand, b: Operand) -> Expr:
    return ops.where(as_dtype(condition, "bool"), tensor(a, ty.dtype), tensor(b, ty.dtype))


@reads("dropout")
def _(ty: Type, x: Expr, rate: float, train: bool) -> Expr:
    need(not train or not rate, "it is random")
    return x


_COMPARISONS: dict[str, Op] = {
    **{"eq": ops.equal, "ne": ops.not_equal, "lt": ops.less, "le": ops.less_equal},
    **{"gt": ops.greater, "ge": ops.greater_equal},
}
_IN_RESULT_DTYPE: dict[str, Op] = {
    **{name: getattr(ops, name) for name in _SAME_NAME.split()},
    **{name: getattr(ops, name) for name in ("atan2", "maximum", "minimum")},
    **{f"logical_{name}": getattr(ops, f"logical_{name}") for name in ("and", "or", "xor", "not")},
    **{"neg": ops.negative, "relu": ops.nn.relu, "silu": ops.nn.silu},
    "bitwise_and.Tensor bitwise_and.Scalar __and__.Tensor": ops.bitwise_and,
    "bitwise_or.Tensor bitwise_or.Scalar __or__.Tensor": ops.bitwise_or,
    "bitwise_xor.Tensor bitwise_xor.Scalar": ops.bitwise_xor,
    "fmod.Tensor fmod.Scalar": ops.mod,
}
table({names: partial(_in_result_dtype, op) for names, op in _IN_RESULT_DTYPE.items()})
table({f"{n}.Tensor {n}.Scalar": partial(_comparison, op) for n, op in _COMPARISONS.items()})
table(
    {
        "add.Tensor add.Scalar": partial(_scaled, ops.add),
        "sub.Tensor sub.Scalar": partial(_scaled, ops.subtract),
        "mul.Tensor mul.Scalar": partial(_arithmetic, ops.multiply),
        "div.Tensor div.Scalar": partial(_arithmetic, ops.divide),
        "remainder.Tensor remainder.Scalar": lambda ty, a, b: _remainder(
            tensor(a, ty.dtype), tensor(b, ty.dtype)
        ),
        "reciprocal": lambda ty, x: _arithmetic(ops.divide, ty, 1, x),
        "isnan": lambda ty, x: ops.isnan(x),
        "isinf": lambda ty, x: ops.isinf(x),
        "gelu": lambda ty, x, how: ops.nn.gelu(x) if how == "none" else ops.nn.gelu_tanh(x),
        "leaky_relu": lambda ty, x, slope: ops.nn.leakyrelu(x, alpha=slope),
        "softplus": lambda ty, x, beta, threshold: ops.nn.softplus(x, beta, threshold),
        "masked_fill.Scalar masked_fill.Tensor": lambda ty, x, mask, v: _where(ty, mask, v, x),
        "_to_copy to.dtype to.dtype_layout to.device type_as": lambda ty, x, *_: as_dtype(
            x, ty.dtype
        ),
        "clone contiguous alias lift_fresh_copy": lambda ty, x, *_: x,
        "detach": lambda ty, x: ops.grad.no_grad(x),
    }
)

# Reductions


def _reduce(
    op: Op, ty: Type, x: Expr, dim: Sequence[int] | None = None, keep: bool = False, *_: object
) -> Expr:
    return op(as_dtype(x, ty.dtype), reduced_axes(x, dim), keep)


def _reduce_all(op: Op, ty: Type, x: Expr, *_: object) -> Expr:
    return _reduce(op, ty, x)


@reads("any any.dim any.dims")
def _(ty: Type, x: Expr, dim: int | Sequence[int] | None = None, keep: bool = False) -> Expr:
    axes = () if dim == [] else reduced_axes(x, dim)
    return as_dtype(ops.max(as_dtype(x, "bool"), axes, keep), ty.dtype)


@reads("var.correction var.dim")
def _(ty: Type, x: Expr, dim: Sequence[int] | None, correction: float | None, keep: bool) -> Expr:
    need_floats(ty)
    axes = reduced_axes(x, dim)
    if correction == 0:
        return ops.variance(x, axes, keep)
    x = as_dtype(x, wide(ty.dtype))
    count = element_count(x, axes_of(x, axes), x.ty.dtype)
    freedom = ops.maximum(count - float(1 if correction is None else correction), 0)
    return as_dtype(ops.variance(x, axes, keep) * (count / freedom), ty.dtype)


def _extremum(op: Op, position: Op, ty: TupleType, x: Expr, dim: int, keep: bool) -> Fields:
    return [op(x, dim, keep), position(x, dim, keep)]


@reads("sort")
def _sort(ty: TupleType, x: Expr, dim: int, descending: bool) -> Fields:
    return [ops.sort(x, dim, descending), ops.argsort(x, dim, descending, "int64")]


@reads("topk")
def _(ty: TupleType, x: Expr, k: int, dim: int, largest: bool, ordered: bool) -> Expr:
    need(static(k) > 0 and ordered, "it needs a positive k, and an order")
    return ops.topk(x, k, dim, "both", largest, "int64")


table(
    {
        "sum.dim_IntList": partial(_reduce, ops.sum),
        "mean.dim": partial(_reduce, ops.mean),
        "prod.dim_int": partial(_reduce, ops.prod),
        "amax max": partial(_reduce, ops.max),
        "amin min": partial(_reduce, ops.min),
        "sum": partial(_reduce_all, ops.sum),
        "mean": partial(_reduce_all, ops.mean),
        "prod": partial(_reduce_all, ops.prod),
        "max.dim": partial(_extremum, ops.max, ops.argmax),
        "min.dim": partial(_extremum, ops.min, ops.argmin),
        "argmax": lambda ty, x, dim, keep: ops.argmax(x, dim, keep),
        "argmin": lambda ty, x, dim, keep: ops.argmin(x, dim, keep),
        "cumsum": lambda ty, x, dim, _: ops.cumsum(as_dtype(x, ty.dtype), dim),
        "cumprod": lambda ty, x, dim, _: ops.cumprod(as_dtype(x, ty.dtype), dim),
        "sort.stable": lambda ty, x, stable, dim, descending: _sort(ty, x, dim, descending),
    }
)
