"""Constant scales and shifts go into the constant weights of the layer beside them.

    batch_norm(conv2d(%x, W), gain, b, mean, var).0   ==>   conv2d(%x, W * s) + (b - mean * s)

where s = gain / sqrt(var + epsilon). The rules write such products as calls, which are then folded.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from termir import RuleSet, const, ops, rule, var, wildcards
from termir.ir import Constant, Expr, Op, OpFamily, ShapeExpr, constant, tensor

from .guards import fits, is_variable, one_fits, real, same_sizes
from .reals import additive, is_safe_product

x, w, v, k, b, axis, layer, attrs = wildcards("x w v k b axis layer attrs")
gamma, beta, mean, variance = wildcards("gamma beta mean variance")

nn = ops.nn
_FORWARD = nn.conv1d, nn.conv2d, nn.conv3d
_TRANSPOSED = nn.conv1d_transpose, nn.conv2d_transpose, nn.conv3d_transpose

convolution = OpFamily("g", *_FORWARD, *_TRANSPOSED)
X, W, V, K, B = real(x), constant(w), constant(v), constant(k), constant(b)
MATRIX = tensor(W, ndim=2)


def _numbers(*shape: int) -> Expr:
    return const(np.arange(1, np.prod(shape) + 1).reshape(shape) % 5 + 1, "float32")


def _normalized(data: Expr, axis: int) -> Expr:
    parameters = [const([1 + i, 4 - i], "float32") for i in range(4)]
    return nn.batch_norm(data, *parameters, axis=axis, training=False)[0]  # type: ignore[no-any-return]


def _examples() -> Iterator[Expr]:
    """Layers as exporters write them, for `termir test`."""
    image, rows, scale = var("image", (1, 2, 3, 2)), var("rows", (2, 3)), _numbers(2, 1, 1)
    filters, dense = _numbers(2, 2, 2, 1), rows @ _numbers(3, 2)
    for result, axis, vector in (
        (nn.conv2d(image, filters, padding=1), 1, scale),
        (nn.conv2d(image, _numbers(2, 1, 1, 2), groups=2), 1, scale),
        (
            nn.conv2d(image, _numbers(1, 2, 2, 2), data_layout="NHWC", kernel_layout="HWIO"),
            3,
            _numbers(2),
        ),
        (nn.conv2d_transpose(image, filters), 1, scale),
        (dense, 1, _numbers(2)),
    ):
        yield from (result * vector, (result + vector) * vector)
        yield from (_normalized(result, axis), _normalized(result - vector, axis))
    yield from (_normalized(image, 1) * scale, _normalized(image, 1) + scale)
    yield nn.conv2d(image * scale, filters, padding=1)
    yield from ((rows * _numbers(3)) @ _numbers(3, 2), dense @ _numbers(2, 2))
    yield from (dense + rows @ const(np.ones((3, 2), "float32")), (rows * 2.0 + 1.0) * 3.0)


def _along(vector: Any, axis: int, ndim: int) -> Any:
    """A constant of one long axis, reshaped so that it lies along this one."""
    shape = [1] * ndim
    shape[axis] = int(np.prod(vector.ty.shape))
    return ops.reshape(vector, ShapeExpr(tuple(shape)))


def _lies_along(k: Any, operand: Any, axis: int) -> bool:
    """Whether a constant varies along this axis of an operand at most, and does not enlarge it."""
    if operand.ty.ndim is None or not fits(k, operand):
        return False
    sizes = enumerate(k.ty.shape, operand.ty.ndim - k.ty.ndim)
    return all(size == 1 for at, size in sizes if at != axis % operand.ty.ndim)


def _channels(call: Any, side: str, ctx: Any) -> tuple[int, int] | None:
    """For a layer with constant weights, the axis of its result ("O") or data ("I") that holds the
    channels, and the axis of the weights that does."""
    is_layer = call.head is ops.matmul or call.head in convolution.ops
    if not is_layer or type(weights := ctx.value(call.args[1])) is not Constant:
        return None
    if not call.ty.dtype == weights.ty.dtype == call.args[0].ty.dtype:
        return None
    if call.op is ops.matmul:
        return (-1, "IO".index(side) - 2) if weights.data.ndim >= 2 else None
    attrs = call.attrs
    layout = (side == "O" and attrs["out_layout"]) or attrs["data_layout"]
    is_whole = attrs["groups"] == 1 or (side == "O") == (call.op in _FORWARD)
    if not is_whole or not (layout + attrs["kernel_layout"]).isalpha():
        return None
    return layout.index("C"), attrs["kernel_layout"].index(side)


def _scaled_weights(call: Any, side: str, operand: Any, k: Any, ctx: Any) -> Any:
    """The layer's weights times a constant that multiplies the channels of the operand."""
    axes = _channels(call, side, ctx)
    if axes is None or not _lies_along(k, operand, axes[0]):
        return None
    weights = ctx.value(call.args[1])
    largest = (np.abs(c.data).max(initial=0) for c in (weights, k))
    return weights * _along(k, axes[1], weights.ty.ndim) if is_safe_product(*largest) else None


def _scale_result(layer: Any, x: Any, k: Any, ctx: Any) -> Any:
    """layer(x, w) * k = layer(x, w * k)"""
    call = ctx.value(layer)
    weights = _scaled_weights(call, "O", layer, k, ctx)
    return None if weights is None else call.replace(args=(x, weights))


