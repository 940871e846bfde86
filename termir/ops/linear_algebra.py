"""Products of tensors."""

from __future__ import annotations

import re
from functools import cache
from itertools import permutations
from math import prod
from typing import Any

import numpy as np

from termir.ir import Call, OpKind, Size, Tensors, TensorType, Type, operator
from termir.ir.domains import (
    SIZE,
    Domain,
    Either,
    Labelled,
    Like,
    TensorOf,
    each,
    like,
    one_of,
    ranked,
)
from termir.ir.interpretations import Shapes

from .common import (
    Array,
    View,
    broadcast_shape,
    broadcast_size,
    cast,
    common_dtype,
    derived_type,
    rank_only,
    require,
    rounded,
    same_size,
    shape_in,
    unknown,
    wide,
)
from .manipulate import permute_dims


@operator("matmul", kind=OpKind.CONTRACTION)
def matmul(x1: TensorType, x2: TensorType, *, out_dtype: str | None = None) -> Type:
    """NumPy's matrix product. With `out_dtype`, the operands are converted to it first."""
    dtype = out_dtype or common_dtype(x1, x2)
    a, b = x1.shape, x2.shape
    if a is None or b is None:
        return TensorType(None, dtype)
    require(a and b, "a scalar has no matrix product")
    same_size(a[-1], b[-2:][0], "contracted sizes")
    shape = (*(broadcast_shape(a[:-2], b[:-2]) or ()), *a[-2:-1], *b[1:][-1:])
    return derived_type(
        unknown(len(shape)) if rank_only(a) or rank_only(b) else shape, dtype, x1, x2
    )


@matmul.meaning
def _(x1: Array, x2: Array, *, out_dtype: str | None) -> Array:
    a, b = wide(x1, out_dtype), wide(x2, out_dtype)
    if np.may_share_memory(a, b):  # NumPy has another kernel for a matrix times its own transpose
        b = b.copy()
    return cast(np.matmul(a, b), out_dtype) if out_dtype else rounded(np.matmul(a, b), x1)


@matmul.canonical
def _(x1: TensorType, x2: TensorType, *, out_dtype: str | None) -> View:
    return {"out_dtype": None} if out_dtype == x1.dtype == x2.dtype else {}


def _right_factors(x1: TensorType) -> Domain:
    """A matrix, a batch of them or a vector. With `out_dtype` its dtype may be another."""
    *batch, depth = shape_in(x1)
    parts = [one_of(1) | SIZE if size == 1 else one_of(size, 1) for size in batch[:-1]]
    batches = [parts, *[parts[start:] for start in range(1, len(parts))], [SIZE, *parts]]
    shapes = each(depth, SIZE) | Either([each(*b, depth, SIZE) for b in batches]) | each(depth)
    return TensorOf(shapes, one_of(x1.dtype)).rarely(ranked(1))


matmul.def_domains(x1=ranked(1), x2=_right_factors)
matmul.def_flops(lambda call, operands, results: 2 * prod(results[0]) * operands[0][-1])


def linear(data: Any, weight: Any, bias: Any = None, out_dtype: str | None = None) -> Any:
    """`data @ permute_dims(weight) + bias`, spelt out."""
    product = matmul(data, permute_dims(weight), out_dtype=out_dtype)
    return product if bias is None else product + bias


@operator("outer", kind=OpKind.BROADCAST)
def outer(x1: TensorType, x2: TensorType) -> Type:
    """The product of each element of one vector with each of another."""
    require(x1.ndim in (None, 1) and x2.ndim in (None, 1), "the operands must be vectors")
    shape = (*(x1.shape or (None,)), *(x2.shape or (None,)))
    return derived_type(shape, common_dtype(x1, x2), x1, x2)


outer.meaning(lambda x1, x2: np.outer(x1, x2))
outer.def_domains(x1=ranked(1, 1), x2=lambda x1: like(x1, SIZE))


def _labels(term: str, spare: int) -> list[str | int]:
    """The axes of an einsum term. Those under `...` are numbered from the back, to broadcast."""
    require(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term), f"{term!r} is not a list of axes")
    before, dots, after = term.partition("...")
    return [*before, *range(-spare if dots else 0, 0), *after]


def _terms(subscripts: str) -> list[str]:
    return subscripts.replace(" ", "").partition("->")[0].split(",")


@operator("einsum")
def einsum(operands: Tensors, *, subscripts: str) -> Type:
    """A sum of products in Einstein's notation, as NumPy reads it."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    require(len(terms) == len(operands), f"expected {len(terms)} operands")
    dtype = common_dtype(*operands)
    extents: dict[str | int, Size] = {}
    for term, x in zip(terms, operands):
        if x.shape is None:
            return TensorType(None, dtype)
        labels = _labels(term, len(x.shape) - len(term.replace("...", "")))
        require(len(labels) == len(x.shape), f"{term!r} does not fit rank {x.ndim}")
        own: dict[str | int, Size] = {}
        for label, size in zip(labels, x.shape):
            own[label] = same_size(own.get(label), size, "sizes of a diagonal")
        extents |= {key: broadcast_size(extents.get(key, 1), size) for key, size in own.items()}
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    spare = sum(type(label) is int for label in extents)
    require("..." in right or not spare, "the output must keep the axes under '...'")
    output = _labels(right, spare)
    require(len(extents.keys() & output) == len(output), "an output axis is new or repeats")
    return derived_type(tuple(extents[label] for label in output), dtype, *operands)


@einsum.meaning
def _(operands: tuple[Array, ...], *, subscripts: str) -> Array:
    return rounded(np.einsum(subscripts, *map(wide, operands)), operands[0])


@einsum.def_flops
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """One for each operand, for each way to choose every index."""
    extents: dict[str | int, int] = {}
    for term, shape in zip(_terms(call.attrs["subscripts"]), operands):
        for label, size in zip(_labels(term, len(shape) - len(term.replace("...", ""))), shape):
            extents[label] = max(size, extents.get(label, 0))
    return len(operands) * prod(extents.values())


@cache
def _subscripts() -> Domain:
    """Products, batches, traces, diagonals and transposes, each with every result."""
    lefts = ["ij,jk", "ij,ij", "ij,kj", "ij,ik", "ij,j", "i,j", "i,i", "ij", "ii", "ijk", "iij,jk"]
    lefts += ["bij,bjk", "bij,jk", "ij,jk,kl", "i,ij,j", ",i"]
    found = ["ij,jk->ik", "...ij,...jk->...ik", "...i,...i->...", "i...->...", *lefts]
    for left in lefts:
        letters = sorted(set(left) - {","})
        results = [p for count in range(len(letters) + 1) for p in permutations(letters, count)]
        found += [f"{left}->{''.join(result)}" for result in results]
    return Like(found)


einsum.def_domains(
    subscripts=_subscripts,
    operands=lambda subscripts: Labelled([_labels(term, 1) for term in _terms(subscripts)]),
)
