"""Products of tensors."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache
from itertools import permutations
from math import prod
from string import ascii_letters

import numpy as np

from termir.ir import (
    AxisLabels,
    Call,
    Expr,
    OpKind,
    Size,
    Tensors,
    TensorType,
    Tuple,
    Type,
    operator,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shapes, Shares
from termir.ir.signature import Argument

from .arrays import cast, rounded, wide
from .broadcast import summed_to
from .common import (
    Array,
    View,
    broadcast_shape,
    broadcast_size,
    common_dtype,
    derived_type,
    rank_only,
    require,
    same_size,
    unknown,
)
from .create import eye, ones_like
from .manipulate import expand_dims, permute_dims, squeeze, swapped
from .operands import dims, fields, rank, shape_in
from .placement import broadcast_labels
from .unary import as_dtype


@operator("matmul", kind=OpKind.CONTRACTION, precision="accumulates")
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


def _right_factors(x1: TensorType) -> dom.Domain:
    """A matrix, a batch of them or a vector. With `out_dtype` its dtype may be another."""
    *batch, depth = shape_in(x1)
    parts: list[dom.Domain] = [
        dom.one_of(1) | dom.SIZE if size == 1 else dom.one_of(size, 1) for size in batch[:-1]
    ]
    batches = [parts[start:] for start in range(len(parts))] + [[dom.SIZE, *parts]]
    shapes = (
        dom.each(depth, dom.SIZE)
        | dom.Either([dom.each(*b, depth, dom.SIZE) for b in batches])
        | dom.each(depth)
    )
    return dom.TensorOf(shapes, dom.one_of(x1.dtype)).rarely(dom.ranked(1))


matmul.def_domains(x1=dom.ranked(1), x2=_right_factors)
matmul.def_flops(lambda call, operands, results: 2 * prod(results[0]) * operands[0][-1])


matmul.def_depth(lambda call, weight: weight[-2:][0])


@matmul.def_channels
def _(call: Call) -> tuple[int, int] | None:
    ndim = call.args[1].ty.ndim or 0
    return (ndim - 1, call.ty.ndim - 1) if call.ty.ndim and ndim > 1 else None


@matmul.def_axes
def _(call: Call) -> AxisLabels:
    a, b = (shape_in(arg.ty) for arg in call.args)
    rows, columns = "i" if len(a) > 1 else "", "j" if len(b) > 1 else ""
    batch = shape_in(call.ty)[: rank(call) - len(rows + columns)]
    left, right = broadcast_labels(a[:-2], batch), broadcast_labels(b[:-2], batch)
    result = [*range(-len(batch), 0), *rows, *columns]
    return AxisLabels([[*left, *rows, "k"], [*right, "k", *columns]], [result])


@matmul.def_gradient
def _(g: Expr, y: Expr, a: Expr, b: Expr, *, out_dtype: str | None) -> Shares:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    left, right = as_dtype(a, g.ty.dtype), as_dtype(b, g.ty.dtype)
    if rank(b) == 1:
        right, g = expand_dims(right, axis=-1), expand_dims(g, axis=-1)
    if rank(a) == 1:
        left, g = expand_dims(left, axis=0), expand_dims(g, axis=-2)

    def toward(x: Expr, matrix: Expr, grad: Expr, added: int) -> Expr:
        grad = summed_to(grad, matrix)
        return as_dtype(squeeze(grad, axis=added) if rank(x) == 1 else grad, x.ty.dtype)

    return (
        lambda: toward(a, left, g @ swapped(right, -1, -2), 0),
        lambda: toward(b, right, swapped(left, -1, -2) @ g, 1),
    )


def linear(
    data: Argument, weight: Argument, bias: Argument = None, out_dtype: str | None = None
) -> Expr:
    """`data @ permute_dims(weight) + bias`, spelt out."""
    product = matmul(data, permute_dims(weight), out_dtype=out_dtype)
    return product if bias is None else product + bias


@operator("outer", kind=OpKind.BROADCAST)
def outer(x1: TensorType, x2: TensorType) -> Type:
    """The product of each element of one vector with each of another."""
    require(x1.ndim in (None, 1) and x2.ndim in (None, 1), "the operands must be vectors")
    shape = (*(x1.shape or (None,)), *(x2.shape or (None,)))
    return derived_type(shape, common_dtype(x1, x2), x1, x2)


outer.def_expansion(lambda x1, x2: expand_dims(x1, axis=1) * x2)
outer.def_domains(x1=dom.ranked(1, 1), x2=lambda x1: dom.like(x1, dom.SIZE))


def _labels(term: str, spare: int) -> list[str | int]:
    """The axes of an einsum term. Those under `...` are numbered from the back, to broadcast."""
    require(re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", term), f"{term!r} is not a list of axes")
    before, dots, after = term.partition("...")
    return [*before, *range(-spare if dots else 0, 0), *after]


def _labels_at(term: str, ndim: int) -> list[str | int]:
    return _labels(term, ndim - len(term.replace("...", "")))


def _result_term(subscripts: str) -> str:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    return (
        right
        if arrow
        else "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    )


def _terms(subscripts: str) -> list[str]:
    return subscripts.replace(" ", "").partition("->")[0].split(",")


@operator("einsum")
def einsum(operands: Tensors, *, subscripts: str) -> Type:
    """A sum of products in Einstein's notation, as NumPy reads it."""
    terms = _terms(subscripts)
    require(len(terms) == len(operands), f"expected {len(terms)} operands")
    dtype = common_dtype(*operands)
    extents: dict[str | int, Size] = {}
    for term, x in zip(terms, operands):
        if x.shape is None:
            return TensorType(None, dtype)
        labels = _labels_at(term, len(x.shape))
        require(len(labels) == len(x.shape), f"{term!r} does not fit rank {x.ndim}")
        own: dict[str | int, Size] = {}
        for label, size in zip(labels, x.shape):
            own[label] = same_size(own.get(label), size, "sizes of a diagonal")
        extents |= {key: broadcast_size(extents.get(key, 1), size) for key, size in own.items()}
    right = _result_term(subscripts)
    spare = sum(type(label) is int for label in extents)
    require("..." in right or not spare, "the output must keep the axes under '...'")
    output = _labels(right, spare)
    require(len(extents.keys() & output) == len(output), "an output axis is new or repeats")
    return derived_type(tuple(extents[label] for label in output), dtype, *operands)