def _scale_data(layer: Any, x: Any, k: Any, ctx: Any) -> Any:
    """layer(x * k, w) = layer(x, w * k)"""
    weights = _scaled_weights(layer, "I", x, k, ctx)
    return None if weights is None else layer.replace(args=(x, weights))


def _takes_scale(term: Any, ctx: Any) -> int | None:
    """The axis along which a constant factor would vanish into a layer's weights."""
    axes = _channels(ctx.value(term), "O", ctx)
    return (
        None if axes is None or ctx.uses(term) != 1 or not term.ty.ndim else axes[0] % term.ty.ndim
    )


@rule(additive(X, B).single_use() * K, exact=False, examples=_examples)
def scale_before_bias(f: Op, x: Any, b: Any, k: Any, ctx: Any) -> Any:
    """(x + b) * k = x * k + b * k, where `x * k` is then free."""
    if not one_fits(b, k) or not is_safe_product(b.data, k.data):
        return None
    axis = _takes_scale(x, ctx)
    is_free = _is_scaled(x, k, ctx) if axis is None else _lies_along(k, x, axis)
    return f(x * k, b * k) if is_free else None


def _is_scaled(term: Any, k: Any, ctx: Any) -> bool:
    value = ctx.value(term)
    factors = map(ctx.value, value.args) if value.head is ops.multiply else ()
    known = [factor for factor in factors if type(factor) is Constant]
    merges = len(known) == 1 and one_fits(known[0], k) and is_safe_product(known[0].data, k.data)
    return merges and bool(ctx.uses(term) == 1)


_PARAMETERS = [constant(parameter) for parameter in (gamma, beta, mean, variance)]
_batch_norm = nn.batch_norm(X, *_PARAMETERS, axis=axis, training=False, attrs=attrs)
NORMALIZED = _batch_norm.single_use()[0]


def _without_bias(term: Any, ctx: Any) -> Any:
    value = ctx.value(term)
    if value.head in additive.ops and ctx.uses(term) == 1:
        for layer, bias in (value.args, value.args[::-1])[: 1 + value.op.commutative]:
            if type(ctx.value(bias)) is Constant and fits(bias, layer):
                return layer
    return term


@rule(NORMALIZED, exact=False, examples=_examples)
def fold_batch_norm(
    x: Any, gamma: Any, beta: Any, mean: Any, variance: Any, axis: int, attrs: Any, ctx: Any
) -> Any:
    """At inference it is a scale and a shift: two calls, unless a layer takes the scale."""
    if _takes_scale(_without_bias(x, ctx), ctx) != axis or x.ty.shape[axis] != len(mean.data):
        return None
    dtype = x.ty.dtype
    if dtype in ("float16", "bfloat16"):  # in which epsilon might be 0
        wide = (ops.astype(part, dtype="float32") for part in (gamma, beta, mean, variance))
        gamma, beta, mean, variance = wide
    scale = (gamma if attrs["scale"] else 1) / ops.sqrt(variance + attrs["epsilon"])
    shift = beta - mean * scale if attrs["center"] else -(mean * scale)
    scale, shift = (_along(ops.astype(c, dtype=dtype), axis, x.ty.ndim) for c in (scale, shift))
    return x * scale + shift


@rule(
    OpFamily("f", ops.multiply, ops.add)(NORMALIZED.single_use(), K),
    when=lambda x, k, axis, attrs: attrs["scale"] and attrs["center"] and _lies_along(k, x, axis),
    exact=False,
    examples=_examples,
)
def affine_into_batch_norm(
    f: Op, x: Any, k: Any, gamma: Any, beta: Any, mean: Any, variance: Any, attrs: Any
) -> Any:
    vector = _along(k, 0, 1)
    gamma = gamma * vector if f is ops.multiply else gamma
    return nn.batch_norm(x, gamma, f(beta, vector), mean, variance, attrs=attrs)[0]


def _is_cheaper(x: Any, w: Any, v: Any, ctx: Any) -> bool:
    """Two thin matrices are often there because their product would be large."""
    (rows, middle), (_, columns) = w.ty.shape, v.ty.shape
    return is_variable(x, ctx) and rows * columns <= middle * (rows + columns)


def _layer(name: str, lhs: Any, rhs: Any, **options: Any) -> Any:
    return rule(name, lhs, rhs, exact=False, examples=_examples, **options)


_scaled = (X * K).single_use()

WEIGHTS = RuleSet(
    _layer(
        "scale_convolution",
        convolution(X, W, attrs=attrs).single_use().named(layer) * K,
        _scale_result,
    ),
    _layer("scale_matmul", (X @ W).single_use().named(layer) * K, _scale_result),
    _layer("convolve_scaled", convolution(_scaled, W, attrs=attrs).named(layer), _scale_data),
    _layer("matmul_scaled", (_scaled @ W).named(layer), _scale_data),
    scale_before_bias,
    fold_batch_norm,
    affine_into_batch_norm,
    _layer(
        "merge_matmuls",
        (X @ MATRIX).single_use() @ tensor(V, ndim=2),
        x @ (w @ v),
        when=_is_cheaper,
    ),
    _layer(
        "add_matmuls",
        additive((X @ W).single_use(), (x @ V).single_use()),
        x @ additive(w, v),
        when=lambda w, v: same_sizes(w.ty.shape, v.ty.shape),
    ),
)
