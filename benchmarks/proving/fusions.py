"""The fusions that transformers and convolutional networks need, as one would write them."""

from math import inf

import numpy as np

from termir import attributes, const, constant, ops, rule, tensor, together, wildcards

x, w, g, b, e, q, k, v, s, m, cos, sin = wildcards("x w g b e q k v s m cos sin")
B, H, S, T, D, E, n, p, t, d, axes, attrs = attributes("B H S T D E n p t d axes attrs")
nn = ops.nn


def floats(pattern, **parts):
    return tensor(pattern, dtype="float32", **parts)


def scalar(pattern):
    return tensor(constant(pattern), ndim=0)


def by_position(heads):
    return ops.permute_dims(heads, axes=[0, 2, 1, 3])


def attention(*bias, **options):
    return by_position(nn.attention(*map(by_position, (q, k, v)), *bias, **options))


rms_norm = rule(
    "rms_norm",
    x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + scalar(e)) * g,
    nn.rms_norm(x, g, epsilon=e.scalar),
    when=g.shape == x.shape[-1:],
    exact=False,
)

_centred = x - ops.mean(x, axis=axes, keepdims=True)
_spread = ops.sqrt(ops.mean(_centred**2, axis=axes, keepdims=True) + scalar(e))


@rule(_centred / _spread * g + b, exact=False)
def layer_norm(x, axes, e, g, b):
    shape = x.ty.shape
    if shape and axes == (len(shape) - 1,) and g.ty.shape == b.ty.shape == shape[-1:]:
        return nn.layer_norm(x, g, b, axes=[-1], epsilon=e.data.item())


_keys = ops.permute_dims(tensor(k, shape=[B, H, T, D]), axes=[0, 1, 3, 2])
_scores, _values = floats(q, shape=[B, H, S, D]) @ _keys * scalar(s), tensor(v, shape=[B, H, T, E])

masked_attention = rule(
    "masked_attention",
    nn.softmax(_scores + tensor(m, shape=[B, 1, S, T])) @ _values,
    attention(m, scale=s.scalar),
    exact=False,
)
causal_attention = rule(
    "causal_attention",
    nn.softmax(ops.where(ops.tril(ops.ones([S, T], dtype="bool")), _scores, -inf)) @ _values,
    attention(scale=s.scalar, causal_mask="TopLeft"),
    exact=False,
)

_halves = ops.split(floats(x, shape=[B, H, S, D]), 2, axis=3)
_first, _second = (tensor(_halves[part], shape=[B, H, S, E]) for part in (0, 1))
_cos, _sin = (tensor(table, shape=[S, E]) for table in (cos, sin))
_x1, _x2 = ops.split(x, 2, axis=3)[0], ops.split(x, 2, axis=3)[1]

rotary_embedding = rule(
    "rotary_embedding",
    x * ops.concat([_cos, cos], axis=1)
    + ops.concat([-_second, _first], axis=3) * ops.concat([_sin, sin], axis=1),
    ops.concat([_x1 * cos - _x2 * sin, _x2 * cos + _x1 * sin], axis=3),
)


@rule(together(*[x @ tensor(weight, ndim=2) for weight in (q, k, v)]), exact=False)
def merge_qkv(x, q, k, v):
    first, second = q.ty.shape[1], k.ty.shape[1]
    if isinstance(first, int) and isinstance(second, int):
        parts = ops.split(x @ ops.concat([q, k, v], axis=1), [first, first + second], axis=-1)
        return [parts[0], parts[1], parts[2]]


gemm = rule(
    "gemm",
    floats(x, ndim=2) @ tensor(w, shape=[D, n]) + tensor(b, shape=[n]),
    ops.onnx.node(x, w, b, op_type="Gemm", opset=13),
    exact=False,
)

pad_into_convolution = rule(
    "pad_into_convolution",
    nn.conv2d(nn.pad(floats(x), pad_width=p), w, padding=t, strides=d, groups=n),
    nn.conv2d(x, w, padding=t + p[4::2].concat(p[5::2]), strides=d, groups=n),
    when=(p[:4] == 0) & (p >= 0),
)

_layer = nn.conv2d(
    floats(x), tensor(constant(w), shape=[E, D, H, S]), strides=t, padding=p, dilation=d, groups=n
)
_statistics = [tensor(constant(vector), shape=[E]) for vector in (g, b, m, v)]


@rule(nn.batch_norm(_layer, *_statistics, axis=1, epsilon=e, training=False)[0], exact=False)
def batch_norm_into_convolution(x, w, g, b, m, v, e, t, p, d, n):
    scale = g.data / np.sqrt(v.data + e)
    weights, shift = const(w.data * scale[:, None, None, None]), b.data - m.data * scale
    result = nn.conv2d(x, weights, strides=t, padding=p, dilation=d, groups=n)
    return result + const(shift.reshape(-1, 1, 1))


RULES = [
    *(rms_norm, layer_norm, masked_attention, causal_attention, rotary_embedding),
    *(merge_qkv, gemm, pad_into_convolution, batch_norm_into_convolution),
]