@einsum.meaning
def _(operands: tuple[Array, ...], *, subscripts: str) -> Array:
    wider = "int8" if operands[0].dtype.name in ("int4", "uint4") else None  # NumPy lacks these
    return rounded(np.einsum(subscripts, *[wide(x, wider) for x in operands]), operands[0])


@einsum.def_gradient
def _(g: Expr, y: Expr, operands: Expr, *, subscripts: str) -> Shares:
    """For each operand, the product of `g` and the others, summed to that operand's axes."""
    tensors = fields(operands)
    spare = [letter for letter in ascii_letters if letter not in subscripts]
    letter_of: dict[str | int, str] = defaultdict(spare.pop, {c: c for c in subscripts})
    terms = [
        "".join(letter_of[label] for label in _labels_at(term, rank(x)))
        for term, x in zip([*_terms(subscripts), _result_term(subscripts)], [*tensors, g])
    ]

    def toward(position: int) -> Expr:
        x, own = tensors[position], list(terms[position])
        factors = [pair for i, pair in enumerate(zip(terms, [*tensors, g])) if i != position]
        for axis, letter in enumerate(own):
            if letter in own[:axis]:  # a diagonal was read
                own[axis] = spare.pop()
                factors.append((letter + own[axis], eye(dims(x)[axis], dtype=x.ty.dtype)))
        factors.append(("".join(own), ones_like(x)))
        letters, values = zip(*factors)
        return summed_to(einsum(values, subscripts=f"{','.join(letters)}->{letters[-1]}"), x)

    return (Tuple(tuple(map(toward, range(len(tensors))))),)


@einsum.def_flops
def _(call: Call, operands: Shapes, results: Shapes) -> int:
    """One for each operand, for each way to choose every index."""
    extents: dict[str | int, int] = {}
    for term, shape in zip(_terms(call.attrs["subscripts"]), operands):
        for label, size in zip(_labels_at(term, len(shape)), shape):
            extents[label] = max(size, extents.get(label, 0))
    return len(operands) * prod(extents.values())


@cache
def _subscripts() -> dom.Domain:
    """Products, batches, traces, diagonals and transposes, each with every result."""
    lefts = ["ij,jk", "ij,ij", "ij,kj", "ij,ik", "ij,j", "i,j", "i,i", "ij", "ii", "ijk", "iij,jk"]
    lefts += ["bij,bjk", "bij,jk", "ij,jk,kl", "i,ij,j", ",i"]
    found = ["ij,jk->ik", "...ij,...jk->...ik", "...i,...i->...", "i...->...", *lefts]
    for left in lefts:
        letters = sorted(set(left) - {","})
        results = [p for count in range(len(letters) + 1) for p in permutations(letters, count)]
        found += [f"{left}->{''.join(result)}" for result in results]
    return dom.Like(found)


einsum.def_domains(
    subscripts=_subscripts,
    operands=lambda subscripts: dom.Labelled([_labels(term, 1) for term in _terms(subscripts)]),
)
