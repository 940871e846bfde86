"""A product of two matrices takes in the transpositions, the factors and the addend around it.

(%a @ permute_dims(%b)) * 0.5 + %c   ==>   gemm(%a, %b, %c, alpha=0.5, trans_b=True)
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from termir import RuleSet, attributes, ops, rule, tensor, var, wildcards
from termir.ir import Expr, Op, SizeVar
from termir.rewrite import Formula, Pattern

from .guards import real, scalar
from .reals import roomy

a, b, c, k, x, cs, call, attrs, _ = wildcards("a b c k x cs call attrs _")
alpha, beta, flag = attributes("alpha beta flag")

gemm: Op = ops.fused.gemm


def _examples() -> Iterator[Expr]:
    """For `termir test`, which would seldom make the sizes agree."""
    for n in (2, SizeVar("n")):
        a, b, c, x = var("a", (n, 3)), var("b", (3, 4)), var("c", (4,)), var("x", (n, 2, 3))
        transposed = ops.permute_dims(var("t", (4, 3)))
        yield from (a @ b + c, gemm(a, b, alpha=2.0) + c, a @ b * 0.5 + c, gemm(a, b, c) * 3.0)
        yield from (gemm(a * 0.5, b * 2.0, c * 0.25), gemm(a, transposed, c))
        yield gemm(transposed, var("square", (4, 4)))
        rows = ops.reshape(x, (n * 2, 3))
        yield from (ops.reshape(y, (n, 2, 4)) for y in (gemm(rows, b, c), rows @ b))


inexact = partial(rule, exact=False, examples=_examples)


def _product(left: Pattern) -> Pattern:
    return ops.matmul(tensor(left, ndim=2), tensor(b, ndim=2)).single_use()


def _broadcasts(size: Formula, axis: int) -> Formula:
    """Whether a size of `c`, if it has one, cannot enlarge this axis of the product `x`."""
    cannot: Formula = (size == 1) | (size[0] == x.shape[axis]) | (x.shape[axis] > 1)
    return cannot


def _is_usual(factor: Formula) -> Formula:
    """Far enough from 0 and from infinity that the steps stay in range, wherever it is applied."""
    return (factor * factor >= 1e-16) & (factor * factor <= 1e16)


K, _flipped = scalar(k), partial(ops.permute_dims, axes=[1, 0])
_c_fits = (c.ndim <= 2) & _broadcasts(c.shape[-1:], 1) & _broadcasts(c.shape[-2:-1], 0)
_alpha, _beta = alpha * k.scalar, beta * k.scalar

ADDENDS = RuleSet(
    inexact("form_gemm", _product(real(a)).named(x) + c, gemm(a, b, c), when=_c_fits),
    inexact(
        "add_to_gemm",
        gemm(a, b, attrs=attrs).single_use().named(x) + c,
        gemm(a, b, c, attrs=attrs, beta=1.0),
        when=_c_fits,
    ),
)

FACTORS = RuleSet(
    inexact(
        "form_scaled_gemm",
        (_product(roomy(a)) * K).single_use().named(x) + c,
        gemm(a, b, c, alpha=k.scalar),
        when=_c_fits & _is_usual(k.scalar),
    ),
    inexact(
        "gemm_times_scalar",
        gemm(roomy(a), b, *cs, alpha=alpha, beta=beta, attrs=attrs).single_use() * K,
        gemm(a, b, *cs, alpha=_alpha, beta=_beta, attrs=attrs),
        when=_is_usual(_alpha) & _is_usual(_beta),
    ),
    inexact(
        "gemm_of_scaled",
        gemm(roomy(a) * K, b, *cs, alpha=alpha, attrs=attrs)
        | gemm(a, roomy(b) * K, *cs, alpha=alpha, attrs=attrs),
        gemm(a, b, *cs, alpha=_alpha, attrs=attrs),
        when=_is_usual(_alpha),
    ),
    inexact(
        "gemm_of_scaled_addend",
        gemm(a, b, roomy(c) * K, beta=beta, attrs=attrs),
        gemm(a, b, c, beta=_beta, attrs=attrs),
        when=_is_usual(_beta),
    ),
)

TRANSPOSITIONS = RuleSet(
    inexact(
        "gemm_of_transposed_left",
        gemm(_flipped(a), b, *cs, trans_a=flag, attrs=attrs),
        gemm(a, b, *cs, trans_a=~flag, attrs=attrs),
    ),
    inexact(
        "gemm_of_transposed_right",
        gemm(a, _flipped(b), *cs, trans_b=flag, attrs=attrs),
        gemm(a, b, *cs, trans_b=~flag, attrs=attrs),
    ),
)

# `matmul` has batches of its own, so rows need not be gathered into one matrix and parted again.
_rows = tensor(ops.reshape(real(x), _), ndim=2)
_keeps_rows = (call.shape[:-1] == x.shape[:-1]) & (x.shape[-1] == b.shape[0]) & (x.ndim > 2)
_keeps_rows &= call.shape[-1] == b.shape[1]

BATCHES = RuleSet(
    inexact(
        "gemm_in_batches",
        ops.reshape(gemm(_rows, b, tensor(c, ndim=1)).single_use(), _).named(call),
        x @ b + c,
        when=_keeps_rows & ((c.shape[0] == 1) | (c.shape[0] == b.shape[1])),
    ),
    inexact(
        "matmul_in_batches",
        ops.reshape((_rows @ tensor(b, ndim=2)).single_use(), _).named(call),
        x @ b,
        when=_keeps_rows,
    ),
)

GEMM = RuleSet(ADDENDS, FACTORS, TRANSPOSITIONS, BATCHES)
