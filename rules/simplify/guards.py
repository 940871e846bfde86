"""The patterns and conditions that the algebraic rules share."""

from __future__ import annotations

from collections.abc import Callable

from termir import wildcards
from termir.ir import (
    Call,
    Constant,
    Expr,
    Op,
    Size,
    TensorType,
    constant,
    is_subtype,
    sizes,
    tensor,
    uniform,
)
from termir.passes import Site
from termir.rewrite import Pattern

from ..cleanup.budget import is_replaceable

FLOATS = ("float16", "bfloat16", "float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
"""Other dtypes break the usual laws: `(inf + 0j) * 1` has a NaN, and some float8 have no -0.0."""


def of_dtype(name: str, *dtypes: str) -> Callable[[Pattern], Pattern]:
    def accepts(dtype: str) -> bool:
        return dtype in dtypes

    accepts.__name__ = name
    return lambda pattern: tensor(pattern, dtype=accepts)


real = of_dtype("real", *FLOATS)
integer = of_dtype("integer", *INTEGERS)
signed = of_dtype("signed", *FLOATS, *SIGNED)
number = of_dtype("number", *FLOATS, *INTEGERS)
discrete = of_dtype("discrete", *INTEGERS, "bool")
ordered = of_dtype("ordered", *FLOATS, *INTEGERS, "bool")


def boolean(pattern: Pattern) -> Pattern:
    return tensor(pattern, dtype="bool")


def scalar(pattern: Pattern) -> Pattern:
    """A constant of rank 0."""
    return tensor(constant(pattern), ndim=0)


(k,) = wildcards("k")


def all_are(value: float) -> Pattern:
    """A constant of any shape that holds only this value, bound to `k` for `fits` to look at."""
    return uniform(value).named(k)


ZERO, MINUS_ZERO, ONE, MINUS_ONE = map(all_are, (0, -0.0, 1, -1))
FALSE, TRUE = ZERO, ONE


def call_of(term: Expr, ctx: Site, *operators: Op) -> Call | None:
    """The call that a term is or names, if it is of one of these operators."""
    value = ctx.value(term)
    return value if isinstance(value, Call) and value.op in operators else None


def fits(k: Expr, x: Expr) -> bool:
    """Whether `k` broadcast with `x` has the shape of `x`, whatever the sizes turn out to be."""
    if not isinstance(k.ty, TensorType) or not isinstance(x.ty, TensorType):
        return False
    small, large = k.ty.shape, x.ty.shape
    if k is x or small == ():
        return True
    if small is None or large is None or len(small) > len(large):
        return False
    return all(
        a == 1 or (type(b) is int and b != 1) or sizes.equal(a, b)
        for a, b in zip(small[::-1], large[::-1])
    )


def y_fits(x: Expr, y: Expr) -> bool:
    return fits(y, x)


def one_fits(x: Expr, y: Expr) -> bool:
    """Whether an operation on the two is no larger than both of them."""
    return fits(x, y) or fits(y, x)


def is_variable(x: Expr, ctx: Site) -> bool:
    return not isinstance(ctx.value(x), Constant)


def can_merge(x: Expr, a: Constant, b: Constant, ctx: Site) -> bool:
    """Whether two constants beside `x` make one that takes the place of either."""
    replaced = (large for small, large in ((a, b), (b, a)) if fits(small, large))
    return is_variable(x, ctx) and any(is_replaceable(large, ctx) for large in replaced)


def same_sizes(a: tuple[Size, ...] | None, b: tuple[Size, ...] | None) -> bool:
    return a is not None and b is not None and len(a) == len(b) and all(map(sizes.equal, a, b))


def keeps_shape(call: Call, x: Expr) -> bool:
    return same_sizes(call.ty.shape, x.ty.shape)


def in_place_of(call: Expr, result: Expr) -> Expr | None:
    """The result, unless its sizes cannot be shown to be those of the call."""
    return result if is_subtype(result.ty, call.ty) else None
