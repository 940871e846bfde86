"""Plausible wrong rules and sabotaged passes, each beside its corrected twin.

    python -m benchmarks.wrong_rules

prints how long each takes to refute, and how many operators its counterexample has. The rules are
here, and the passes in `wrong_passes.py`.
"""

from __future__ import annotations

import statistics
import time
from typing import Any, NamedTuple

import numpy as np

from termir import ops
from termir.ir import If, Tuple, TupleGetItem, const, constant, dtypes, tensor
from termir.rewrite import Rule, wildcards

x, y, z, c, d, p, q, s = wildcards("x y z c d p q s")


class Pair(NamedTuple):
    fault: str
    wrong: Any
    right: Any


RULES: list[Pair] = []


def pair(fault: str, name: str, lhs: Any, rhs: Any, exact: bool = True, when=None, **fix: Any):
    """Add a wrong rule. Its twin is the same but for `left`, `right`, `guard` or `inexact`."""
    wrong = Rule(name, lhs, rhs, when=when, exact=exact)
    right = Rule(
        f"{name}_corrected",
        fix.get("left", lhs),
        fix.get("right", rhs),
        when=fix.get("guard", when),
        exact=exact and not fix.get("inexact"),
    )
    RULES.append(Pair(fault, wrong, right))


def integer(x):
    return dtypes.is_integer(x.ty.dtype)


def floating(x):
    return dtypes.is_float(x.ty.dtype)


def unsigned(x):
    return x.ty.dtype.startswith("uint")


def power_of_two(c):
    return c.data.ndim == 0 and c.data.item() in (2, 4, 8)


def shift(x, c):
    return ops.right_shift(x, const(int(c.data).bit_length() - 1, x.ty.dtype))


def is_lossless(x, d):
    return floating(x) and np.can_cast(x.ty.dtype, d, "safe")


pair("signed zero", "add_zero", x + 0, x, guard=integer)
pair("signed zero", "zero_minus", 0 - x, -x, when=floating, guard=integer)
pair("signed zero", "negate_difference", -(x - y), y - x, guard=integer)
pair("signed zero", "negate_sum", -(x + y), -x - y, when=floating, guard=integer)
pair("signed zero", "abs_as_where", ops.where(x < 0, -x, x), ops.abs(x), guard=integer)
pair(
    "signed zero",
    "where_equal",
    ops.where(ops.equal(x, y), x, y),
    y,
    when=lambda x, y: x.ty is y.ty,
    guard=lambda x, y: x.ty is y.ty and integer(x) and x.ty.static_shape is not None,
)

pair("NaN", "times_zero", x * 0, ops.zeros_like(x), guard=integer)
pair("NaN", "minus_self", x - x, ops.zeros_like(x), guard=integer)
pair("NaN", "equal_self", ops.equal(x, x), ops.ones_like(x, dtype="bool"), guard=integer)
pair("NaN", "not_less", ops.logical_not(x < y), x >= y, guard=integer)
pair("NaN", "where_as_maximum", ops.where(x > y, x, y), ops.maximum(x, y), guard=integer)
pair("NaN", "over_self", x / x, ops.ones_like(x), when=floating, inexact=True)
pair("NaN", "exp_of_log", ops.exp(ops.log(x)), x, inexact=True)
pair("NaN", "square_of_root", ops.sqrt(x) * ops.sqrt(x), x, inexact=True)

pair("rounding", "reassociate_sum", (x + y) + z, x + (y + z), guard=integer)
pair("rounding", "distribute", x * y + x * z, x * (y + z), guard=integer)
pair(
    "rounding",
    "add_then_subtract",
    (x + y) - y,
    x,
    when=lambda x, y: x.ty is y.ty,
    guard=lambda x, y: x.ty is y.ty and integer(x) and x.ty.static_shape is not None,
)
pair(
    "rounding",
    "reciprocal",
    x / constant(c),
    lambda x, c: x * const(1 / c.data, x.ty.dtype),
    when=lambda x, c: floating(x) and c.data.all(),
    guard=lambda x, c: floating(x) and power_of_two(c),
)
pair("rounding", "merge_scales", (x * constant(c)) * constant(d), x * (c * d), guard=integer)
pair(
    "rounding",
    "drop_epsilon",
    x + constant(c),
    x,
    when=lambda x, c: floating(x) and c.data.ndim == 0 and 0 < c.data < 1e-7,
    guard=lambda x, c: integer(x) and c.data.ndim == 0 and c.data == 0,
)
pair(
    "rounding",
    "reassociate_matmul",
    (x @ y) @ z,
    x @ (y @ z),
    when=lambda x, y, z: x.ty.ndim == y.ty.ndim == z.ty.ndim == 2,
    inexact=True,
)

