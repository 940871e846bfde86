"""Derivatives of products and convolutions."""

from __future__ import annotations

from functools import partial
from string import ascii_letters
from typing import Any

from termir import ops
from termir.ir import Tuple, get_op, sizes

from ..nn.layout import channels_first
from ..nn.window import windows
from .common import (
    as_dtype_of,
    dims,
    fields,
    gradient,
    rank,
    relaid,
    require,
    summed_to,
    swapped,
)


@gradient(ops.matmul)
def _matmul(g: Any, y: Any, a: Any, b: Any, *, out_dtype: Any) -> Any:
    """A vector is a matrix of one row on the left, and of one column on the right."""
    left, right = as_dtype_of(a, g), as_dtype_of(b, g)
    if rank(b) == 1:
        right, g = ops.expand_dims(right, axis=[-1]), ops.expand_dims(g, axis=[-1])
    if rank(a) == 1:
        left, g = ops.expand_dims(left, axis=[0]), ops.expand_dims(g, axis=[-2])

    def toward(x: Any, matrix: Any, grad: Any, added: int) -> Any:
        grad = summed_to(grad, matrix)
        return as_dtype_of(ops.squeeze(grad, axis=[added]) if rank(x) == 1 else grad, x)

    return (
        lambda: toward(a, left, g @ swapped(right, -1, -2), 0),
        lambda: toward(b, right, swapped(left, -1, -2) @ g, 1),
    )


@gradient(ops.outer)
def _outer(g: Any, y: Any, a: Any, b: Any) -> Any:
    return g @ b, a @ g


def _spelled_out(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The operands' and the result's letters, with letters for `...` too."""
    left, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    widths = [ndim - len(term.replace("...", "")) for term, ndim in zip(terms, ranks)]
    spare = "".join(letter for letter in ascii_letters if letter not in left)[: max(widths)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    terms = [term.replace("...", spare[len(spare) - n :]) for term, n in zip(terms, widths)]
    return terms, result.replace("...", spare)


@gradient(ops.einsum)
def _einsum(g: Any, y: Any, operands: Any, *, subscripts: str) -> Any:
    tensors = fields(operands)
    terms, result = _spelled_out(subscripts, [rank(x) for x in tensors])
    spare = [letter for letter in ascii_letters if letter not in "".join(terms)]

    def toward(position: int) -> Any:
        x, own = tensors[position], list(terms[position])
        factors = [(result, g), *(p for i, p in enumerate(zip(terms, tensors)) if i != position)]
        for axis, letter in enumerate(own):
            if letter in own[:axis]:  # a diagonal was read
                own[axis] = spare.pop()
                factors.append((letter + own[axis], ops.eye(dims(x)[axis], dtype=x.ty.dtype)))
        factors.append(("".join(own), ops.ones_like(x)))
        letters, values = zip(*factors)
        return summed_to(ops.einsum(values, subscripts=f"{','.join(letters)}->{letters[-1]}"), x)

    return (Tuple(tuple(map(toward, range(len(tensors))))),)


def _cropped(x: Any, wanted: Any) -> Any:
    """The leading part of each spatial axis."""
    if all(map(sizes.equal, x.ty.shape[2:], wanted)):
        return x
    axes = list(range(2, rank(x)))
    return ops.strided_slice(x, axes, [0] * len(axes), wanted, assume_inbound=True)


def _toward_data(g: Any, x: Any, w: Any, window: dict[str, Any]) -> Any:
    """Where the stride skipped the end of an axis, `output_padding` puts it back."""
    axes = windows(dims(w, 2), window["strides"], window["padding"], window["dilation"])
    extra = []
    for axis, size, places in zip(axes, dims(x, 2), dims(g, 2)):
        missing = sizes.apply("sub", size, axis.extent(places))
        extra.append(missing if type(missing) is int else axis.stride - 1)
    transposed = get_op(f"nn.conv{len(axes)}d_transpose")
    return _cropped(transposed(g, w, output_padding=extra, **window), dims(x, 2))


def _toward_weight(g: Any, x: Any, w: Any, window: dict[str, Any]) -> Any:
    """The data, convolved over its batch with the gradient. Stride and dilation change places."""
    data, taps, groups = swapped(x, 0, 1), dims(w, 2), window["groups"]
    if groups > 1:
        (batch, _, *space), depth = dims(x), dims(w, 1)[0]
        data = swapped(ops.reshape(x, (batch, groups, depth, *space)), 0, 2)
        data = ops.reshape(data, (depth, sizes.product((groups, batch)), *space))
    exchanged = window | {"strides": window["dilation"], "dilation": window["strides"]}
    total = get_op(f"nn.conv{len(taps)}d")(data, swapped(g, 0, 1), **exchanged)
    return swapped(_cropped(total, taps), 0, 1)


def _convolution(is_transposed: bool, g: Any, y: Any, x: Any, w: Any, **attrs: Any) -> Any:
    """A transposed convolution is the adjoint of the convolution that has the same weight."""
    layout, kernel_layout = attrs["data_layout"], attrs["kernel_layout"]
    require(layout.isalpha() and kernel_layout.isalpha(), "it needs layouts without blocks")
    window = {name: attrs[name] for name in ("strides", "padding", "dilation", "groups")}
    plain = channels_first(len(window["strides"]))
    plain_kernel = ("IO" if is_transposed else "OI") + plain[2:]
    g = relaid(g, attrs["out_layout"] or layout, plain)
    data = relaid(as_dtype_of(x, g), layout, plain)
    weight = relaid(as_dtype_of(w, g), kernel_layout, plain_kernel)

    def toward_data() -> Any:
        if is_transposed:
            grad = get_op(f"nn.conv{len(plain) - 2}d")(g, weight, **window)
        else:
            grad = _toward_data(g, data, weight, window)
        return as_dtype_of(relaid(grad, plain, layout), x)

    def toward_weight() -> Any:
        grad = _toward_weight(*((data, g) if is_transposed else (g, data)), weight, window)
        return as_dtype_of(relaid(grad, plain_kernel, kernel_layout), w)

    return toward_data, toward_weight


for _rank in (1, 2, 3):
    gradient(get_op(f"nn.conv{_rank}d"))(partial(_convolution, False))
    gradient(get_op(f"nn.conv{_rank}d_transpose"))(partial(_convolution, True))
