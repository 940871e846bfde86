"""The layers of neural networks: `ops.nn.conv2d`, `ops.nn.relu`."""

# ruff: noqa: F401
from termir.ir import Op

from .activation import (
    dropout,
    gelu,
    gelu_tanh,
    leakyrelu,
    log_softmax,
    prelu,
    relu,
    relu6,
    selu,
    silu,
    softmax,
    softplus,
)
from .attention import attention, attention_bias
from .conv import conv1d, conv1d_transpose, conv2d, conv2d_transpose, conv3d, conv3d_transpose
from .loss import cross_entropy_with_logits, nll_loss
from .norm import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from .pool import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from .reshaping import batch_flatten, pad, pixel_shuffle

__all__ = ["relu6", *[name for name, value in globals().items() if isinstance(value, Op)]]