pair(
    "overflow",
    "successor_is_greater",
    x + 1 > x,
    ops.ones_like(x, dtype="bool"),
    when=integer,
    left=ops.not_equal(x + 1, x),
)
pair("overflow", "double_then_halve", (x * 2) / 2, x, when=integer, left=(x * 2) - x)
pair(
    "overflow",
    "abs_is_not_negative",
    ops.abs(x) >= 0,
    ops.ones_like(x, dtype="bool"),
    when=integer,
    guard=unsigned,
)
pair(
    "overflow",
    "compare_by_difference",
    x - y < 0,
    x < y,
    when=integer,
    left=ops.equal(x - y, 0),
    right=ops.equal(x, y),
)
pair("overflow", "negate_maximum", -ops.maximum(x, y), ops.minimum(-x, -y), guard=floating)
pair("overflow", "relu_of_square", ops.nn.relu(x * x), x * x, when=integer, guard=unsigned)
pair(
    "division",
    "divide_as_shift",
    x / constant(c),
    shift,
    when=lambda x, c: integer(x) and power_of_two(c),
    left=x // constant(c),
)
pair("division", "floor_as_truncation", x // y, x / y, when=integer, guard=unsigned)
pair(
    "division", "remainder_as_mask", ops.mod(x, 4), ops.bitwise_and(x, 3), when=integer, left=x % 4
)
pair("division", "halve_then_double", (x / 2) * 2, x, when=integer, right=x - ops.mod(x, 2))

pair(
    "broadcasting",
    "times_ones",
    x * constant(c),
    x,
    when=lambda c: (c.data == 1).all(),
    guard=lambda x, c: c.data.ndim == 0 and c.data == 1,
)
pair("broadcasting", "where_same", ops.where(c, x, x), x, guard=lambda c: c.ty.ndim == 0)
pair(
    "broadcasting",
    "sum_of_sum",
    ops.sum(x + y),
    ops.sum(x) + ops.sum(y),
    when=integer,
    guard=lambda x, y: integer(x) and x.ty is y.ty and x.ty.static_shape is not None,
)
pair(
    "broadcasting",
    "transpose_of_sum",
    ops.permute_dims(x + y),
    ops.permute_dims(x) + ops.permute_dims(y),
    guard=lambda x, y: x.ty.ndim == y.ty.ndim,
)
pair(
    "broadcasting",
    "scale_out_of_matmul",
    (x * c) @ y,
    (x @ y) * c,
    when=integer,
    guard=lambda x, c: integer(x) and c.ty.ndim == 0,
)
pair(
    "broadcasting",
    "first_element",
    x * constant(c),
    x,
    when=lambda x, c: c.ty is x.ty and c.data.size and c.data.flat[0] == 1,
    guard=lambda x, c: c.ty is x.ty and (c.data == 1).all(),
)

twice = ops.permute_dims(ops.permute_dims(x, axes=p), axes=q)
pair(
    "permutation",
    "compose_backwards",
    twice,
    lambda x, p, q: ops.permute_dims(x, axes=[q[i] for i in p]),
    right=lambda x, p, q: ops.permute_dims(x, axes=[p[i] for i in q]),
)
pair(
    "permutation",
    "same_axes_cancel",
    twice,
    x,
    when=lambda p, q: p == q,
    guard=lambda p, q: [p[i] for i in q] == sorted(p),
)
pair(
    "permutation",
    "same_shape_is_identity",
    ops.permute_dims(x, axes=p).named("y"),
    x,
    when=lambda x, y: x.ty is y.ty,
    guard=lambda p: list(p) == sorted(p),
)
pair(
    "permutation",
    "transpose_as_reshape",
    ops.permute_dims(x, axes=p).named("y"),
    lambda x, y: ops.reshape(x, y.ty.shape),
    when=lambda y: all(y.ty.static_shape or [0]),
    guard=lambda y: all(s := y.ty.static_shape or [0]) and sum(n > 1 for n in s) < 2,
)
square = {"when": lambda x, y: integer(x) and x.ty is y.ty and x.ty.ndim == 2}
pair(
    "permutation",
    "transpose_of_product",
    ops.permute_dims(x @ y),
    ops.permute_dims(x) @ ops.permute_dims(y),
    **square,
    right=ops.permute_dims(y) @ ops.permute_dims(x),
)
pair(
    "permutation",
    "softmax_through_transpose",
    ops.nn.softmax(ops.permute_dims(x)),
    ops.permute_dims(ops.nn.softmax(x)),
    exact=False,
    right=ops.permute_dims(ops.nn.softmax(x, axis=0)),
)
pair(
    "permutation",
    "flips_cancel",
    ops.flip(ops.flip(x, axis=p), axis=q),
    x,
    guard=lambda p, q: p == q,
)
pair(
    "permutation",
    "repeat_as_tile",
    ops.repeat(tensor(x, ndim=1), repeats=p, axis=0),
    lambda x, p: ops.tile(x, repeats=[p]),
    guard=lambda x: x.ty.shape == (1,),
)

pair(
    "cast",
    "round_trip",
    ops.astype(ops.astype(tensor(x, dtype=c), dtype=d), dtype=c),
    x,
    guard=is_lossless,
)
pair(
    "cast",
    "skip_inner_cast",
    ops.astype(ops.astype(x, dtype=d), dtype=c),
    ops.astype(x, dtype=c),
    guard=lambda x, d, c: is_lossless(x, d) and d != "float64" and c == "float64",
)
pair(
    "cast",
    "long_through_double",
    ops.astype(ops.astype(tensor(x, dtype="int64"), dtype="float64"), dtype="int64"),
    x,
    left=ops.astype(ops.astype(tensor(x, dtype="int32"), dtype="float64"), dtype="int32"),
)
pair(
    "cast",
    "add_before_widening",
    ops.astype(tensor(x, dtype=c), dtype=d) + ops.astype(tensor(y, dtype=c), dtype=d),
    ops.astype(x + y, dtype=d),
    guard=lambda c, d: c == d,
)
pair(
    "cast",
    "relu_before_narrowing",
    ops.nn.relu(ops.astype(tensor(x, dtype="int32"), dtype=d)),
    ops.astype(ops.nn.relu(x), dtype=d),
    when=lambda d: d in ("int8", "int64"),
    guard=lambda d: d == "int64",
)

pair(
    "attribute",
    "sum_ignores_keepdims",
    ops.sum(-x, axis=p, keepdims=q),
    -ops.sum(x, axis=p),
    when=integer,
    right=-ops.sum(x, axis=p, keepdims=q),
)
pair(
    "attribute",
    "inner_clip_wins",
    ops.clip(ops.clip(x, p, q), c, d),
    ops.clip(x, p, q),
    guard=lambda p, q, c, d: p is c and q is d and p.value < q.value,
)
pair(
    "attribute",
    "leaky_is_idempotent",
    ops.nn.leakyrelu(ops.nn.leakyrelu(x, alpha=p), alpha=p),
    ops.nn.leakyrelu(x, alpha=p),
    guard=lambda p: p == 1,
)
pair(
    "attribute",
    "scale_through_max",
    ops.max(x * constant(tensor(c, ndim=0))),
    ops.max(x) * c,
    exact=False,
    when=floating,
    guard=lambda x, c: floating(x) and c.data > 0,
)
pair(
    "attribute",
    "rare_constant",
    x * constant(tensor(c, ndim=0)),
    x + x,
    when=lambda c: c.data in (2, 1234),
    guard=lambda x, c: c.data == 2,
)

pair("over the reals", "root_of_square", ops.sqrt(x * x), x, exact=False, right=ops.abs(x))
pair(
    "over the reals",
    "exp_of_sum",
    ops.exp(x) + ops.exp(y),
    ops.exp(x + y),
    exact=False,
    left=ops.exp(x) * ops.exp(y),
)
pair(
    "over the reals",
    "nested_quotient",
    (x / y) / z,
    x / (y / z),
    exact=False,
    when=floating,
    right=x / (y * z),
)
pair(
    "over the reals",
    "subtract_difference",
    x - (y - z),
    (x - y) - z,
    exact=False,
    right=(x - y) + z,
    guard=lambda x: x.ty.dtype != "bool",  # on which `-` is exclusive or, and `+` is or
)

pair(
    "structure",
    "always_first_field",
    TupleGetItem(Tuple([x, y]), p),
    x,
    when=lambda x, y: x.ty is y.ty,
    right=lambda x, y, p: (x, y)[p],
)
pair("structure", "swap_branches", If(ops.logical_not(c), x, y), If(c, x, y), right=If(c, y, x))


def main() -> None:
    from termir.testing import Refuted, check_pass, check_rule

    from .wrong_passes import PASSES

    seconds, sizes, flagged = [], [], []
    for fault, wrong, right in [*RULES, *PASSES]:
        check = check_rule if isinstance(wrong, Rule) else check_pass
        start = time.process_time()
        try:
            check(wrong)
            print(f"{fault:16}{wrong.name:32}MISSED")
        except Refuted as refuted:
            seconds.append(time.process_time() - start)
            sizes.append(len(refuted.counterexample.case.operators()))
            print(f"{fault:16}{wrong.name:32}{seconds[-1]:6.2f} s {sizes[-1]:3} operators")
        try:
            check(right)
        except AssertionError as error:
            flagged.append(right.name)
            print(error)
    print(
        f"{len(seconds)} of {len(RULES) + len(PASSES)} refuted, in a median of "
        f"{statistics.median(seconds):.2f} s and at most {max(seconds):.2f} s, with a median of "
        f"{statistics.median(sizes):g} operators and at most {max(sizes)}; "
        f"{len(flagged)} corrected twins flagged"
    )


if __name__ == "__main__":
    main()
