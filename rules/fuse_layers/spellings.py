"""One spelling for each of the steps that layers are made of.

%x * power(%v, -0.5)   ==>   %x * rsqrt(%v)   ==>   %x / sqrt(%v)
"""

from __future__ import annotations

from collections.abc import Iterator

from termir import OpFamily, RuleSet, attributes, const, constant, ops, rule, tensor, var, wildcards
from termir.ir import Call, Expr, Op, SizeVar, sizes

from ..simplify.guards import real, same_sizes
from ..simplify.reals import inexact

x, y, k, e, wide, call, before, after, _ = wildcards("x y k e wide call before after _")
axis, axes, dtype = attributes("axis axes dtype")

X, softmax = real(x), ops.nn.softmax
arithmetic = OpFamily("f", ops.add, ops.subtract, ops.multiply, ops.divide, ops.power, ops.where)
affine = OpFamily("f", ops.add, ops.multiply)

HALVES = ("float16", "bfloat16")


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for rows in (2, SizeVar("n")):
        data = var("data", (rows, 2, 4))
        column = ops.expand_dims(data, axis=2)
        yield ops.reshape(ops.broadcast_to(column, (rows, 2, 3, 4)), (rows, 6, 4))
        yield ops.reshape(ops.tile(column, repeats=(1, 1, 2, 1)), (rows, 4, 4))
        yield ops.reshape(ops.concat([column, column], axis=2), (rows, 4, 4))
        yield ops.take(ops.reshape(data, (rows, 2, 2, 2)), const(1, "int64"), axis=-1)


_copies = ops.broadcast_to(x, _) | ops.tile(x, repeats=_) | ops.concat([x, x], axis=_)


@rule(ops.reshape(_copies.named(wide), _).named(call), examples=_examples)
def merge_copies(x: Expr, wide: Expr, call: Call) -> Expr | None:
    """Copies along a new axis, which then merges with the one before, are a `repeat`."""
    old, new = x.ty.shape or (), wide.ty.shape or ()
    grown = [axis for axis, (a, b) in enumerate(zip(old, new)) if not sizes.equal(a, b)]
    if len(old) != len(new) or len(grown) != 1:
        return None
    axis, count = grown[0], new[grown[0]]
    if axis == 0 or old[axis] != 1 or not isinstance(count, int):
        return None
    result = ops.repeat(ops.squeeze(x, axis=[axis]), repeats=count, axis=axis - 1)
    return result if same_sizes(result.ty.shape, call.ty.shape) else None


@rule(arithmetic(*before, real(tensor(constant(k), shape=(1,))), *after))
def scalar_operand(
    f: Op, before: tuple[Expr, ...], k: Expr, after: tuple[Expr, ...]
) -> Expr | None:
    """A vector of one number is a scalar, beside an operand that has an axis."""
    has_axis = any(other.ty.ndim for other in (*before, *after))
    return f(*before, ops.squeeze(k), *after) if has_axis else None


ARITHMETIC = RuleSet(
    scalar_operand,
    rule(
        "vector_operand",
        affine(X, constant(k)),
        affine(x, ops.flatten(k)),
        when=k.ndim.is_in((2, 3)) & (k.shape[:-1] == 1) & (k.shape[-1] > 1) & (k.ndim <= x.ndim),
    ),
    rule("square_as_product", ops.square(X), x * x),
    inexact("pow_half", X**0.5, ops.sqrt(x)),
    inexact("pow_minus_half", X**-0.5, ops.rsqrt(x)),
    inexact("mul_rsqrt", X * ops.rsqrt(y).single_use(), x / ops.sqrt(y)),
    inexact(
        "variance_of_moments",
        ops.mean(X * x, axis=axes, keepdims=True)
        - ops.mean(x, axis=axes, keepdims=True).named(y) * y,
        ops.variance(x, axis=axes, keepdims=True),
    ),
)

SOFTMAX = RuleSet(
    inexact(
        "softmax",
        ops.exp(X).named(e) / ops.sum(e, axis=[axis], keepdims=True).single_use(),
        softmax(x, axis=axis),
    ),
    inexact(
        "softmax_shifted",
        softmax(X - ops.max(x, axis=[axis], keepdims=True), axis=axis),
        softmax(x, axis=axis),
    ),
    # It computes in float32 anyway.
    rule(
        "softmax_widened",
        ops.astype(softmax(ops.astype(X, dtype="float32"), axis=axis).single_use(), dtype=dtype),
        softmax(x, axis=axis),
        when=(x.dtype == dtype) & dtype.is_in(HALVES),
    ),
)

SPELLINGS = RuleSet(
    ARITHMETIC,
    SOFTMAX,
    merge_copies,
    rule(
        "every_other",
        ops.take(ops.reshape(x, _).named(y), tensor(constant(k), ndim=0), axis=axis),
        ops.strided_slice(x, [-1], [k.scalar], [x.shape[-1]], [2]),
        when=(axis == x.ndim)
        & k.scalar.is_in((0, 1))
        & (y.shape == x.shape[:-1].concat([x.shape[-1] // 2, 2]))
        & (x.shape[-1] % 2 == 0),
        examples=_examples,
    ),
)
