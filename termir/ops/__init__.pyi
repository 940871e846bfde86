# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Literal
from termir.ir import Call, Expr, Size, Type
from termir.ir.typed import Attributes, Tensor, Value, signature
from termir.ops.opaque import OpaqueOp as OpaqueOp
from . import aten as aten
from termir.ops.linear_algebra import linear as linear
from termir.ops.create import masked_fill as masked_fill
from . import nn as nn
from . import onnx as onnx
from termir.ops.opaque import opaque_op as opaque_op
from . import relay as relay

@signature
def abs(x: Tensor) -> Call: ...
@signature
def acos(x: Tensor) -> Call: ...
@signature
def acosh(x: Tensor) -> Call: ...
@signature
def add(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def arange(start: Value, end: Value | None = None, step: Value = ..., dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """`start + i * step`, short of `end`. The dtype defaults to int64, or float32 for floats."""
@signature
def argmax(x: Tensor, axis: int | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """The position of the first extreme element along an axis, or in the flattened tensor."""
@signature
def argmin(x: Tensor, axis: int | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """The position of the first extreme element along an axis, or in the flattened tensor."""
@signature
def argsort(data: Tensor, axis: int = -1, descending: bool = False, dtype: str = 'int32', *, attrs: Attributes = ...) -> Call: """The positions from which `sort` takes its elements."""
@signature
def asin(x: Tensor) -> Call: ...
@signature
def asinh(x: Tensor) -> Call: ...
@signature
def assert_op(condition: Value, *values: Value, format: str = '', attrs: Attributes = ...) -> Call: """Stop the program, with a message formatted as by `print`, unless the condition holds."""
@signature
def astype(x: Tensor, dtype: str = ..., *, attrs: Attributes = ...) -> Call: """Each element converted; a float becomes an integer by truncation."""
@signature
def atan(x: Tensor) -> Call: ...
@signature
def atan2(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def atanh(x: Tensor) -> Call: ...
@signature
def bitwise_and(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def bitwise_not(x: Tensor) -> Call: ...
@signature
def bitwise_or(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def bitwise_xor(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def broadcast_to(x: Tensor, shape: Expr | Sequence[Size]) -> Call: """The tensor repeated along new leading axes and axes of size 1."""
@signature
def bucketize(input_tensor: Tensor, boundaries: Tensor, out_int32: bool = False, right: bool = False, *, attrs: Attributes = ...) -> Call: """For each element, how many of the sorted boundaries are less, or with `right` no greater."""
class builtin:
    @signature
    @staticmethod
    def alloc_tensor(shape: Expr | Sequence[Size], dtype: Value, runtime_device_index: Value, storage_scope: Value = ...) -> Call: """A new tensor. The evaluator fills it with zeros; TVM leaves it as it finds it."""
    @signature
    @staticmethod
    def stop_lift_params(x: Tensor) -> Call: """The tensor itself; what is computed from it is not lifted out of the function."""
@signature
def call_builtin_with_ctx(func: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a function of the runtime. Without a type, it returns nothing."""
@signature
def call_dps_packed(func: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call an extern function in destination-passing style."""
@signature
def call_inplace_packed(func: Value, *args: Value, inplace_indices: int | Sequence[int] = ..., attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_pure_packed`, for a function that overwrites and returns some arguments."""
@signature
def call_packed(func: Value, *args: Value, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ..., **more: object) -> Call: """Call an extern function, which may have effects."""
@signature
def call_pure_packed(func: Value, *args: Value, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call an extern function that is trusted to have no effects."""
@signature
def call_py_func(func: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a Python function that is registered with the runtime."""
@signature
def call_tir(func: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a low-level function in destination-passing style."""
@signature
def call_tir_inplace(func: Value, args: Value, inplace_indices: int | Sequence[int] = ..., *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`; result i is written over argument `inplace_indices[i]`, unless that is -1."""
@signature
def call_tir_with_grad(func: Value, args: Value, te_grad_name: str = ..., te_grad_kwargs: object | None = None, *, attrs: Attributes = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`, naming the function that gives its gradient."""
class ccl:
    @signature
    @staticmethod
    def allreduce(x: Tensor, op_type: Literal['sum', 'prod', 'min', 'max', 'avg'] = 'sum', in_group: bool = True, *, attrs: Attributes = ...) -> Call: """Combine every worker's tensor, elementwise."""
    @signature
    @staticmethod
    def allgather(x: Tensor, num_workers: int = ..., in_group: bool = True, *, attrs: Attributes = ...) -> Call: """Concatenate every worker's tensor along the first axis."""
    @signature
    @staticmethod
    def broadcast_from_worker0(x: Tensor) -> Call: """The first worker's tensor."""
    @signature
    @staticmethod
    def scatter_from_worker0(x: Tensor, num_workers: int = ..., axis: int = 0, *, attrs: Attributes = ...) -> Call: """This worker's part of the first worker's tensor."""
@signature
def ceil(x: Tensor) -> Call: ...
@signature
def clip(x: Tensor, min: Value, max: Value) -> Call: """Each element limited to a range. Where the bounds cross, `min` wins, as in TVM."""
@signature
def collapse_sum_like(data: Tensor, collapse_target: Tensor) -> Call: """`collapse_sum_to` the shape of another tensor."""
@signature
def collapse_sum_to(data: Tensor, shape: Expr | Sequence[Size]) -> Call: """The sum over the axes along which `shape` would be broadcast to that of `data`."""
@signature
def concat(tensors: Expr | Sequence[Tensor], axis: int | None = 0, *, attrs: Attributes = ...) -> Call: """The tensors joined along an axis that they have. None is for vectors."""
@signature
def copy(x: Tensor) -> Call: ...
@signature
def cos(x: Tensor) -> Call: ...
@signature
def cosh(x: Tensor) -> Call: ...
@signature
def cumprod(data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool = False, *, attrs: Attributes = ...) -> Call: """Running totals along an axis, or of the flattened tensor; `exclusive` starts at none."""
@signature
def cumsum(data: Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool = False, *, attrs: Attributes = ...) -> Call: """Running totals along an axis, or of the flattened tensor; `exclusive` starts at none."""
@signature
def dequantize(data: Tensor, scale: Tensor, zero_point: Tensor, axis: int = -1, out_dtype: str = 'float32', *, attrs: Attributes = ...) -> Call: """`(data - zero_point) * scale`. Both are scalars, or vectors along `axis`."""
class dist:
    @signature
    @staticmethod
    def annotate_sharding(input: Tensor, device_mesh: str = ..., placement: str = ..., *, attrs: Attributes = ...) -> Call: """Ask that a tensor be distributed in this way."""
    @signature
    @staticmethod
    def redistribute(input: Tensor, device_mesh: str = ..., placement: str = ..., *, attrs: Attributes = ...) -> Call: """The same elements, distributed in another way."""
    @signature
    @staticmethod
    def redistribute_replica_to_shard(input: Tensor, num_workers: int = ..., axis: int = ..., *, attrs: Attributes = ...) -> Call: """This worker's part of a tensor that every worker has."""
    @signature
    @staticmethod
    def call_tir_local_view(func: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`, for a function that sees one worker's part of each tensor."""
@signature
def divide(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def dynamic_strided_slice(x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Call: """A slice of every axis, whose bounds are vectors computed at run time."""
@signature
def einsum(operands: Expr | Sequence[Tensor], subscripts: str = ..., *, attrs: Attributes = ...) -> Call: """A sum of products in Einstein's notation, as NumPy reads it."""
@signature
def equal(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def erf(x: Tensor) -> Call: ...
@signature
def ewise_fma(x1: Tensor, x2: Tensor, x3: Tensor) -> Call: """`x1 * x2 + x3`, rounded twice, of tensors of one shape."""
@signature
def exp(x: Tensor) -> Call: ...
@signature
def expand_dims(x: Tensor, axis: int | Sequence[int] = ..., *, attrs: Attributes = ...) -> Call: """The tensor with new axes of size 1, at these positions of the result."""
@signature
def eye(n: Value, m: Value | None = None, k: Value = ..., dtype: str = 'float32', *, attrs: Attributes = ...) -> Call: """The `n` by `m` matrix with ones on diagonal `k`; `m` defaults to `n`."""
@signature
def eye_like(x: Tensor, k: Value = ..., dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """`eye` in the shape of a matrix."""
@signature
def flatten(x: Tensor) -> Call: """The elements as a vector, in row-major order."""
@signature
def flip(data: Tensor, axis: int = ..., *, attrs: Attributes = ...) -> Call: """The tensor reversed along an axis."""
@signature
def floor(x: Tensor) -> Call: ...
@signature
def floor_divide(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def floor_mod(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def full(shape: Expr | Sequence[Size], fill_value: Tensor, dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """A scalar at every position. The dtype defaults to the scalar's."""
@signature
def full_like(x: Tensor, fill_value: Tensor, dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """A scalar at every position of `x`. The dtype defaults to that of `x`."""
class fused:
    @signature
    @staticmethod
    def gemm(a: Tensor, b: Tensor, c: Tensor | None = None, alpha: float = 1.0, beta: float = 1.0, trans_a: bool = False, trans_b: bool = False, *, attrs: Attributes = ...) -> Call: """`alpha * (a @ b) + beta * c`, of matrices that are first transposed if `trans_` says so."""
    @signature
    @staticmethod
    def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, second_mask: Tensor | None = None, *, scale: float = 1.0, groups: int = 1, softcap: float = 0.0, fill: float = ..., causal: bool = False, attrs: Attributes = ...) -> Call: """`softmax(scale * query @ key.T) @ value`, on `(batch, heads, sequence, features)`."""
    @signature
    @staticmethod
    def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False, *, attrs: Attributes = ...) -> Call: """Turn pairs of features of `x` by angles, of which the last axis of `cos` and `sin` has `n`."""
@signature
def gather_elements(data: Tensor, indices: Tensor, axis: int = 0, *, attrs: Attributes = ...) -> Call: """`result[i, j] = data[indices[i, j], j]`, for axis 0."""
@signature
def gather_nd(data: Tensor, indices: Tensor, batch_dims: int = 0, *, attrs: Attributes = ...) -> Call: """The slices at the coordinates in the last axis of `indices`, within each batch."""
class grad:
    @signature
    @staticmethod
    def no_grad(input: Value) -> Call: """The operand, through which no gradient flows."""
    @signature
    @staticmethod
    def start_checkpoint(input: Value) -> Call: """The operand, where recomputation starts."""
    @signature
    @staticmethod
    def end_checkpoint(input: Value) -> Call: """The operand, where recomputation ends."""
    @signature
    @staticmethod
    def nll_loss_backward(output_grad: Tensor, predictions: Tensor, targets: Tensor, weights: Tensor | None = None, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, attrs: Attributes = ...) -> Call: """The gradient of `nn.nll_loss` with respect to the predictions."""
    @signature
    @staticmethod
    def max_pool2d_backward(output_grad: Tensor, data: Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of the pool that has these attributes, with respect to its data."""
    @signature
    @staticmethod
    def avg_pool2d_backward(output_grad: Tensor, data: Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of the pool that has these attributes, with respect to its data."""
    @signature
    @staticmethod
    def take_backward(output_grad: Tensor, x: Tensor, indices: Tensor, axis: int | None = None, *, attrs: Attributes = ...) -> Call: """The gradient of `take` with respect to `x`."""
@signature
def greater(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def greater_equal(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def hamming_window(window_size: Value, periodic: Value, alpha: Value, beta: Value, *, dtype: str = ..., attrs: Attributes = ...) -> Call: """`alpha - beta * cos(2 pi i / (n - 1))`; a periodic window is cut from one a step longer."""
@signature
def hint_on_device(data: Tensor, device_type: int = ..., index: int = 0, memory_scope: str = 'global', *, attrs: Attributes = ...) -> Call: """Ask that a tensor be placed on a device, given by its DLPack type and its index."""
class image:
    @signature
    @staticmethod
    def resize2d(data: Tensor, size: Value, roi: float | Sequence[float] = (0.0, 0.0, 0.0, 0.0), layout: str = 'NCHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] = 'round', cubic_alpha: float = -0.75, cubic_exclude: int = 0, extrapolation_value: float = 0.0, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The data sampled at `size` places along its spatial axes."""
    @signature
    @staticmethod
    def resize3d(data: Tensor, size: Value, roi: float | Sequence[float] = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), layout: str = 'NCDHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] = '', cubic_alpha: float = -0.75, cubic_exclude: int = 0, extrapolation_value: float = 0.0, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """The data sampled at `size` places along its spatial axes."""
    @signature
    @staticmethod
    def affine_grid(data: Tensor, size: Value, align_corners: bool = True, *, attrs: Attributes = ...) -> Call: """Each matrix of a batch applied to a grid over [-1, 1]: `(batch, coordinate, *size)`."""
    @signature
    @staticmethod
    def grid_sample(data: Tensor, grid: Tensor, method: Literal['bilinear', 'nearest', 'bicubic'] = 'bilinear', layout: str = 'NCHW', padding_mode: Literal['zeros', 'border', 'reflection'] = 'zeros', align_corners: bool = False, *, attrs: Attributes = ...) -> Call: """The data read at the places of a grid that is laid out as `affine_grid` gives it."""
@signature
def index_put(data: Tensor, indices: Expr | Sequence[Tensor], values: Tensor, accumulate: bool = False, *, attrs: Attributes = ...) -> Call: """Write to the elements that `index_tensor` would read, or add to them."""
@signature
def index_tensor(data: Tensor, indices: Expr | Sequence[Tensor]) -> Call: """NumPy's `data[i, j, ...]`, for integer tensors that broadcast together."""
class inspect:
    @signature
    @staticmethod
    def tensor_dtype_code(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_dtype_bits(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_dtype_lanes(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_ndim(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_byte_offset(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_elem_offset(tensor: Tensor) -> Call: """A field of the tensor's descriptor."""
    @signature
    @staticmethod
    def tensor_shape_i(tensor: Tensor, axis: Value) -> Call: """The size or the stride, in elements, of one axis of the tensor."""
    @signature
    @staticmethod
    def tensor_stride_i(tensor: Tensor, axis: Value) -> Call: """The size or the stride, in elements, of one axis of the tensor."""
    @signature
    @staticmethod
    def _op(tensor: Tensor, axis: Value) -> Call: """The size or the stride, in elements, of one axis of the tensor."""
@signature
def invoke_closure(closure: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call what `make_closure` made."""
@signature
def invoke_pure_closure(closure: Value, args: Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `invoke_closure`, for a function that is trusted to have no effects."""
@signature
def isfinite(x: Tensor) -> Call: ...
@signature
def isinf(x: Tensor) -> Call: ...
@signature
def isnan(x: Tensor) -> Call: ...
@signature
def layout_transform(x: Tensor, index_map: object = ..., pad_value: object | None = None, *, attrs: Attributes = ...) -> Call: """`result[index_map(i)] = x[i]`, with `pad_value`, or else 0, where nothing lands."""
@signature
def left_shift(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def less(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def less_equal(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def log(x: Tensor) -> Call: ...
@signature
def log_add_exp(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def logical_and(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def logical_not(x: Tensor) -> Call: ...
@signature
def logical_or(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def logical_xor(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def make_closure(func: Value, args: Value) -> Call: """A global function with its last arguments given."""
@signature
def matmul(x1: Tensor, x2: Tensor, out_dtype: str | None = None, *, attrs: Attributes = ...) -> Call: """NumPy's matrix product. With `out_dtype`, the operands are converted to it first."""
@signature
def max(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def maximum(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def mean(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def median(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """The lower median. Along a single axis it comes in a tuple with its position."""
class memory:
    @signature
    @staticmethod
    def alloc_storage(size: Expr | Sequence[Size], virtual_device_index: Value, storage_scope: Value, dtype: Value) -> Call: """New storage of a size in bytes."""
    @signature
    @staticmethod
    def alloc_tensor(storage: Value, offset: Value, shape: Expr | Sequence[Size], dtype: Value, runtime_device_ind: Value = ...) -> Call: """A tensor in a storage, at an offset in bytes."""
    @signature
    @staticmethod
    def kill_storage(storage: Value) -> Call: """Release a storage."""
    @signature
    @staticmethod
    def kill_tensor(tensor: Value) -> Call: """Release a tensor."""
    @signature
    @staticmethod
    def view(data: Tensor, shape: Value = ..., dtype: Value = ..., relative_byte_offset: Value = ...) -> Call: """A tensor's bytes under another shape or dtype. An empty tuple leaves a part as it is."""
    @signature
    @staticmethod
    def ensure_zero_offset(data: Tensor) -> Call: """The same elements, at the start of their storage."""
    @signature
    @staticmethod
    def _op(storage: Value, offset: Value, shape: Expr | Sequence[Size], dtype: Value, runtime_device_ind: Value = ...) -> Call: """A tensor in a storage, at an offset in bytes."""
@signature
def meshgrid(tensors: Expr | Sequence[Tensor], indexing: Literal['ij', 'xy', None] = 'ij', *, attrs: Attributes = ...) -> Call: """Each vector broadcast over the grid of all. With "xy" the first two axes are swapped."""
@signature
def min(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def minimum(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def mod(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def multinomial_from_uniform(prob: Tensor, uniform_sample: Tensor, sample_indices: Tensor, dtype: str = 'int64', *, attrs: Attributes = ...) -> Call: """For each sample in [0, 1), the class that it falls in, in the row of `prob` that it names."""
@signature
def multiply(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def negative(x: Tensor) -> Call: ...
@signature
def nonzero(x: Tensor) -> Call: """The coordinates of the elements that are not zero, one row for each axis."""
@signature
def not_equal(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def null_value() -> Call: """No object."""
@signature
def one_hot(indices: Tensor, on_value: Value, off_value: Value, depth: int = ..., axis: int = -1, *, attrs: Attributes = ...) -> Call: """Along a new axis of size `depth`, `on_value` at each index and `off_value` elsewhere."""
@signature
def ones(shape: Expr | Sequence[Size], dtype: str = ..., *, attrs: Attributes = ...) -> Call: ...
@signature
def ones_like(x: Tensor, dtype: str | None = None, *, attrs: Attributes = ...) -> Call: ...
@signature
def outer(x1: Tensor, x2: Tensor) -> Call: """The product of each element of one vector with each of another."""
@signature
def permute_dims(x: Tensor, axes: int | Sequence[int] | None = None, *, attrs: Attributes = ...) -> Call: """Axis `i` of the result is axis `axes[i]` of `x`. None reverses the axes."""
@signature
def power(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def print(*values: Value, format: str = '', attrs: Attributes = ...) -> Call: """Write a line to standard output, with a value in place of each `{}` of the format."""
@signature
def prod(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def quantize(data: Tensor, scale: Tensor, zero_point: Tensor, axis: int = -1, out_dtype: str = 'int8', *, attrs: Attributes = ...) -> Call: """`round(data / scale) + zero_point`, saturated. Both are scalars, or vectors along `axis`."""
@signature
def ref(value: Value, *, ty_args: Type | Sequence[Type] = ...) -> Call: """A new cell. Give its content's type in `ty_args`, so that no rewrite narrows it."""
@signature
def ref_read(cell: Value) -> Call: """What the cell holds now."""
@signature
def ref_write(cell: Value, value: Value) -> Call: """Store a value in the cell."""
@signature
def repeat(data: Tensor, repeats: int = ..., axis: int | None = None, *, attrs: Attributes = ...) -> Call: """Each element `repeats` times in a row, along an axis or in the flattened tensor."""
@signature
def reshape(x: Tensor, shape: Expr | Sequence[Size]) -> Call: """The same elements in another shape. In a Python sequence, 0 stands for the size that `x` has there and -1 for what is left over."""
@signature
def reverse_sequence(data: Tensor, seq_lengths: Tensor, seq_axis: int = 1, batch_axis: int = 0, *, attrs: Attributes = ...) -> Call: """The tensor with the first `seq_lengths[b]` steps of each sequence `b` reversed."""
@signature
def right_shift(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def round(x: Tensor) -> Call: ...
@signature
def rsqrt(x: Tensor) -> Call: ...
@signature
def scatter_elements(data: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = 'update', *, attrs: Attributes = ...) -> Call: """`result[indices[i, j], j] = updates[i, j]`, for axis 0, or combined by `reduction`."""
@signature
def scatter_nd(data: Tensor, indices: Tensor, updates: Tensor, reduction: str = 'update', *, attrs: Attributes = ...) -> Call: """Write to the slices that `gather_nd` would read, or combine with them by `reduction`."""
@signature
def shape_of(expr: Tensor) -> Call: """The shape of a tensor, as a value."""
@signature
def shape_to_tensor(expr: Expr | Sequence[Size]) -> Call: """The sizes of a shape, as a vector."""
@signature
def sigmoid(x: Tensor) -> Call: ...
@signature
def sign(x: Tensor) -> Call: ...
@signature
def sin(x: Tensor) -> Call: ...
@signature
def sinh(x: Tensor) -> Call: ...
@signature
def size(x: Tensor) -> Call: """The number of elements, as an int64 scalar."""
@signature
def slice_scatter(input_tensor: Tensor, src: Tensor, start: Value, end: Value, step: Value, *, axis: int = 0, attrs: Attributes = ...) -> Call: """Write `src` to the slice `start:end:step` of an axis."""
@signature
def sort(x: Tensor, axis: int = -1, descending: bool = False, *, attrs: Attributes = ...) -> Call: """The elements in order along an axis. NaN counts as the largest."""
@signature
def split(x: Tensor, indices_or_sections: int | Sequence[int] = ..., axis: int = 0, *, attrs: Attributes = ...) -> Call: """The pieces between indices, or so many sections, of which the last may be shorter."""
@signature
def sqrt(x: Tensor) -> Call: ...
@signature
def square(x: Tensor) -> Call: ...
@signature
def squeeze(x: Tensor, axis: int | Sequence[int] | None = None, *, attrs: Attributes = ...) -> Call: """The tensor without those of these axes that have size 1, as a symbolic size must."""
@signature
def stack(tensors: Expr | Sequence[Tensor], axis: int = 0, *, attrs: Attributes = ...) -> Call: """The tensors joined along a new axis."""
@signature
def std(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def strided_slice(x: Tensor, axes: Value, begin: Value, end: Value, strides: Value | None = None, *, assume_inbound: bool = False, attrs: Attributes = ...) -> Call: """Python's `begin:end:stride` along each of `axes`."""
@signature
def subtract(x1: Tensor, x2: Tensor) -> Call: ...
@signature
def sum(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
@signature
def take(x: Tensor, indices: Value, axis: int | None = None, mode: Literal['fast', 'clip', 'wrap', 'nan'] = 'fast', *, attrs: Attributes = ...) -> Call: """The slices at `indices` along an axis; None is for a vector."""
@signature
def tan(x: Tensor) -> Call: ...
@signature
def tanh(x: Tensor) -> Call: ...
@signature
def tensor_to_shape(expr: Tensor) -> Call: """The shape whose sizes are the elements of a vector."""
@signature
def tile(data: Tensor, repeats: int | Sequence[int] = ..., *, attrs: Attributes = ...) -> Call: """The whole tensor repeated along its last axes, or along new ones."""
@signature
def to_vdevice(data: Tensor, dst_vdevice: str = ..., *, attrs: Attributes = ...) -> Call: """Copy a tensor to a virtual device of the module."""
@signature
def topk(data: Tensor, k: int = 1, axis: int = -1, ret_type: Literal['both', 'values', 'indices'] = 'both', largest: bool = True, dtype: str = 'int32', *, attrs: Attributes = ...) -> Call: """The `k` largest or smallest elements along an axis, in order; all of them if `k < 1`."""
@signature
def tril(x: Tensor, k: Value = ...) -> Call: ...
@signature
def triu(x: Tensor, k: Value = ...) -> Call: ...
@signature
def trunc(x: Tensor) -> Call: ...
@signature
def unique(x: Tensor, sorted: Value = ..., return_index: Value = ..., return_inverse: Value = ..., return_counts: Value = ..., axis: Value | None = None) -> Call: """The distinct elements, or slices along `axis`, sorted or in order of appearance."""
@signature
def variance(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: Attributes = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
class vision:
    @signature
    @staticmethod
    def get_valid_counts(data: Tensor, score_threshold: float = 0.0, id_index: int = 0, score_index: int = 1, *, attrs: Attributes = ...) -> Call: """How many boxes pass the threshold, the boxes with those first, and their old indices."""
    @signature
    @staticmethod
    def non_max_suppression(data: Tensor, valid_count: Tensor, indices: Tensor, max_output_size: int = -1, iou_threshold: float = 0.5, force_suppress: bool = False, top_k: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = 0, return_indices: bool = True, invalid_to_bottom: bool = False, soft_nms_sigma: float = 0.0, score_threshold: float = 0.0, *, attrs: Attributes = ...) -> Call: """The boxes that no better one overlaps, or their indices and number."""
    @signature
    @staticmethod
    def all_class_non_max_suppression(boxes: Tensor, scores: Tensor, max_output_boxes_per_class: Tensor, iou_threshold: Tensor, score_threshold: Tensor, *, output_format: Literal['onnx', 'tensorflow'] = 'onnx', attrs: Attributes = ...) -> Call: """Suppression within each class, with results as ONNX or TensorFlow has them."""
    @signature
    @staticmethod
    def multibox_transform_loc(cls_pred: Tensor, loc_pred: Tensor, anchor: Tensor, clip: bool = False, threshold: float = 0.0, variances: float | Sequence[float] = (1.0, 1.0, 1.0, 1.0), keep_background: bool = True, apply_softmax: bool = True, *, attrs: Attributes = ...) -> Call: """Boxes decoded from offsets to their anchors, and the score of each class for each box."""
    @signature
    @staticmethod
    def roi_align(data: Tensor, rois: Tensor, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., sample_ratio: int = -1, aligned: bool = False, layout: Literal['NCHW', 'NHWC'] = 'NCHW', mode: Literal['avg', 'max'] = 'avg', *, attrs: Attributes = ...) -> Call: """Each region of interest, interpolated and pooled to one size."""
    @signature
    @staticmethod
    def roi_pool(data: Tensor, rois: Tensor, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., layout: Literal['NCHW'] = 'NCHW', *, attrs: Attributes = ...) -> Call: """Each region of interest, max-pooled to one size."""
class vm:
    @signature
    @staticmethod
    def alloc_tensor(storage: Value, offset: Value, shape: Expr | Sequence[Size], dtype: Value, runtime_device_ind: Value = ...) -> Call: """A tensor in a storage, at an offset in bytes."""
    @signature
    @staticmethod
    def alloc_storage(shape: Expr | Sequence[Size], runtime_device_index: Value, dtype: Value, storage_scope: Value = ...) -> Call: """New storage."""
    @signature
    @staticmethod
    def kill_object(obj: Value) -> Call: """Release an object."""
    @signature
    @staticmethod
    def call_tir_dyn(func: Value, args: Value) -> Call: """Call a low-level function whose last argument is a shape to unpack."""
@signature
def where(condition: Tensor, x1: Tensor, x2: Tensor) -> Call: """`x1` where the condition holds, and `x2` elsewhere."""
@signature
def wrap_param(data: Tensor, dtype: str = 'float32', *, attrs: Attributes = ...) -> Call: """A model's parameter, converted to the dtype that the model was written for."""
@signature
def zeros(shape: Expr | Sequence[Size], dtype: str = ..., *, attrs: Attributes = ...) -> Call: ...
@signature
def zeros_like(x: Tensor, dtype: str | None = None, *, attrs: Attributes = ...) -> Call: ...
