# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Literal
from termir.ir import Call, Expr, Size, Type
from termir.ir.typed import Attributes, Tensor, Value, signature
from termir.ops.nn.activation import relu6 as relu6

@signature
def adaptive_avg_pool1d(data: Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
@signature
def adaptive_avg_pool2d(data: Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
@signature
def adaptive_avg_pool3d(data: Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
@signature
def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None, *, scale: float | None = None, causal_mask: Literal[None, 'TopLeft', 'BottomRight'] = None, window_size: int | None = None, attrs: Attributes = ...) -> Call: """`softmax(scale * query @ key.T + bias) @ value`; heads may share keys and values."""
@signature
def attention_bias(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None, *, scale: float | None = None, causal_mask: Literal[None, 'TopLeft', 'BottomRight'] = None, window_size: int | None = None, attrs: Attributes = ...) -> Call: """`softmax(scale * query @ key.T + bias) @ value`; heads may share keys and values."""
@signature
def avg_pool1d(data: Tensor, pool_size: int | Sequence[int] = (1,), strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), ceil_mode: bool = False, count_include_pad: bool = True, layout: str = 'NCW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def avg_pool2d(data: Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def avg_pool3d(data: Tensor, pool_size: int | Sequence[int] = (1, 1, 1), strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), ceil_mode: bool = False, count_include_pad: bool = True, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def batch_flatten(data: Tensor) -> Call: """Keep the first axis and join the others."""
@signature
def batch_norm(data: Tensor, gamma: Tensor, beta: Tensor, moving_mean: Tensor, moving_var: Tensor, *, axis: int = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, momentum: float = 0.1, training: bool = True, attrs: Attributes = ...) -> Call: """The normalized data, and the new moving mean and variance."""
@signature
def conv1d(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), groups: int = 1, data_layout: str = 'NCW', kernel_layout: str = 'OIW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
@signature
def conv1d_transpose(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), output_padding: int | Sequence[int] = (0,), dilation: int | Sequence[int] = (1,), groups: int = 1, data_layout: str = 'NCW', kernel_layout: str = 'IOW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of a convolution with respect to its data."""
@signature
def conv2d(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), groups: int = 1, data_layout: str = 'NCHW', kernel_layout: str = 'OIHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
@signature
def conv2d_transpose(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), output_padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1, 1), groups: int = 1, data_layout: str = 'NCHW', kernel_layout: str = 'IOHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of a convolution with respect to its data."""
@signature
def conv3d(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), groups: int = 1, data_layout: str = 'NCDHW', kernel_layout: str = 'OIDHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
@signature
def conv3d_transpose(data: Tensor, weight: Tensor, strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), output_padding: int | Sequence[int] = (0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), groups: int = 1, data_layout: str = 'NCDHW', kernel_layout: str = 'IODHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of a convolution with respect to its data."""
@signature
def cross_entropy_with_logits(predictions: Tensor, labels: Tensor) -> Call: """`-sum(predictions * labels)`, divided by the batch size if there is a batch axis."""
@signature
def dropout(data: Tensor, rate: float = 0.5, *, attrs: Attributes = ...) -> Call: """Dropout at inference: the data unchanged, and a mask of ones."""
@signature
def gelu(data: Tensor) -> Call: """`x` times the probability that a standard normal variable is below `x`."""
@signature
def gelu_tanh(data: Tensor) -> Call: """The approximation of `gelu` by a hyperbolic tangent."""
@signature
def group_norm(data: Tensor, gamma: Tensor, beta: Tensor, num_groups: int = ..., channel_axis: int = ..., axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: Attributes = ...) -> Call: """Standardize over `axes` and each group of channels, then scale and shift each channel."""
@signature
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, channel_axis: int = ..., axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: Attributes = ...) -> Call: """`group_norm` with one channel in each group."""
@signature
def layer_norm(data: Tensor, gamma: Tensor, beta: Tensor, axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: Attributes = ...) -> Call: """Standardize over `axes`, then scale by `gamma` and shift by `beta` on the same axes."""
@signature
def leakyrelu(data: Tensor, alpha: float = 0.01, *, attrs: Attributes = ...) -> Call: """Negative elements are multiplied by `alpha`."""
@signature
def log_softmax(data: Tensor, axis: int = -1, *, attrs: Attributes = ...) -> Call: """The logarithm of `softmax`."""
@signature
def max_pool1d(data: Tensor, pool_size: int | Sequence[int] = (1,), strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def max_pool2d(data: Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def max_pool3d(data: Tensor, pool_size: int | Sequence[int] = (1, 1, 1), strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The maximum or the average of each window of each channel."""
@signature
def nll_loss(predictions: Tensor, targets: Tensor, weights: Tensor | None = None, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, *, attrs: Attributes = ...) -> Call: """Minus the weighted prediction for each target's class. A mean is over the weights."""
@signature
def pad(data: Tensor, pad_width: int | Sequence[int] = ..., pad_mode: Literal['constant', 'reflect', 'replicate', 'circular'] = 'constant', pad_value: float = 0.0, *, attrs: Attributes = ...) -> Call: """`pad_width` has the amounts before and after each axis in turn; a negative one crops."""
@signature
def pixel_shuffle(data: Tensor, upscale_factor: int = ..., *, attrs: Attributes = ...) -> Call: """Spread channels over space: `(..., c * r * r, h, w)` becomes `(..., c, h * r, w * r)`."""
@signature
def prelu(data: Tensor, alpha: Tensor, axis: int = 1, *, attrs: Attributes = ...) -> Call: """Negative elements are multiplied by their channel's `alpha`, or by the only one."""
@signature
def relu(data: Tensor) -> Call: """The larger of each element and zero."""
@signature
def rms_norm(data: Tensor, weight: Tensor, axes: int | Sequence[int] = (-1,), epsilon: float = 1e-05, *, attrs: Attributes = ...) -> Call: """Divide by the root of the mean square over `axes`, then scale by `weight`."""
@signature
def selu(data: Tensor) -> Call: """The scaled exponential linear unit."""
@signature
def silu(data: Tensor) -> Call: """`x * sigmoid(x)`."""
@signature
def softmax(data: Tensor, axis: int = -1, *, attrs: Attributes = ...) -> Call: """Exponentials, scaled to sum to one along an axis."""
@signature
def softplus(data: Tensor, beta: float = 1.0, threshold: float = 20.0, *, attrs: Attributes = ...) -> Call: """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds the threshold."""
