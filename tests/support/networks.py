"""Random small convolutional networks, for passes that chance alone would give little to do."""

import random

import numpy as np

import termir
from termir import ops
from termir.ir import BlockBuilder, Module, TensorType, Tuple, TypeCheckError


def _layers(dice, parameter):
    """Functions of the latest tensor and an earlier one. Many fit only some shapes."""

    def axis(x):
        return dice.randrange(-x.ty.ndim, x.ty.ndim)

    def axes(x):
        return dice.sample(range(x.ty.ndim), dice.randint(1, 2))

    def along(x, *where):
        return parameter(tuple(x.ty.shape[a] for a in where))

    def convolution(x, y):
        return ops.nn.conv2d(x, parameter((4, x.ty.shape[1], 2, 1)), padding=(1, 0, 0, 0))

    def normalized(x, y):
        mean, var = along(x, 1), ops.exp(along(x, 1))
        return ops.nn.batch_norm(x, mean, along(x, 1), mean, var, axis=1, training=False)[0]

    def layer_norm(x, y):
        over = axes(x)
        return ops.nn.layer_norm(x, along(x, *over), along(x, *over), axes=over, epsilon=0.1)

    def group_norm(x, y):
        scale = along(x, 1)
        return ops.nn.group_norm(
            x, scale, scale, num_groups=2, channel_axis=1, axes=[2, 3], epsilon=0.1
        )

    return [
        *[convolution] * 5,
        normalized,
        layer_norm,
        group_norm,
        lambda x, y: ops.nn.conv2d_transpose(x, parameter((x.ty.shape[1], 4, 1, 2))),
        lambda x, y: x @ parameter((x.ty.shape[-1], 3)),
        lambda x, y: ops.nn.relu(x),
        lambda x, y: ops.tanh(x) * 0.5,
        lambda x, y: x + y,
        lambda x, y: ops.maximum(y, x),
        lambda x, y: x + parameter((x.ty.shape[1], 1, 1)),
        lambda x, y: ops.nn.max_pool2d(x, pool_size=(2, 1)),
        lambda x, y: ops.nn.adaptive_avg_pool2d(x, output_size=(2, 3)),
        lambda x, y: ops.image.resize2d(x, (3, 5)),
        lambda x, y: ops.nn.softmax(x, axis=axis(x)),
        lambda x, y: ops.concat([x, y], axis=axis(x)),
        lambda x, y: ops.split(x, [1], axis=axis(x))[1],
        lambda x, y: ops.concat(ops.split(x, [1], axis=(a := axis(x))), axis=a),
        lambda x, y: Tuple((Tuple((x, y)), y))[0][0],
        lambda x, y: ops.mean(x, axis=axes(x), keepdims=dice.random() < 0.6),
        lambda x, y: ops.expand_dims(x, axis=axis(x)),
        lambda x, y: ops.squeeze(x),
        lambda x, y: ops.permute_dims(x, axes=dice.sample(range(x.ty.ndim), x.ty.ndim)),
        lambda x, y: ops.repeat(x, repeats=2, axis=dice.choice((None, axis(x)))),
        lambda x, y: ops.tile(x, repeats=(2, 1)),
        lambda x, y: ops.flip(x, axis=axis(x)),
        lambda x, y: ops.cumsum(x, axis=axis(x)),
        lambda x, y: ops.strided_slice(x, (axis(x),), (1,), (3,)),
        lambda x, y: ops.nn.pad(x, pad_width=[dice.randint(0, 1) for _ in range(2 * x.ty.ndim)]),
    ]


def network(seed, depth=7):
    """A module and its inputs. Odd seeds give a dataflow block, and even ones nested code."""
    dice, numbers = random.Random(seed), np.random.default_rng(seed)
    params, inputs = [], []

    def parameter(shape):
        data = numbers.uniform(-0.7, 0.7, shape).astype("float32")
        if params and dice.random() < 0.5:
            return termir.const(data)
        params.append(termir.var(f"p{len(params)}", shape))
        inputs.append(data)
        return params[-1]

    layers = _layers(dice, parameter)
    values = [layers[0](parameter((2, 4, 5, 3)), None)]
    for _ in range(depth):
        try:
            value = dice.choice(layers)(values[-1], dice.choice(values))
        except (TypeCheckError, IndexError, ValueError):
            continue
        if type(value.ty) is TensorType and value.ty.ndim and 0 < np.prod(value.ty.shape) < 3000:
            values.append(value)
    result = Tuple((values[-1], dice.choice(values)))
    builder = BlockBuilder(params)
    if seed % 2:
        with builder.dataflow():
            result = builder.output(result)
    module = Module({"main": builder.function(result, global_symbol="main")})
    return (termir.get_pass("normalize")(module) if seed % 2 else module), inputs


def assert_close(found, expected, tolerance):
    """Each tensor agrees to within a fraction of its largest magnitude, or of 1."""
    for new, old in zip(found, expected, strict=True):
        assert (new.dtype, new.shape) == (old.dtype, old.shape)
        np.testing.assert_allclose(new, old, rtol=0, atol=tolerance * np.abs(old).max(initial=1))


def calls_of(module, op):
    return [call for call in termir.term.find_all(module["main"], termir.ir.Call) if call.op is op]
