# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal
from termir.ir import Attrs, Expr, Op, Size, Type
from typing import TypeAlias
from typing_extensions import TypeVar
from numpy.typing import ArrayLike
from termir.ir import Call
from termir.rewrite import Pattern

# A call is a pattern if one of its arguments is.
_R = TypeVar("_R", Call, Pattern, default=Call)
_Tensor: TypeAlias = Expr | ArrayLike
_Value: TypeAlias = Expr | ArrayLike | Size | Sequence[object]
_Attrs: TypeAlias = Attrs | Mapping[str, object]
from termir.ops.opaque import OpaqueOp as OpaqueOp
from termir.ops.linear_algebra import linear as linear
from termir.ops.create import masked_fill as masked_fill
from . import nn as nn
from . import onnx as onnx
from termir.ops.opaque import opaque_op as opaque_op
from . import relay as relay

class _abs(Op):
    def __call__(self, x: _Tensor | _R) -> _R: ...
class _add(Op):
    def __call__(self, x1: _Tensor | _R, x2: _Tensor | _R) -> _R: ...
class _arange(Op):
    def __call__(self, start: _Value | _R, end: _Value | _R | None = None, step: _Value | _R = ..., dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """`start + i * step`, short of `end`. The dtype defaults to int64, or float32 for floats."""
class _argmax(Op):
    def __call__(self, x: _Tensor | _R, axis: int | None | _R = None, keepdims: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: ...
class _argsort(Op):
    def __call__(self, data: _Tensor | _R, axis: int | _R = -1, descending: bool | _R = False, dtype: str | _R = 'int32', *, attrs: _Attrs | _R = ...) -> _R: """The positions from which `sort` takes its elements."""
class _assert_op(Op):
    def __call__(self, condition: _Value | _R, *values: _Value | _R, format: str | _R = '', attrs: _Attrs | _R = ...) -> _R: """Stop the program, with a message formatted as by `print`, unless the condition holds."""
class _astype(Op):
    def __call__(self, x: _Tensor | _R, dtype: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """Each element converted; a float becomes an integer by truncation."""
class _broadcast_to(Op):
    def __call__(self, x: _Tensor | _R, shape: Expr | Sequence[Size | _R] | _R) -> _R: """The tensor repeated along new leading axes and axes of size 1."""
class _bucketize(Op):
    def __call__(self, input_tensor: _Tensor | _R, boundaries: _Tensor | _R, out_int32: bool | _R = False, right: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """For each element, how many of the sorted boundaries are less, or with `right` no greater."""
class _builtin_alloc_tensor(Op):
    def __call__(self, shape: Expr | Sequence[Size | _R] | _R, dtype: _Value | _R, runtime_device_index: _Value | _R, storage_scope: _Value | _R = ...) -> _R: """A new tensor. The evaluator fills it with zeros; TVM leaves it as it finds it."""
class _builtin_stop_lift_params(Op):
    def __call__(self, x: _Tensor | _R) -> _R: """The tensor itself; what is computed from it is not lifted out of the function."""
class _call_builtin_with_ctx(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call a function of the runtime. Without a type, it returns nothing."""
class _call_dps_packed(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call an extern function in destination-passing style."""
class _call_inplace_packed(Op):
    def __call__(self, func: _Value | _R, *args: _Value | _R, inplace_indices: int | Sequence[int | _R] | _R = ..., attrs: _Attrs | _R = ..., ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """As `call_pure_packed`, for a function that overwrites and returns some arguments."""
class _call_packed(Op):
    def __call__(self, func: _Value | _R, *args: _Value | _R, attrs: _Attrs | _R = ..., ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ..., **more: object) -> _R: """Call an extern function, which may have effects."""
class _call_pure_packed(Op):
    def __call__(self, func: _Value | _R, *args: _Value | _R, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call an extern function that is trusted to have no effects."""
class _call_py_func(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call a Python function that is registered with the runtime."""
class _call_tir(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call a low-level function in destination-passing style."""
class _call_tir_inplace(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, inplace_indices: int | Sequence[int | _R] | _R = ..., *, attrs: _Attrs | _R = ..., ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """As `call_tir`; result i is written over argument `inplace_indices[i]`, unless that is -1."""
class _call_tir_with_grad(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, te_grad_name: str | _R = ..., te_grad_kwargs: object | _R = None, *, attrs: _Attrs | _R = ..., ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """As `call_tir`, naming the function that gives its gradient."""
class _ccl_allreduce(Op):
    def __call__(self, x: _Tensor | _R, op_type: Literal['sum', 'prod', 'min', 'max', 'avg'] | _R = 'sum', in_group: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Combine every worker's tensor, elementwise."""
class _ccl_allgather(Op):
    def __call__(self, x: _Tensor | _R, num_workers: int | _R = ..., in_group: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Concatenate every worker's tensor along the first axis."""
class _ccl_broadcast_from_worker0(Op):
    def __call__(self, x: _Tensor | _R) -> _R: """The first worker's tensor."""
class _ccl_scatter_from_worker0(Op):
    def __call__(self, x: _Tensor | _R, num_workers: int | _R = ..., axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """This worker's part of the first worker's tensor."""
class _clip(Op):
    def __call__(self, x: _Tensor | _R, min: _Value | _R, max: _Value | _R) -> _R: """Each element limited to a range. Where the bounds cross, `min` wins, as in TVM."""
class _collapse_sum_like(Op):
    def __call__(self, data: _Tensor | _R, collapse_target: _Tensor | _R) -> _R: """`collapse_sum_to` the shape of another tensor."""
class _collapse_sum_to(Op):
    def __call__(self, data: _Tensor | _R, shape: Expr | Sequence[Size | _R] | _R) -> _R: """The sum over the axes along which `shape` would be broadcast to that of `data`."""
class _concat(Op):
    def __call__(self, tensors: Expr | Sequence[_Tensor | _R] | _R, axis: int | None | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """The tensors joined along an axis that they have. None is for vectors."""
class _cumprod(Op):
    def __call__(self, data: _Tensor | _R, axis: int | None | _R = None, dtype: str | None | _R = None, exclusive: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: ...
class _dequantize(Op):
    def __call__(self, data: _Tensor | _R, scale: _Tensor | _R, zero_point: _Tensor | _R, axis: int | _R = -1, out_dtype: str | _R = 'float32', *, attrs: _Attrs | _R = ...) -> _R: """`(data - zero_point) * scale`. Both are scalars, or vectors along `axis`."""
class _dist_annotate_sharding(Op):
    def __call__(self, input: _Tensor | _R, device_mesh: str | _R = ..., placement: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """Ask that a tensor be distributed in this way."""
class _dist_redistribute(Op):
    def __call__(self, input: _Tensor | _R, device_mesh: str | _R = ..., placement: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """The same elements, distributed in another way."""
class _dist_redistribute_replica_to_shard(Op):
    def __call__(self, input: _Tensor | _R, num_workers: int | _R = ..., axis: int | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """This worker's part of a tensor that every worker has."""
class _dist_call_tir_local_view(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """As `call_tir`, for a function that sees one worker's part of each tensor."""
class _dynamic_strided_slice(Op):
    def __call__(self, x: _Tensor | _R, begin: _Tensor | _R, end: _Tensor | _R, strides: _Tensor | _R) -> _R: """A slice of every axis, whose bounds are vectors computed at run time."""
class _einsum(Op):
    def __call__(self, operands: Expr | Sequence[_Tensor | _R] | _R, subscripts: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """A sum of products in Einstein's notation, as NumPy reads it."""
class _ewise_fma(Op):
    def __call__(self, x1: _Tensor | _R, x2: _Tensor | _R, x3: _Tensor | _R) -> _R: """`x1 * x2 + x3`, rounded twice, of tensors of one shape."""
class _expand_dims(Op):
    def __call__(self, x: _Tensor | _R, axis: int | Sequence[int | _R] | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """The tensor with new axes of size 1, at these positions of the result."""
class _eye(Op):
    def __call__(self, n: _Value | _R, m: _Value | _R | None = None, k: _Value | _R = ..., dtype: str | _R = 'float32', *, attrs: _Attrs | _R = ...) -> _R: """The `n` by `m` matrix with ones on diagonal `k`; `m` defaults to `n`."""
class _eye_like(Op):
    def __call__(self, x: _Tensor | _R, k: _Value | _R = ..., dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """`eye` in the shape of a matrix."""
class _flatten(Op):
    def __call__(self, x: _Tensor | _R) -> _R: """The elements as a vector, in row-major order."""
class _flip(Op):
    def __call__(self, data: _Tensor | _R, axis: int | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """The tensor reversed along an axis."""
class _full(Op):
    def __call__(self, shape: Expr | Sequence[Size | _R] | _R, fill_value: _Tensor | _R, dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """A scalar at every position. The dtype defaults to the scalar's."""
class _full_like(Op):
    def __call__(self, x: _Tensor | _R, fill_value: _Tensor | _R, dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """A scalar at every position of `x`. The dtype defaults to that of `x`."""
class _gather_elements(Op):
    def __call__(self, data: _Tensor | _R, indices: _Tensor | _R, axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """`result[i, j] = data[indices[i, j], j]`, for axis 0."""
class _gather_nd(Op):
    def __call__(self, data: _Tensor | _R, indices: _Tensor | _R, batch_dims: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """The slices at the coordinates in the last axis of `indices`, within each batch."""
class _grad_no_grad(Op):
    def __call__(self, input: _Value | _R) -> _R: """The operand, through which no gradient flows."""
class _grad_start_checkpoint(Op):
    def __call__(self, input: _Value | _R) -> _R: """The operand, where recomputation starts."""
class _grad_end_checkpoint(Op):
    def __call__(self, input: _Value | _R) -> _R: """The operand, where recomputation ends."""
class _grad_nll_loss_backward(Op):
    def __call__(self, output_grad: _Tensor | _R, predictions: _Tensor | _R, targets: _Tensor | _R, weights: _Tensor | _R | None = None, reduction: Literal['mean', 'sum', 'none'] | _R = 'mean', ignore_index: int | _R = -100, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of `nn.nll_loss` with respect to the predictions."""
class _grad_max_pool2d_backward(Op):
    def __call__(self, output_grad: _Tensor | _R, data: _Tensor | _R, pool_size: int | Sequence[int | _R] | _R = (1, 1), strides: int | Sequence[int | _R] | _R = (1, 1), padding: int | Sequence[int | _R] | _R = (0, 0, 0, 0), dilation: int | Sequence[int | _R] | _R = (1, 1), ceil_mode: bool | _R = False, count_include_pad: bool | _R = False, layout: str | _R = 'NCHW', out_layout: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of the pool that has these attributes, with respect to its data."""
class _grad_take_backward(Op):
    def __call__(self, output_grad: _Tensor | _R, x: _Tensor | _R, indices: _Tensor | _R, axis: int | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The gradient of `take` with respect to `x`."""
class _hamming_window(Op):
    def __call__(self, window_size: _Value | _R, periodic: _Value | _R, alpha: _Value | _R, beta: _Value | _R, dtype: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """`alpha - beta * cos(2 pi i / (n - 1))`; a periodic window is cut from one a step longer."""
class _hint_on_device(Op):
    def __call__(self, data: _Tensor | _R, device_type: int | _R = ..., index: int | _R = 0, memory_scope: str | _R = 'global', *, attrs: _Attrs | _R = ...) -> _R: """Ask that a tensor be placed on a device, given by its DLPack type and its index."""
class _image_resize2d(Op):
    def __call__(self, data: _Tensor | _R, size: _Value | _R, roi: float | Sequence[float | _R] | _R = (0.0, 0.0, 0.0, 0.0), layout: str | _R = 'NCHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] | _R = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] | _R = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] | _R = 'round', cubic_alpha: float | _R = -0.75, cubic_exclude: int | _R = 0, extrapolation_value: float | _R = 0.0, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The data sampled at `size` places along its spatial axes."""
class _image_resize3d(Op):
    def __call__(self, data: _Tensor | _R, size: _Value | _R, roi: float | Sequence[float | _R] | _R = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), layout: str | _R = 'NCDHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] | _R = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] | _R = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] | _R = '', cubic_alpha: float | _R = -0.75, cubic_exclude: int | _R = 0, extrapolation_value: float | _R = 0.0, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The data sampled at `size` places along its spatial axes."""
class _image_affine_grid(Op):
    def __call__(self, data: _Tensor | _R, size: _Value | _R, align_corners: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Each matrix of a batch applied to a grid over [-1, 1]: `(batch, coordinate, *size)`."""
class _image_grid_sample(Op):
    def __call__(self, data: _Tensor | _R, grid: _Tensor | _R, method: Literal['bilinear', 'nearest', 'bicubic'] | _R = 'bilinear', layout: str | _R = 'NCHW', padding_mode: Literal['zeros', 'border', 'reflection'] | _R = 'zeros', align_corners: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """The data read at the places of a grid that is laid out as `affine_grid` gives it."""
class _index_put(Op):
    def __call__(self, data: _Tensor | _R, indices: Expr | Sequence[_Tensor | _R] | _R, values: _Tensor | _R, accumulate: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """Write to the elements that `index_tensor` would read, or add to them."""
class _index_tensor(Op):
    def __call__(self, data: _Tensor | _R, indices: Expr | Sequence[_Tensor | _R] | _R) -> _R: """NumPy's `data[i, j, ...]`, for integer tensors that broadcast together."""
class _inspect_tensor_dtype_code(Op):
    def __call__(self, tensor: _Tensor | _R) -> _R: """A field of the tensor's descriptor."""
class _inspect_tensor_shape_i(Op):
    def __call__(self, tensor: _Tensor | _R, axis: _Value | _R) -> _R: """The size or the stride, in elements, of one axis of the tensor."""
class _invoke_closure(Op):
    def __call__(self, closure: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """Call what `make_closure` made."""
class _invoke_pure_closure(Op):
    def __call__(self, closure: _Value | _R, args: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ..., out_ty: Type | Sequence[Type | _R] | _R = ...) -> _R: """As `invoke_closure`, for a function that is trusted to have no effects."""
class _layout_transform(Op):
    def __call__(self, x: _Tensor | _R, index_map: object | _R = ..., pad_value: object | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """`result[index_map(i)] = x[i]`, with `pad_value`, or else 0, where nothing lands."""
class _make_closure(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R) -> _R: """A global function with its last arguments given."""
class _matmul(Op):
    def __call__(self, x1: _Tensor | _R, x2: _Tensor | _R, out_dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """NumPy's matrix product. With `out_dtype`, the operands are converted to it first."""
class _max(Op):
    def __call__(self, x: _Tensor | _R, axis: int | Sequence[int | _R] | None | _R = None, keepdims: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: ...
class _median(Op):
    def __call__(self, x: _Tensor | _R, axis: int | Sequence[int | _R] | None | _R = None, keepdims: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """The lower median. Along a single axis it comes in a tuple with its position."""
class _memory_alloc_storage(Op):
    def __call__(self, size: Expr | Sequence[Size | _R] | _R, virtual_device_index: _Value | _R, storage_scope: _Value | _R, dtype: _Value | _R) -> _R: """New storage of a size in bytes."""
class _memory_alloc_tensor(Op):
    def __call__(self, storage: _Value | _R, offset: _Value | _R, shape: Expr | Sequence[Size | _R] | _R, dtype: _Value | _R, runtime_device_ind: _Value | _R = ...) -> _R: """A tensor in a storage, at an offset in bytes."""
class _memory_kill_storage(Op):
    def __call__(self, storage: _Value | _R) -> _R: """Release a storage."""
class _memory_kill_tensor(Op):
    def __call__(self, tensor: _Value | _R) -> _R: """Release a tensor."""
class _memory_view(Op):
    def __call__(self, data: _Tensor | _R, shape: _Value | _R = ..., dtype: _Value | _R = ..., relative_byte_offset: _Value | _R = ...) -> _R: """A tensor's bytes under another shape or dtype. An empty tuple leaves a part as it is."""
class _memory_ensure_zero_offset(Op):
    def __call__(self, data: _Tensor | _R) -> _R: """The same elements, at the start of their storage."""
class _meshgrid(Op):
    def __call__(self, tensors: Expr | Sequence[_Tensor | _R] | _R, indexing: Literal['ij', 'xy', None] | _R = 'ij', *, attrs: _Attrs | _R = ...) -> _R: """Each vector broadcast over the grid of all. With "xy" the first two axes are swapped."""
class _multinomial_from_uniform(Op):
    def __call__(self, prob: _Tensor | _R, uniform_sample: _Tensor | _R, sample_indices: _Tensor | _R, dtype: str | _R = 'int64', *, attrs: _Attrs | _R = ...) -> _R: """For each sample in [0, 1), the class that it falls in, in the row of `prob` that it names."""
class _nonzero(Op):
    def __call__(self, x: _Tensor | _R) -> _R: """The coordinates of the elements that are not zero, one row for each axis."""
class _null_value(Op):
    def __call__(self) -> _R: """No object."""
class _one_hot(Op):
    def __call__(self, indices: _Tensor | _R, on_value: _Value | _R, off_value: _Value | _R, depth: int | _R = ..., axis: int | _R = -1, *, attrs: _Attrs | _R = ...) -> _R: """Along a new axis of size `depth`, `on_value` at each index and `off_value` elsewhere."""
class _ones(Op):
    def __call__(self, shape: Expr | Sequence[Size | _R] | _R, dtype: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: ...
class _ones_like(Op):
    def __call__(self, x: _Tensor | _R, dtype: str | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: ...
class _outer(Op):
    def __call__(self, x1: _Tensor | _R, x2: _Tensor | _R) -> _R: """The product of each element of one vector with each of another."""
class _permute_dims(Op):
    def __call__(self, x: _Tensor | _R, axes: int | Sequence[int | _R] | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """Axis `i` of the result is axis `axes[i]` of `x`. None reverses the axes."""
class _print(Op):
    def __call__(self, *values: _Value | _R, format: str | _R = '', attrs: _Attrs | _R = ...) -> _R: """Write a line to standard output, with a value in place of each `{}` of the format."""
class _quantize(Op):
    def __call__(self, data: _Tensor | _R, scale: _Tensor | _R, zero_point: _Tensor | _R, axis: int | _R = -1, out_dtype: str | _R = 'int8', *, attrs: _Attrs | _R = ...) -> _R: """`round(data / scale) + zero_point`, saturated. Both are scalars, or vectors along `axis`."""
class _ref(Op):
    def __call__(self, value: _Value | _R, *, ty_args: Type | Sequence[Type | _R] | _R = ...) -> _R: """A new cell. Give its content's type in `ty_args`, so that no rewrite narrows it."""
class _ref_read(Op):
    def __call__(self, cell: _Value | _R) -> _R: """What the cell holds now."""
class _ref_write(Op):
    def __call__(self, cell: _Value | _R, value: _Value | _R) -> _R: """Store a value in the cell."""
class _repeat(Op):
    def __call__(self, data: _Tensor | _R, repeats: int | _R = ..., axis: int | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """Each element `repeats` times in a row, along an axis or in the flattened tensor."""
class _reshape(Op):
    def __call__(self, x: _Tensor | _R, shape: Expr | Sequence[Size | _R] | _R) -> _R: """The same elements in another shape. In a Python sequence, 0 stands for the size that `x` has there and -1 for what is left over."""
class _reverse_sequence(Op):
    def __call__(self, data: _Tensor | _R, seq_lengths: _Tensor | _R, seq_axis: int | _R = 1, batch_axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """The tensor with the first `seq_lengths[b]` steps of each sequence `b` reversed."""
class _scatter_elements(Op):
    def __call__(self, data: _Tensor | _R, indices: _Tensor | _R, updates: _Tensor | _R, axis: int | _R = 0, reduction: Literal['update', 'add', 'mul', 'mean', 'min', 'max'] | _R = 'update', *, attrs: _Attrs | _R = ...) -> _R: """`result[indices[i, j], j] = updates[i, j]`, for axis 0, or combined by `reduction`."""
class _scatter_nd(Op):
    def __call__(self, data: _Tensor | _R, indices: _Tensor | _R, updates: _Tensor | _R, reduction: Literal['update', 'add', 'mul', 'mean', 'min', 'max'] | _R = 'update', *, attrs: _Attrs | _R = ...) -> _R: """Write to the slices that `gather_nd` would read, or combine with them by `reduction`."""
class _shape_of(Op):
    def __call__(self, expr: _Tensor | _R) -> _R: """The shape of a tensor, as a value."""
class _shape_to_tensor(Op):
    def __call__(self, expr: Expr | Sequence[Size | _R] | _R) -> _R: """The sizes of a shape, as a vector."""
class _size(Op):
    def __call__(self, x: _Tensor | _R) -> _R: """The number of elements, as an int64 scalar."""
class _slice_scatter(Op):
    def __call__(self, input_tensor: _Tensor | _R, src: _Tensor | _R, start: _Value | _R, end: _Value | _R, step: _Value | _R, axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """Write `src` to the slice `start:end:step` of an axis."""
class _sort(Op):
    def __call__(self, x: _Tensor | _R, axis: int | _R = -1, descending: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """The elements in order along an axis. NaN counts as the largest."""
class _split(Op):
    def __call__(self, x: _Tensor | _R, indices_or_sections: int | Sequence[int | _R] | _R = ..., axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """The pieces between indices, or so many sections, of which the last may be shorter."""
class _squeeze(Op):
    def __call__(self, x: _Tensor | _R, axis: int | Sequence[int | _R] | None | _R = None, *, attrs: _Attrs | _R = ...) -> _R: """The tensor without those of these axes that have size 1, as a symbolic size must."""
class _stack(Op):
    def __call__(self, tensors: Expr | Sequence[_Tensor | _R] | _R, axis: int | _R = 0, *, attrs: _Attrs | _R = ...) -> _R: """The tensors joined along a new axis."""
class _strided_slice(Op):
    def __call__(self, x: _Tensor | _R, axes: _Value | _R, begin: _Value | _R, end: _Value | _R, strides: _Value | _R | None = None, assume_inbound: bool | _R = False, *, attrs: _Attrs | _R = ...) -> _R: """Python's `begin:end:stride` along each of `axes`."""
class _take(Op):
    def __call__(self, x: _Tensor | _R, indices: _Value | _R, axis: int | None | _R = None, mode: Literal['fast', 'clip', 'wrap', 'nan'] | _R = 'fast', *, attrs: _Attrs | _R = ...) -> _R: """The slices at `indices` along an axis; None is for a vector."""
class _tensor_to_shape(Op):
    def __call__(self, expr: _Tensor | _R) -> _R: """The shape whose sizes are the elements of a vector."""
class _tile(Op):
    def __call__(self, data: _Tensor | _R, repeats: int | Sequence[int | _R] | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """The whole tensor repeated along its last axes, or along new ones."""
class _to_vdevice(Op):
    def __call__(self, data: _Tensor | _R, dst_vdevice: str | _R = ..., *, attrs: _Attrs | _R = ...) -> _R: """Copy a tensor to a virtual device of the module."""
class _topk(Op):
    def __call__(self, data: _Tensor | _R, k: int | _R = 1, axis: int | _R = -1, ret_type: Literal['both', 'values', 'indices'] | _R = 'both', largest: bool | _R = True, dtype: str | _R = 'int32', *, attrs: _Attrs | _R = ...) -> _R: """The `k` largest or smallest elements along an axis, in order; all of them if `k < 1`."""
class _tril(Op):
    def __call__(self, x: _Tensor | _R, k: _Value | _R = ...) -> _R: ...
class _unique(Op):
    def __call__(self, x: _Tensor | _R, sorted: _Value | _R = ..., return_index: _Value | _R = ..., return_inverse: _Value | _R = ..., return_counts: _Value | _R = ..., axis: _Value | _R | None = None) -> _R: """The distinct elements, or slices along `axis`, sorted or in order of appearance."""
class _vision_get_valid_counts(Op):
    def __call__(self, data: _Tensor | _R, score_threshold: float | _R = 0.0, id_index: int | _R = 0, score_index: int | _R = 1, *, attrs: _Attrs | _R = ...) -> _R: """How many boxes pass the threshold, the boxes with those first, and their old indices."""
class _vision_non_max_suppression(Op):
    def __call__(self, data: _Tensor | _R, valid_count: _Tensor | _R, indices: _Tensor | _R, max_output_size: int | _R = -1, iou_threshold: float | _R = 0.5, force_suppress: bool | _R = False, top_k: int | _R = -1, coord_start: int | _R = 2, score_index: int | _R = 1, id_index: int | _R = 0, return_indices: bool | _R = True, invalid_to_bottom: bool | _R = False, soft_nms_sigma: float | _R = 0.0, score_threshold: float | _R = 0.0, *, attrs: _Attrs | _R = ...) -> _R: """The boxes that no better one overlaps, or their indices and number."""
class _vision_all_class_non_max_suppression(Op):
    def __call__(self, boxes: _Tensor | _R, scores: _Tensor | _R, max_output_boxes_per_class: _Tensor | _R, iou_threshold: _Tensor | _R, score_threshold: _Tensor | _R, output_format: Literal['onnx', 'tensorflow'] | _R = 'onnx', *, attrs: _Attrs | _R = ...) -> _R: """Suppression within each class, with results as ONNX or TensorFlow has them."""
class _vision_multibox_transform_loc(Op):
    def __call__(self, cls_pred: _Tensor | _R, loc_pred: _Tensor | _R, anchor: _Tensor | _R, clip: bool | _R = False, threshold: float | _R = 0.0, variances: float | Sequence[float | _R] | _R = (1.0, 1.0, 1.0, 1.0), keep_background: bool | _R = True, apply_softmax: bool | _R = True, *, attrs: _Attrs | _R = ...) -> _R: """Boxes decoded from offsets to their anchors, and the score of each class for each box."""
class _vision_roi_align(Op):
    def __call__(self, data: _Tensor | _R, rois: _Tensor | _R, pooled_size: int | Sequence[int | _R] | _R = ..., spatial_scale: float | _R = ..., sample_ratio: int | _R = -1, aligned: bool | _R = False, layout: Literal['NCHW', 'NHWC'] | _R = 'NCHW', mode: Literal['avg', 'max'] | _R = 'avg', *, attrs: _Attrs | _R = ...) -> _R: """Each region of interest, interpolated and pooled to one size."""
class _vision_roi_pool(Op):
    def __call__(self, data: _Tensor | _R, rois: _Tensor | _R, pooled_size: int | Sequence[int | _R] | _R = ..., spatial_scale: float | _R = ..., layout: Literal['NCHW'] | _R = 'NCHW', *, attrs: _Attrs | _R = ...) -> _R: """Each region of interest, max-pooled to one size."""
class _vm_alloc_storage(Op):
    def __call__(self, shape: Expr | Sequence[Size | _R] | _R, runtime_device_index: _Value | _R, dtype: _Value | _R, storage_scope: _Value | _R = ...) -> _R: """New storage."""
class _vm_kill_object(Op):
    def __call__(self, obj: _Value | _R) -> _R: """Release an object."""
class _vm_call_tir_dyn(Op):
    def __call__(self, func: _Value | _R, args: _Value | _R) -> _R: """Call a low-level function whose last argument is a shape to unpack."""
class _where(Op):
    def __call__(self, condition: _Tensor | _R, x1: _Tensor | _R, x2: _Tensor | _R) -> _R: """`x1` where the condition holds, and `x2` elsewhere."""
class _wrap_param(Op):
    def __call__(self, data: _Tensor | _R, dtype: str | _R = 'float32', *, attrs: _Attrs | _R = ...) -> _R: """A model's parameter, converted to the dtype that the model was written for."""

abs: _abs
acos: _abs
acosh: _abs
add: _add
arange: _arange
argmax: _argmax
argmin: _argmax
argsort: _argsort
asin: _abs
asinh: _abs
assert_op: _assert_op
astype: _astype
atan: _abs
atan2: _add
atanh: _abs
bitwise_and: _add
bitwise_not: _abs
bitwise_or: _add
bitwise_xor: _add
broadcast_to: _broadcast_to
bucketize: _bucketize
class builtin:
    alloc_tensor: _builtin_alloc_tensor
    stop_lift_params: _builtin_stop_lift_params
call_builtin_with_ctx: _call_builtin_with_ctx
call_dps_packed: _call_dps_packed
call_inplace_packed: _call_inplace_packed
call_packed: _call_packed
call_pure_packed: _call_pure_packed
call_py_func: _call_py_func
call_tir: _call_tir
call_tir_inplace: _call_tir_inplace
call_tir_with_grad: _call_tir_with_grad
class ccl:
    allreduce: _ccl_allreduce
    allgather: _ccl_allgather
    broadcast_from_worker0: _ccl_broadcast_from_worker0
    scatter_from_worker0: _ccl_scatter_from_worker0
ceil: _abs
clip: _clip
collapse_sum_like: _collapse_sum_like
collapse_sum_to: _collapse_sum_to
concat: _concat
copy: _abs
cos: _abs
cosh: _abs
cumprod: _cumprod
cumsum: _cumprod
dequantize: _dequantize
class dist:
    annotate_sharding: _dist_annotate_sharding
    redistribute: _dist_redistribute
    redistribute_replica_to_shard: _dist_redistribute_replica_to_shard
    call_tir_local_view: _dist_call_tir_local_view
divide: _add
dynamic_strided_slice: _dynamic_strided_slice
einsum: _einsum
equal: _add
erf: _abs
ewise_fma: _ewise_fma
exp: _abs
expand_dims: _expand_dims
eye: _eye
eye_like: _eye_like
flatten: _flatten
flip: _flip
floor: _abs
floor_divide: _add
floor_mod: _add
full: _full
full_like: _full_like
gather_elements: _gather_elements
gather_nd: _gather_nd
class grad:
    no_grad: _grad_no_grad
    start_checkpoint: _grad_start_checkpoint
    end_checkpoint: _grad_end_checkpoint
    nll_loss_backward: _grad_nll_loss_backward
    max_pool2d_backward: _grad_max_pool2d_backward
    avg_pool2d_backward: _grad_max_pool2d_backward
    take_backward: _grad_take_backward
greater: _add
greater_equal: _add
hamming_window: _hamming_window
hint_on_device: _hint_on_device
class image:
    resize2d: _image_resize2d
    resize3d: _image_resize3d
    affine_grid: _image_affine_grid
    grid_sample: _image_grid_sample
index_put: _index_put
index_tensor: _index_tensor
class inspect:
    tensor_dtype_code: _inspect_tensor_dtype_code
    tensor_dtype_bits: _inspect_tensor_dtype_code
    tensor_dtype_lanes: _inspect_tensor_dtype_code
    tensor_ndim: _inspect_tensor_dtype_code
    tensor_byte_offset: _inspect_tensor_dtype_code
    tensor_elem_offset: _inspect_tensor_dtype_code
    tensor_shape_i: _inspect_tensor_shape_i
    tensor_stride_i: _inspect_tensor_shape_i
    _op: _inspect_tensor_shape_i
invoke_closure: _invoke_closure
invoke_pure_closure: _invoke_pure_closure
isfinite: _abs
isinf: _abs
isnan: _abs
layout_transform: _layout_transform
left_shift: _add
less: _add
less_equal: _add
log: _abs
log_add_exp: _add
logical_and: _add
logical_not: _abs
logical_or: _add
logical_xor: _add
make_closure: _make_closure
matmul: _matmul
max: _max
maximum: _add
mean: _max
median: _median
class memory:
    alloc_storage: _memory_alloc_storage
    alloc_tensor: _memory_alloc_tensor
    kill_storage: _memory_kill_storage
    kill_tensor: _memory_kill_tensor
    view: _memory_view
    ensure_zero_offset: _memory_ensure_zero_offset
    _op: _memory_alloc_tensor
meshgrid: _meshgrid
min: _max
minimum: _add
mod: _add
multinomial_from_uniform: _multinomial_from_uniform
multiply: _add
negative: _abs
nonzero: _nonzero
not_equal: _add
null_value: _null_value
one_hot: _one_hot
ones: _ones
ones_like: _ones_like
outer: _outer
permute_dims: _permute_dims
power: _add
print: _print
prod: _max
quantize: _quantize
ref: _ref
ref_read: _ref_read
ref_write: _ref_write
repeat: _repeat
reshape: _reshape
reverse_sequence: _reverse_sequence
right_shift: _add
round: _abs
rsqrt: _abs
scatter_elements: _scatter_elements
scatter_nd: _scatter_nd
shape_of: _shape_of
shape_to_tensor: _shape_to_tensor
sigmoid: _abs
sign: _abs
sin: _abs
sinh: _abs
size: _size
slice_scatter: _slice_scatter
sort: _sort
split: _split
sqrt: _abs
square: _abs
squeeze: _squeeze
stack: _stack
std: _max
strided_slice: _strided_slice
subtract: _add
sum: _max
take: _take
tan: _abs
tanh: _abs
tensor_to_shape: _tensor_to_shape
tile: _tile
to_vdevice: _to_vdevice
topk: _topk
tril: _tril
triu: _tril
trunc: _abs
unique: _unique
variance: _max
class vision:
    get_valid_counts: _vision_get_valid_counts
    non_max_suppression: _vision_non_max_suppression
    all_class_non_max_suppression: _vision_all_class_non_max_suppression
    multibox_transform_loc: _vision_multibox_transform_loc
    roi_align: _vision_roi_align
    roi_pool: _vision_roi_pool
class vm:
    alloc_tensor: _memory_alloc_tensor
    alloc_storage: _vm_alloc_storage
    kill_object: _vm_kill_object
    call_tir_dyn: _vm_call_tir_dyn
where: _where
wrap_param: _wrap_param
zeros: _ones
zeros_like: _ones_like
