# Generated from the operators' records by `python -m tests.support.stubs`.
# mypy: disable-error-code="overload-overlap, override"
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal, overload
from termir.ir import Attrs, Call, Expr, Op, Size, Type
from termir.rewrite import Pattern
from termir.ops import _Attrs, _Tensor, _Value
from termir.ops.nn.activation import relu6 as relu6

class _nn_adaptive_avg_pool1d(Op):
    @overload
    def __call__(self, data: _Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
    @overload
    def __call__(self, data: _Tensor | Pattern, output_size: int | Sequence[int | Pattern] | None | Pattern = None, layout: str | Pattern = 'NCW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_adaptive_avg_pool2d(Op):
    @overload
    def __call__(self, data: _Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
    @overload
    def __call__(self, data: _Tensor | Pattern, output_size: int | Sequence[int | Pattern] | None | Pattern = None, layout: str | Pattern = 'NCHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_adaptive_avg_pool3d(Op):
    @overload
    def __call__(self, data: _Tensor, output_size: int | Sequence[int] | None = None, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """Averages over a grid of `output_size` cells, which by default is the data's size."""
    @overload
    def __call__(self, data: _Tensor | Pattern, output_size: int | Sequence[int | Pattern] | None | Pattern = None, layout: str | Pattern = 'NCDHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_attention(Op):
    @overload
    def __call__(self, query: _Tensor, key: _Tensor, value: _Tensor, bias: _Tensor | None = None, *, scale: float | None = None, causal_mask: Literal[None, 'TopLeft', 'BottomRight'] = None, window_size: int | None = None, attrs: _Attrs = ...) -> Call: """`softmax(scale * query @ key.T + bias) @ value`; heads may share keys and values."""
    @overload
    def __call__(self, query: _Tensor | Pattern, key: _Tensor | Pattern, value: _Tensor | Pattern, bias: _Tensor | Pattern | None = None, *, scale: float | None | Pattern = None, causal_mask: Literal[None, 'TopLeft', 'BottomRight'] | Pattern = None, window_size: int | None | Pattern = None, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_avg_pool1d(Op):
    @overload
    def __call__(self, data: _Tensor, pool_size: int | Sequence[int] = (1,), strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), ceil_mode: bool = False, count_include_pad: bool = True, layout: str = 'NCW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The maximum or the average of each window of each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1,), strides: int | Sequence[int | Pattern] | Pattern = (1,), padding: int | Sequence[int | Pattern] | Pattern = (0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1,), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = True, layout: str | Pattern = 'NCW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_avg_pool2d(Op):
    @overload
    def __call__(self, data: _Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The maximum or the average of each window of each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1, 1), strides: int | Sequence[int | Pattern] | Pattern = (1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = False, layout: str | Pattern = 'NCHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_avg_pool3d(Op):
    @overload
    def __call__(self, data: _Tensor, pool_size: int | Sequence[int] = (1, 1, 1), strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), ceil_mode: bool = False, count_include_pad: bool = True, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The maximum or the average of each window of each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), strides: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = True, layout: str | Pattern = 'NCDHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_batch_flatten(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """Keep the first axis and join the others."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_batch_norm(Op):
    @overload
    def __call__(self, data: _Tensor, gamma: _Tensor, beta: _Tensor, moving_mean: _Tensor, moving_var: _Tensor, *, axis: int = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, momentum: float = 0.1, training: bool = True, attrs: _Attrs = ...) -> Call: """The normalized data, and the new moving mean and variance."""
    @overload
    def __call__(self, data: _Tensor | Pattern, gamma: _Tensor | Pattern, beta: _Tensor | Pattern, moving_mean: _Tensor | Pattern, moving_var: _Tensor | Pattern, *, axis: int | Pattern = ..., epsilon: float | Pattern = 1e-05, center: bool | Pattern = True, scale: bool | Pattern = True, momentum: float | Pattern = 0.1, training: bool | Pattern = True, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv1d(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), groups: int = 1, data_layout: str = 'NCW', kernel_layout: str = 'OIW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1,), padding: int | Sequence[int | Pattern] | Pattern = (0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1,), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCW', kernel_layout: str | Pattern = 'OIW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv1d_transpose(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), output_padding: int | Sequence[int] = (0,), dilation: int | Sequence[int] = (1,), groups: int = 1, data_layout: str = 'NCW', kernel_layout: str = 'IOW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The gradient of a convolution with respect to its data."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1,), padding: int | Sequence[int | Pattern] | Pattern = (0, 0), output_padding: int | Sequence[int | Pattern] | Pattern = (0,), dilation: int | Sequence[int | Pattern] | Pattern = (1,), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCW', kernel_layout: str | Pattern = 'IOW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv2d(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), groups: int = 1, data_layout: str = 'NCHW', kernel_layout: str = 'OIHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCHW', kernel_layout: str | Pattern = 'OIHW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv2d_transpose(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), output_padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1, 1), groups: int = 1, data_layout: str = 'NCHW', kernel_layout: str = 'IOHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The gradient of a convolution with respect to its data."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0), output_padding: int | Sequence[int | Pattern] | Pattern = (0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCHW', kernel_layout: str | Pattern = 'IOHW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv3d(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), groups: int = 1, data_layout: str = 'NCDHW', kernel_layout: str = 'OIDHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The cross-correlation of each group of channels with its filters."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCDHW', kernel_layout: str | Pattern = 'OIDHW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_conv3d_transpose(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), output_padding: int | Sequence[int] = (0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), groups: int = 1, data_layout: str = 'NCDHW', kernel_layout: str = 'IODHW', out_layout: str | None = None, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The gradient of a convolution with respect to its data."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, strides: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0, 0, 0), output_padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), groups: int | Pattern = 1, data_layout: str | Pattern = 'NCDHW', kernel_layout: str | Pattern = 'IODHW', out_layout: str | None | Pattern = None, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_cross_entropy_with_logits(Op):
    @overload
    def __call__(self, predictions: _Tensor, labels: _Tensor) -> Call: """`-sum(predictions * labels)`, divided by the batch size if there is a batch axis."""
    @overload
    def __call__(self, predictions: _Tensor | Pattern, labels: _Tensor | Pattern) -> Pattern: ...
class _nn_dropout(Op):
    @overload
    def __call__(self, data: _Tensor, rate: float = 0.5, *, attrs: _Attrs = ...) -> Call: """Dropout at inference: the data unchanged, and a mask of ones."""
    @overload
    def __call__(self, data: _Tensor | Pattern, rate: float | Pattern = 0.5, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_gelu(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """`x` times the probability that a standard normal variable is below `x`."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_gelu_tanh(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """The approximation of `gelu` by a hyperbolic tangent."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_group_norm(Op):
    @overload
    def __call__(self, data: _Tensor, gamma: _Tensor, beta: _Tensor, num_groups: int = ..., channel_axis: int = ..., axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: _Attrs = ...) -> Call: """Standardize over `axes` and each group of channels, then scale and shift each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, gamma: _Tensor | Pattern, beta: _Tensor | Pattern, num_groups: int | Pattern = ..., channel_axis: int | Pattern = ..., axes: int | Sequence[int | Pattern] | Pattern = ..., epsilon: float | Pattern = 1e-05, center: bool | Pattern = True, scale: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_instance_norm(Op):
    @overload
    def __call__(self, data: _Tensor, gamma: _Tensor, beta: _Tensor, channel_axis: int = ..., axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: _Attrs = ...) -> Call: """`group_norm` with one channel in each group."""
    @overload
    def __call__(self, data: _Tensor | Pattern, gamma: _Tensor | Pattern, beta: _Tensor | Pattern, channel_axis: int | Pattern = ..., axes: int | Sequence[int | Pattern] | Pattern = ..., epsilon: float | Pattern = 1e-05, center: bool | Pattern = True, scale: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_layer_norm(Op):
    @overload
    def __call__(self, data: _Tensor, gamma: _Tensor, beta: _Tensor, axes: int | Sequence[int] = ..., epsilon: float = 1e-05, center: bool = True, scale: bool = True, *, attrs: _Attrs = ...) -> Call: """Standardize over `axes`, then scale by `gamma` and shift by `beta` on the same axes."""
    @overload
    def __call__(self, data: _Tensor | Pattern, gamma: _Tensor | Pattern, beta: _Tensor | Pattern, axes: int | Sequence[int | Pattern] | Pattern = ..., epsilon: float | Pattern = 1e-05, center: bool | Pattern = True, scale: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_leakyrelu(Op):
    @overload
    def __call__(self, data: _Tensor, alpha: float = 0.01, *, attrs: _Attrs = ...) -> Call: """Negative elements are multiplied by `alpha`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, alpha: float | Pattern = 0.01, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_log_softmax(Op):
    @overload
    def __call__(self, data: _Tensor, axis: int = -1, *, attrs: _Attrs = ...) -> Call: """The logarithm of `softmax`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, axis: int | Pattern = -1, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_max_pool1d(Op):
    @overload
    def __call__(self, data: _Tensor, pool_size: int | Sequence[int] = (1,), strides: int | Sequence[int] = (1,), padding: int | Sequence[int] = (0, 0), dilation: int | Sequence[int] = (1,), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The maximum or the average of each window of each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1,), strides: int | Sequence[int | Pattern] | Pattern = (1,), padding: int | Sequence[int | Pattern] | Pattern = (0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1,), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = False, layout: str | Pattern = 'NCW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_max_pool3d(Op):
    @overload
    def __call__(self, data: _Tensor, pool_size: int | Sequence[int] = (1, 1, 1), strides: int | Sequence[int] = (1, 1, 1), padding: int | Sequence[int] = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCDHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The maximum or the average of each window of each channel."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), strides: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1, 1), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = False, layout: str | Pattern = 'NCDHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_nll_loss(Op):
    @overload
    def __call__(self, predictions: _Tensor, targets: _Tensor, weights: _Tensor | None = None, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, *, attrs: _Attrs = ...) -> Call: """Minus the weighted prediction for each target's class. A mean is over the weights."""
    @overload
    def __call__(self, predictions: _Tensor | Pattern, targets: _Tensor | Pattern, weights: _Tensor | Pattern | None = None, reduction: Literal['mean', 'sum', 'none'] | Pattern = 'mean', ignore_index: int | Pattern = -100, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_pad(Op):
    @overload
    def __call__(self, data: _Tensor, pad_width: int | Sequence[int] = ..., pad_mode: Literal['constant', 'reflect', 'replicate', 'circular'] = 'constant', pad_value: float = 0.0, *, attrs: _Attrs = ...) -> Call: """`pad_width` has the amounts before and after each axis in turn; a negative one crops."""
    @overload
    def __call__(self, data: _Tensor | Pattern, pad_width: int | Sequence[int | Pattern] | Pattern = ..., pad_mode: Literal['constant', 'reflect', 'replicate', 'circular'] | Pattern = 'constant', pad_value: float | Pattern = 0.0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_pixel_shuffle(Op):
    @overload
    def __call__(self, data: _Tensor, upscale_factor: int = ..., *, attrs: _Attrs = ...) -> Call: """Spread channels over space: `(..., c * r * r, h, w)` becomes `(..., c, h * r, w * r)`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, upscale_factor: int | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_prelu(Op):
    @overload
    def __call__(self, data: _Tensor, alpha: _Tensor, axis: int = 1, *, attrs: _Attrs = ...) -> Call: """Negative elements are multiplied by their channel's `alpha`, or by the only one."""
    @overload
    def __call__(self, data: _Tensor | Pattern, alpha: _Tensor | Pattern, axis: int | Pattern = 1, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_relu(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """The larger of each element and zero."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_rms_norm(Op):
    @overload
    def __call__(self, data: _Tensor, weight: _Tensor, axes: int | Sequence[int] = (-1,), epsilon: float = 1e-05, *, attrs: _Attrs = ...) -> Call: """Divide by the root of the mean square over `axes`, then scale by `weight`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, weight: _Tensor | Pattern, axes: int | Sequence[int | Pattern] | Pattern = (-1,), epsilon: float | Pattern = 1e-05, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_selu(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """The scaled exponential linear unit."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_silu(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """`x * sigmoid(x)`."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _nn_softmax(Op):
    @overload
    def __call__(self, data: _Tensor, axis: int = -1, *, attrs: _Attrs = ...) -> Call: """Exponentials, scaled to sum to one along an axis."""
    @overload
    def __call__(self, data: _Tensor | Pattern, axis: int | Pattern = -1, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nn_softplus(Op):
    @overload
    def __call__(self, data: _Tensor, beta: float = 1.0, threshold: float = 20.0, *, attrs: _Attrs = ...) -> Call: """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x` exceeds the threshold."""
    @overload
    def __call__(self, data: _Tensor | Pattern, beta: float | Pattern = 1.0, threshold: float | Pattern = 20.0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...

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
