# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal
from termir.ir import Attrs, Expr, Op, Size, Type
from termir.ops import _R, _Attrs, _Tensor, _Value
from termir.ops.nn.activation import relu6 as relu6

class _nn_adaptive_avg_pool1d(Op):
    def __call__(self, data: _Tensor | _R, output_size: int | Sequence[int | _R] | None | _R = None, layout: str | _R = 'NCW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """Averages over a grid of `output_size` cells, which by default is the data's size."""
class _nn_adaptive_avg_pool2d(Op):
    def __call__(self, data: _Tensor | _R, output_size: int | Sequence[int | _R] | None | _R = None, layout: str | _R = 'NCHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """Averages over a grid of `output_size` cells, which by default is the data's size."""
class _nn_adaptive_avg_pool3d(Op):
    def __call__(self, data: _Tensor | _R, output_size: int | Sequence[int | _R] | None | _R = None, layout: str | _R = 'NCDHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """Averages over a grid of `output_size` cells, which by default is the data's size."""
class _nn_attention(Op):
    def __call__(self, query: _Tensor | _R, key: _Tensor | _R, value: _Tensor | _R, bias: _Tensor | _R | None = None, scale: float | None | _R = None, causal_mask: Literal[None, 'TopLeft', 'BottomRight'] | _R = None, window_size: int | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """`softmax(scale * query @ key.T + bias) @ value`; heads may share keys and values."""
class _nn_avg_pool1d(Op):
    def __call__(self, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1,), strides: int | Sequence[int | _R] | _R = (1,), padding: int | Sequence[int | _R] | _R = (0, 0), dilation: int | Sequence[int | _R] | _R = (1,), ceil_mode: bool | _R = False, count_include_pad: bool | _R = True, layout: str | _R = 'NCW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The maximum or the average of each window of each channel."""
class _nn_avg_pool2d(Op):
    def __call__(self, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1, 1), strides: int | Sequence[int | _R] | _R = (1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1), ceil_mode: bool | _R = False, count_include_pad: bool | _R = False, layout: str | _R = 'NCHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The maximum or the average of each window of each channel."""
class _nn_avg_pool3d(Op):
    def __call__(self, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1, 1, 1), strides: int | Sequence[int | _R] | _R = (1, 1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1, 1), ceil_mode: bool | _R = False, count_include_pad: bool | _R = True, layout: str | _R = 'NCDHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The maximum or the average of each window of each channel."""
class _nn_batch_flatten(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """Keep the first axis and join the others."""
class _nn_batch_norm(Op):
    def __call__(self, data: _Tensor | _R, gamma: _Tensor | _R, beta: _Tensor | _R, moving_mean: _Tensor | _R, moving_var: _Tensor | _R, axis: int | _R = ..., epsilon: float | _R = 1e-05, center: bool | _R = True, scale: bool | _R = True, momentum: float | _R = 0.1, training: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """The normalized data, and the new moving mean and variance."""
class _nn_conv1d(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1,), padding: int | Sequence[int | _R] | _R = (0, 0), dilation: int | Sequence[int | _R] | _R = (1,), groups: int | _R = 1, data_layout: str | _R = 'NCW', kernel_layout: str | _R = 'OIW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The cross-correlation of each group of channels with its filters."""
class _nn_conv1d_transpose(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1,), padding: int | Sequence[int | _R] | _R = (0, 0), output_padding: int | Sequence[int | _R] | _R = (0,), dilation: int | Sequence[int | _R] | _R = (1,), groups: int | _R = 1, data_layout: str | _R = 'NCW', kernel_layout: str | _R = 'IOW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of a convolution with respect to its data."""
class _nn_conv2d(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1), groups: int | _R = 1, data_layout: str | _R = 'NCHW', kernel_layout: str | _R = 'OIHW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The cross-correlation of each group of channels with its filters."""
class _nn_conv2d_transpose(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0), output_padding: int | Sequence[int | _R] | _R = (0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1), groups: int | _R = 1, data_layout: str | _R = 'NCHW', kernel_layout: str | _R = 'IOHW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of a convolution with respect to its data."""
class _nn_conv3d(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1, 1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1, 1), groups: int | _R = 1, data_layout: str | _R = 'NCDHW', kernel_layout: str | _R = 'OIDHW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The cross-correlation of each group of channels with its filters."""
class _nn_conv3d_transpose(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, strides: int | Sequence[int | _R] | _R = (1, 1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0, 0, 0), output_padding: int | Sequence[int | _R] | _R = (0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1, 1), groups: int | _R = 1, data_layout: str | _R = 'NCDHW', kernel_layout: str | _R = 'IODHW', out_layout: str | None | _R = None, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of a convolution with respect to its data."""
class _nn_cross_entropy_with_logits(Op):
    def __call__(self, predictions: _Tensor | _R, labels: _Tensor | _R) -> _R: """`-sum(predictions * labels)`, divided by the batch size if there is a batch axis."""
class _nn_dropout(Op):
    def __call__(self, data: _Tensor | _R, rate: float | _R = 0.5, *, attrs: _Attrs | _R = ...) -> _R: """Dropout at inference: the data unchanged, and a mask of ones."""
class _nn_gelu(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """`x` times the probability that a standard normal variable is below `x`."""
class _nn_gelu_tanh(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """The approximation of `gelu` by a hyperbolic tangent."""
class _nn_group_norm(Op):
    def __call__(self, data: _Tensor | _R, gamma: _Tensor | _R, beta: _Tensor | _R, num_groups: int | _R = ..., channel_axis: int | _R = ..., axes: int | Sequence[int | _R] | _R = ..., epsilon: float | _R = 1e-05, center: bool | _R = True, scale: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Standardize over `axes` and each group of channels, then scale and shift each channel."""
class _nn_instance_norm(Op):
    def __call__(self, data: _Tensor | _R, gamma: _Tensor | _R, beta: _Tensor | _R, channel_axis: int | _R = ..., axes: int | Sequence[int | _R] | _R = ..., epsilon: float | _R = 1e-05, center: bool | _R = True, scale: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """`group_norm` with one channel in each group."""
class _nn_layer_norm(Op):
    def __call__(self, data: _Tensor | _R, gamma: _Tensor | _R, beta: _Tensor | _R, axes: int | Sequence[int | _R] | _R = ..., epsilon: float | _R = 1e-05, center: bool | _R = True, scale: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Standardize over `axes`, then scale by `gamma` and shift by `beta` on the same axes."""
class _nn_leakyrelu(Op):
    def __call__(self, data: _Tensor | _R, alpha: float | _R = 0.01, *, attrs: _Attrs | _R = ...) -> _R: """Negative elements are multiplied by `alpha`."""
class _nn_log_softmax(Op):
    def __call__(self, data: _Tensor | _R, axis: int | _R = -1, *, attrs: _Attrs | _R = ...) -> _R: """The logarithm of `softmax`."""
class _nn_max_pool1d(Op):
    def __call__(self, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1,), strides: int | Sequence[int | _R] | _R = (1,), padding: int | Sequence[int | _R] | _R = (0, 0), dilation: int | Sequence[int | _R] | _R = (1,), ceil_mode: bool | _R = False, count_include_pad: bool | _R = False, layout: str | _R = 'NCW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The maximum or the average of each window of each channel."""
class _nn_max_pool3d(Op):
    def __call__(self, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1, 1, 1), strides: int | Sequence[int | _R] | _R = (1, 1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1, 1), ceil_mode: bool | _R = False, count_include_pad: bool | _R = False, layout: str | _R = 'NCDHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The maximum or the average of each window of each channel."""
class _nn_nll_loss(Op):
    def __call__(self, predictions: _Tensor | _R, targets: _Tensor | _R, weights: _Tensor | _R | None = None, reduction: Literal['mean', 'sum', 'none'] | _R = 'mean', ignore_index: int | _R = -100, *, attrs: _Attrs | _R = ...) -> _R: """Minus the weighted prediction for each target's class. A mean is over the weights."""
class _nn_pad(Op):
    def __call__(self, data: _Tensor | _R, pad_width: int | Sequence[int | _R] | _R = ..., pad_mode: Literal['constant', 'reflect', 'replicate', 'circular'] | _R = 'constant', pad_value: float | _R = 0.0, *, attrs: _Attrs | _R = ...) -> _R: """`pad_width` has the amounts before and after each axis in turn; a negative one crops."""
class _nn_pixel_shuffle(Op):
    def __call__(self, data: _Tensor | _R, upscale_factor: int | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """Spread channels over space: `(..., c * r * r, h, w)` becomes `(..., c, h * r, w * r)`."""
class _nn_prelu(Op):
    def __call__(self, data: _Tensor | _R, alpha: _Tensor | _R, axis: int | _R = 1, *, attrs: _Attrs | _R = ...) -> _R: """Negative elements are multiplied by their channel's `alpha`, or by the only one."""
class _nn_relu(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """The larger of each element and zero."""
class _nn_rms_norm(Op):
    def __call__(self, data: _Tensor | _R, weight: _Tensor | _R, axes: int | Sequence[int | _R] | _R = (-1,), epsilon: float | _R = 1e-05, *, attrs: _Attrs | _R = ...) -> _R: """Divide by the root of the mean square over `axes`, then scale by `weight`."""
class _nn_selu(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """The scaled exponential linear unit."""
class _nn_silu(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """`x * sigmoid(x)`."""
class _nn_softmax(Op):
    def __call__(self, data: _Tensor | _R, axis: int | _R = -1, *, attrs: _Attrs | _R = ...) -> _R: """Exponentials, scaled to sum to one along an axis."""
class _nn_softplus(Op):
    def __call__(self, data: _Tensor | _R, beta: float | _R = 1.0, threshold: float | _R = 20.0, *, attrs: _Attrs | _R = ...) -> _R: """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds the threshold."""

adaptive_avg_pool1d: _nn_adaptive_avg_pool1d
adaptive_avg_pool2d: _nn_adaptive_avg_pool2d
adaptive_avg_pool3d: _nn_adaptive_avg_pool3d
attention: _nn_attention
attention_bias: _nn_attention
avg_pool1d: _nn_avg_pool1d
avg_pool2d: _nn_avg_pool2d
avg_pool3d: _nn_avg_pool3d
batch_flatten: _nn_batch_flatten
batch_norm: _nn_batch_norm
conv1d: _nn_conv1d
conv1d_transpose: _nn_conv1d_transpose
conv2d: _nn_conv2d
conv2d_transpose: _nn_conv2d_transpose
conv3d: _nn_conv3d
conv3d_transpose: _nn_conv3d_transpose
cross_entropy_with_logits: _nn_cross_entropy_with_logits
dropout: _nn_dropout
gelu: _nn_gelu
gelu_tanh: _nn_gelu_tanh
group_norm: _nn_group_norm
instance_norm: _nn_instance_norm
layer_norm: _nn_layer_norm
leakyrelu: _nn_leakyrelu
log_softmax: _nn_log_softmax
max_pool1d: _nn_max_pool1d
max_pool2d: _nn_avg_pool2d
max_pool3d: _nn_max_pool3d
nll_loss: _nn_nll_loss
pad: _nn_pad
pixel_shuffle: _nn_pixel_shuffle
prelu: _nn_prelu
relu: _nn_relu
rms_norm: _nn_rms_norm
selu: _nn_selu
silu: _nn_silu
softmax: _nn_softmax
softplus: _nn_softplus
