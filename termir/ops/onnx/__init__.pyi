# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Literal
from termir.ir import Call, Expr, Size, Type
from termir.ir.typed import Attributes, Tensor, Value, signature
from termir.ops.onnx.facts import Facts as Facts
from termir.ops.onnx.static import STATING as STATING
from termir.ops.onnx.symbolic import TRANSFERS as TRANSFERS
from termir.ops.onnx.static import constant_target as constant_target
from termir.ops.onnx.symbolic import contents as contents
from termir.ops.onnx.symbolic import holding as holding
from termir.ops.onnx.symbolic import known as known
from termir.ops.onnx.symbolic import small_shape as small_shape
from termir.ops.onnx.static import with_stated_shape as with_stated_shape
from termir.ops.onnx.static import with_static_sizes as with_static_sizes

@signature
def attention(query: Tensor, key: Tensor, value: Tensor, *others: Tensor, scale: float | None = None, softcap: float = 0.0, is_causal: int = 0, q_num_heads: int = 0, kv_num_heads: int = 0, attrs: Attributes = ...) -> Call: """ONNX's `Attention`. `others` are a mask, or a cache of keys and one of values, or all three."""
@signature
def conv_integer(x: Tensor, weight: Tensor, x_zero: Tensor | None = None, weight_zero: Tensor | None = None, *, strides: int | Sequence[int] = (1, 1), pads: int | Sequence[int] = (0, 0, 0, 0), dilations: int | Sequence[int] = (1, 1), group: int = 1, attrs: Attributes = ...) -> Call: """The convolution of `x - x_zero` by `weight - weight_zero`, of bytes, in int32."""
@signature
def dynamic_quantize(x: Tensor) -> Call: """`x` in uint8, with the scale and the zero point that make 0 to 255 span it and 0."""
@signature
def expand(x: Tensor, target: Tensor, *, ty_args: Type | Sequence[Type] = ...) -> Call: """`x` broadcast against a tensor of shape `target`."""
@signature
def fresh_node(*inputs: Tensor, op_type: str = ..., opset: int = ..., domain: str = '', attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., **more: object) -> Call: """An ONNX node that is random, or unknown: it is never merged."""
@signature
def full(target: Tensor, value: Tensor, *, ty_args: Type | Sequence[Type] = ...) -> Call: """A tensor of shape `target`, filled with a scalar."""
@signature
def hard_sigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5, *, attrs: Attributes = ...) -> Call: """`alpha * x + beta`, kept between 0 and 1."""
@signature
def hard_swish(x: Tensor) -> Call: """`x * hard_sigmoid(x, alpha=1 / 6)`."""
@signature
def matmul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Call: """`(a - a_zero) @ (b - b_zero)` of bytes, in int32. A vector `a_zero` has one for each row."""
@signature
def node(*inputs: Tensor, op_type: str = ..., opset: int = ..., domain: str = '', attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., **more: object) -> Call: """An ONNX node that always gives the same result."""
@signature
def pad(x: Tensor, pads: Tensor, value: Tensor | None = None, mode: Literal['constant', 'reflect', 'edge', 'wrap'] = 'constant', *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ...) -> Call: """`pads` has the amount before each axis, then that after each. Negative ones crop first."""
@signature
def range(start: Tensor, limit: Tensor, step: Tensor, *, ty_args: Type | Sequence[Type] = ...) -> Call: """The integers from `start` up to but without `limit`."""
@signature
def reshape(x: Tensor, target: Tensor, allowzero: bool = False, *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ...) -> Call: """The same elements in another shape, in which -1 stands for what is left over and, unless `allowzero`, 0 for the size that `x` has there."""
@signature
def resize(x: Tensor, target: Tensor, mode: Literal['nearest', 'linear', 'cubic'] = 'nearest', coordinate_transformation_mode: Literal['half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', 'asymmetric', 'align_corners'] = 'half_pixel', nearest_mode: Literal['round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'] = 'round_prefer_floor', cubic_coeff_a: float = -0.75, exclude_outside: int = 0, antialias: int = 0, *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ...) -> Call: """`x` sampled anew. `target` has a scale of float32, or a size of int64, for each axis."""
@signature
def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None, *, interleaved: int = 0, num_heads: int = 0, attrs: Attributes = ...) -> Call: """ONNX's `RotaryEmbedding`. The tables have a row of angles for each place in each sequence of the batch, or else `positions` says which of their rows that is."""
@signature
def shape(x: Tensor, start: int = 0, end: int | None = None, *, attrs: Attributes = ...) -> Call: """The sizes of the axes from `start` to `end`, as a vector."""
@signature
def sizes(values: Value, shape: int | Sequence[int] = ..., *, attrs: Attributes = ...) -> Call: """A tensor of int64 that holds these numbers and symbolic sizes, in row-major order."""
@signature
def slice(x: Tensor, starts: Tensor, ends: Tensor, axes: int | Sequence[int] = ..., steps: int | Sequence[int] = ..., *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ...) -> Call: """Python's slices, with positive steps, along some axes."""
@signature
def tile(x: Tensor, repeats: Tensor, *, ty_args: Type | Sequence[Type] = ...) -> Call: """The whole of `x` repeated along each axis."""
