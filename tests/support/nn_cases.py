"""Calls of the layers of networks, as an operator's name, its arguments and its attributes."""

import numpy as np
import pytest

RNG = np.random.default_rng(0)


def f(*shape):
    return RNG.standard_normal(shape).astype("float32")


def i(high, *shape, dtype="int64"):
    return RNG.integers(0, high, shape).astype(dtype)


def case(name, *args, **attrs):
    return pytest.param(name, args, attrs, id=name)


IMAGE = f(2, 4, 7, 6)
WINDOW = {"pool_size": (3, 2), "strides": (2, 3), "padding": (1, 0, 2, 1)}
NHWC = {"data_layout": "NHWC", "kernel_layout": "HWIO"}
MODE = "coordinate_transformation_mode"
NEAREST = {"method": "nearest_neighbor"}
CASES = [
    *[case(f"nn.{n}", f(3, 4)) for n in ("relu", "gelu", "gelu_tanh", "selu", "silu", "dropout")],
    case("nn.leakyrelu", f(3, 4), alpha=0.25),
    case("nn.softplus", f(3, 4), beta=2.0, threshold=1.0),
    case("nn.prelu", IMAGE, f(4)),
    case("nn.softmax", IMAGE * 100, axis=1),
    case("nn.log_softmax", IMAGE),
    case("nn.conv1d", f(2, 4, 9), f(6, 2, 3), strides=2, padding=(1, 2), groups=2),
    case("nn.conv2d", IMAGE, f(4, 1, 3, 2), padding=(1, 2), dilation=2, groups=4),
    case("nn.conv2d", IMAGE, f(2, 3, 6, 5), strides=(1, 2), padding=(0, 1, 2, 0), **NHWC),
    case(
        "nn.conv2d",
        i(99, 1, 2, 4, 4, dtype="int8"),
        i(99, 3, 2, 2, 2, dtype="int8"),
        out_dtype="int32",
    ),
    case("nn.conv3d", f(1, 2, 4, 5, 6), f(3, 2, 2, 3, 2), strides=2, padding=1),
    case("nn.conv1d_transpose", f(2, 4, 5), f(4, 3, 3), strides=3, output_padding=2, groups=2),
    case("nn.conv2d_transpose", IMAGE, f(4, 2, 3, 2), strides=2, padding=(1, 0, 2, 1), dilation=2),
    case("nn.conv3d_transpose", f(1, 2, 3, 2, 3), f(2, 3, 2, 2, 3), strides=2, padding=1),
    case("nn.max_pool1d", f(2, 3, 5), pool_size=2, strides=2, padding=1, ceil_mode=True),
    case("nn.max_pool2d", IMAGE, dilation=(2, 1), layout="NHWC", **WINDOW),
    case("nn.max_pool2d", f(1, 2, 5, 5, 4), pool_size=2, layout="NCHW4c"),
    case("nn.avg_pool2d", IMAGE, ceil_mode=True, **WINDOW),
    case(
        "nn.avg_pool2d",
        IMAGE,
        pool_size=4,
        strides=3,
        padding=1,
        ceil_mode=True,
        count_include_pad=True,
    ),
    case("nn.avg_pool2d", i(20, 1, 2, 5, 5) - 10, pool_size=2),
    case("nn.avg_pool3d", f(1, 2, 4, 5, 6), pool_size=2, padding=1, dilation=2),
    case("nn.adaptive_avg_pool1d", f(2, 3, 4), output_size=7),
    case("nn.adaptive_avg_pool2d", IMAGE, output_size=(3, 4), layout="NHWC"),
    case("nn.layer_norm", IMAGE, f(7, 6), f(7, 6), axes=(-2, -1)),
    case("nn.rms_norm", IMAGE, f(6)),
    case("nn.group_norm", IMAGE, f(4), f(4), num_groups=2, channel_axis=1, axes=(2, 3)),
    case("nn.group_norm", IMAGE, f(6), f(6), num_groups=3, channel_axis=3, axes=(1, 2)),
    case("nn.instance_norm", IMAGE, f(4), f(4), channel_axis=1, axes=(2, 3)),
    case("nn.batch_norm", IMAGE, f(4), f(4), f(4), f(4) ** 2, axis=1),
    case("nn.batch_norm", IMAGE, f(6), f(6), f(6), f(6) ** 2, axis=-1, training=False, scale=False),
    case("nn.cross_entropy_with_logits", f(3, 4), f(3, 4)),
    case("nn.nll_loss", IMAGE, i(4, 2, 7, 6), f(4) ** 2, ignore_index=1),
    case("nn.nll_loss", f(5, 3), i(3, 5), reduction="none"),
    case("nn.nll_loss", f(5), i(5), reduction="sum"),
    case("nn.batch_flatten", IMAGE),
    case("nn.pad", f(3, 4), pad_width=(1, 2, 0, 3), pad_value=1.5),
    *[
        case("nn.pad", f(3, 4), pad_width=(1, 2, 0, 3), pad_mode=mode)
        for mode in ("reflect", "replicate", "circular")
    ],
    case("nn.attention", f(2, 3, 2, 4), f(2, 5, 2, 4), f(2, 5, 2, 3), causal_mask="BottomRight"),
    case("nn.attention_bias", f(2, 3, 2, 4), f(2, 5, 2, 4), f(2, 5, 2, 3), f(1, 2, 3, 5)),
    case("image.resize2d", IMAGE, (9, 4)),
    case("image.resize2d", IMAGE, (14, 3), **NEAREST),
    case(
        "image.resize2d",
        IMAGE,
        (14, 12),
        **NEAREST,
        **{MODE: "asymmetric"},
        rounding_method="floor",
    ),
    case("image.resize2d", IMAGE, 5, layout="NHWC", **{MODE: "align_corners"}),
    case(
        "image.resize2d",
        IMAGE,
        (9, 1),
        method="cubic",
        cubic_exclude=1,
        **{MODE: "pytorch_half_pixel"},
    ),
    case("image.resize2d", IMAGE, 5, roi=(0.1, -0.2, 1.3, 0.9), **{MODE: "tf_crop_and_resize"}),
    case("image.resize3d", f(1, 2, 3, 4, 5), (4, 2, 7)),
    case("image.affine_grid", f(2, 2, 3), (3, 4)),
    case("image.affine_grid", f(2, 3, 4), (2, 3, 4), align_corners=False),
    case("image.grid_sample", IMAGE, f(2, 2, 3, 5)),
    case("image.grid_sample", IMAGE, f(2, 2, 3, 5), method="nearest", padding_mode="border"),
    case("image.grid_sample", IMAGE, f(2, 2, 3, 5), method="bicubic", padding_mode="reflection"),
    case("grad.max_pool2d_backward", f(2, 4, 4, 2), IMAGE, **WINDOW),
    case("grad.avg_pool2d_backward", f(2, 4, 4, 2), IMAGE, **WINDOW),
    case("grad.nll_loss_backward", f(), IMAGE, i(4, 2, 7, 6), f(4) ** 2, ignore_index=1),
    case("grad.nll_loss_backward", f(5), f(5, 3), i(3, 5), reduction="none"),
    case("grad.take_backward", f(3, 6), f(3, 4), i(4, 6), axis=1),
]
