# Generated from the operators' records by `python -m tests.support.stubs`.
# mypy: disable-error-code="overload-overlap, override"
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal, overload
from termir.ir import Attrs, Call, Expr, Op, Size, Type
from termir.rewrite import Pattern
from typing import TypeAlias
from numpy.typing import ArrayLike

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
    @overload
    def __call__(self, x: _Tensor) -> Call: ...
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _add(Op):
    @overload
    def __call__(self, x1: _Tensor, x2: _Tensor) -> Call: ...
    @overload
    def __call__(self, x1: _Tensor | Pattern, x2: _Tensor | Pattern) -> Pattern: ...
class _arange(Op):
    @overload
    def __call__(self, start: _Value, end: _Value | None = None, step: _Value = ..., dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """`start + i * step`, short of `end`. The dtype defaults to int64, or float32 for floats."""
    @overload
    def __call__(self, start: _Value | Pattern, end: _Value | Pattern | None = None, step: _Value | Pattern = ..., dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _argmax(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int | None = None, keepdims: bool = False, *, attrs: _Attrs = ...) -> Call: ...
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | None | Pattern = None, keepdims: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _argsort(Op):
    @overload
    def __call__(self, data: _Tensor, axis: int = -1, descending: bool = False, dtype: str = 'int32', *, attrs: _Attrs = ...) -> Call: """The positions from which `sort` takes its elements."""
    @overload
    def __call__(self, data: _Tensor | Pattern, axis: int | Pattern = -1, descending: bool | Pattern = False, dtype: str | Pattern = 'int32', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _assert_op(Op):
    @overload
    def __call__(self, condition: _Value, *values: _Value, format: str = '', attrs: _Attrs = ...) -> Call: """Stop the program, with a message formatted as by `print`, unless the condition holds."""
    @overload
    def __call__(self, condition: _Value | Pattern, *values: _Value | Pattern, format: str | Pattern = '', attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _astype(Op):
    @overload
    def __call__(self, x: _Tensor, dtype: str = ..., *, attrs: _Attrs = ...) -> Call: """Each element converted; a float becomes an integer by truncation."""
    @overload
    def __call__(self, x: _Tensor | Pattern, dtype: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _broadcast_to(Op):
    @overload
    def __call__(self, x: _Tensor, shape: Expr | Sequence[Size]) -> Call: """The tensor repeated along new leading axes and axes of size 1."""
    @overload
    def __call__(self, x: _Tensor | Pattern, shape: Expr | Sequence[Size | Pattern] | Pattern) -> Pattern: ...
class _bucketize(Op):
    @overload
    def __call__(self, input_tensor: _Tensor, boundaries: _Tensor, out_int32: bool = False, right: bool = False, *, attrs: _Attrs = ...) -> Call: """For each element, how many of the sorted boundaries are less, or with `right` no greater."""
    @overload
    def __call__(self, input_tensor: _Tensor | Pattern, boundaries: _Tensor | Pattern, out_int32: bool | Pattern = False, right: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _builtin_alloc_tensor(Op):
    @overload
    def __call__(self, shape: Expr | Sequence[Size], dtype: _Value, runtime_device_index: _Value, storage_scope: _Value = ...) -> Call: """A new tensor. The evaluator fills it with zeros; TVM leaves it as it finds it."""
    @overload
    def __call__(self, shape: Expr | Sequence[Size | Pattern] | Pattern, dtype: _Value | Pattern, runtime_device_index: _Value | Pattern, storage_scope: _Value | Pattern = ...) -> Pattern: ...
class _builtin_stop_lift_params(Op):
    @overload
    def __call__(self, x: _Tensor) -> Call: """The tensor itself; what is computed from it is not lifted out of the function."""
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _call_builtin_with_ctx(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a function of the runtime. Without a type, it returns nothing."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_dps_packed(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call an extern function in destination-passing style."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_inplace_packed(Op):
    @overload
    def __call__(self, func: _Value, *args: _Value, inplace_indices: int | Sequence[int] = ..., attrs: _Attrs = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_pure_packed`, for a function that overwrites and returns some arguments."""
    @overload
    def __call__(self, func: _Value | Pattern, *args: _Value | Pattern, inplace_indices: int | Sequence[int | Pattern] | Pattern = ..., attrs: _Attrs | Pattern = ..., ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_packed(Op):
    @overload
    def __call__(self, func: _Value, *args: _Value, attrs: _Attrs = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ..., **more: object) -> Call: """Call an extern function, which may have effects."""
    @overload
    def __call__(self, func: _Value | Pattern, *args: _Value | Pattern, attrs: _Attrs | Pattern = ..., ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ..., **more: object) -> Pattern: ...
class _call_pure_packed(Op):
    @overload
    def __call__(self, func: _Value, *args: _Value, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call an extern function that is trusted to have no effects."""
    @overload
    def __call__(self, func: _Value | Pattern, *args: _Value | Pattern, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_py_func(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a Python function that is registered with the runtime."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_tir(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call a low-level function in destination-passing style."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_tir_inplace(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, inplace_indices: int | Sequence[int] = ..., *, attrs: _Attrs = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`; result i is written over argument `inplace_indices[i]`, unless that is -1."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, inplace_indices: int | Sequence[int | Pattern] | Pattern = ..., *, attrs: _Attrs | Pattern = ..., ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _call_tir_with_grad(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, te_grad_name: str = ..., te_grad_kwargs: object = None, *, attrs: _Attrs = ..., ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`, naming the function that gives its gradient."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, te_grad_name: str | Pattern = ..., te_grad_kwargs: object | Pattern = None, *, attrs: _Attrs | Pattern = ..., ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _ccl_allreduce(Op):
    @overload
    def __call__(self, x: _Tensor, op_type: Literal['sum', 'prod', 'min', 'max', 'avg'] = 'sum', in_group: bool = True, *, attrs: _Attrs = ...) -> Call: """Combine every worker's tensor, elementwise."""
    @overload
    def __call__(self, x: _Tensor | Pattern, op_type: Literal['sum', 'prod', 'min', 'max', 'avg'] | Pattern = 'sum', in_group: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ccl_allgather(Op):
    @overload
    def __call__(self, x: _Tensor, num_workers: int = ..., in_group: bool = True, *, attrs: _Attrs = ...) -> Call: """Concatenate every worker's tensor along the first axis."""
    @overload
    def __call__(self, x: _Tensor | Pattern, num_workers: int | Pattern = ..., in_group: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ccl_broadcast_from_worker0(Op):
    @overload
    def __call__(self, x: _Tensor) -> Call: """The first worker's tensor."""
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _ccl_scatter_from_worker0(Op):
    @overload
    def __call__(self, x: _Tensor, num_workers: int = ..., axis: int = 0, *, attrs: _Attrs = ...) -> Call: """This worker's part of the first worker's tensor."""
    @overload
    def __call__(self, x: _Tensor | Pattern, num_workers: int | Pattern = ..., axis: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _clip(Op):
    @overload
    def __call__(self, x: _Tensor, min: _Value, max: _Value) -> Call: """Each element limited to a range. Where the bounds cross, `min` wins, as in TVM."""
    @overload
    def __call__(self, x: _Tensor | Pattern, min: _Value | Pattern, max: _Value | Pattern) -> Pattern: ...
class _collapse_sum_like(Op):
    @overload
    def __call__(self, data: _Tensor, collapse_target: _Tensor) -> Call: """`collapse_sum_to` the shape of another tensor."""
    @overload
    def __call__(self, data: _Tensor | Pattern, collapse_target: _Tensor | Pattern) -> Pattern: ...
class _collapse_sum_to(Op):
    @overload
    def __call__(self, data: _Tensor, shape: Expr | Sequence[Size]) -> Call: """The sum over the axes along which `shape` would be broadcast to that of `data`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, shape: Expr | Sequence[Size | Pattern] | Pattern) -> Pattern: ...
class _concat(Op):
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor], axis: int | None = 0, *, attrs: _Attrs = ...) -> Call: """The tensors joined along an axis that they have. None is for vectors."""
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor | Pattern] | Pattern, axis: int | None | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _cumprod(Op):
    @overload
    def __call__(self, data: _Tensor, axis: int | None = None, dtype: str | None = None, exclusive: bool = False, *, attrs: _Attrs = ...) -> Call: ...
    @overload
    def __call__(self, data: _Tensor | Pattern, axis: int | None | Pattern = None, dtype: str | None | Pattern = None, exclusive: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _dequantize(Op):
    @overload
    def __call__(self, data: _Tensor, scale: _Tensor, zero_point: _Tensor, axis: int = -1, out_dtype: str = 'float32', *, attrs: _Attrs = ...) -> Call: """`(data - zero_point) * scale`. Both are scalars, or vectors along `axis`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, scale: _Tensor | Pattern, zero_point: _Tensor | Pattern, axis: int | Pattern = -1, out_dtype: str | Pattern = 'float32', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _dist_annotate_sharding(Op):
    @overload
    def __call__(self, input: _Tensor, device_mesh: str = ..., placement: str = ..., *, attrs: _Attrs = ...) -> Call: """Ask that a tensor be distributed in this way."""
    @overload
    def __call__(self, input: _Tensor | Pattern, device_mesh: str | Pattern = ..., placement: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _dist_redistribute(Op):
    @overload
    def __call__(self, input: _Tensor, device_mesh: str = ..., placement: str = ..., *, attrs: _Attrs = ...) -> Call: """The same elements, distributed in another way."""
    @overload
    def __call__(self, input: _Tensor | Pattern, device_mesh: str | Pattern = ..., placement: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _dist_redistribute_replica_to_shard(Op):
    @overload
    def __call__(self, input: _Tensor, num_workers: int = ..., axis: int = ..., *, attrs: _Attrs = ...) -> Call: """This worker's part of a tensor that every worker has."""
    @overload
    def __call__(self, input: _Tensor | Pattern, num_workers: int | Pattern = ..., axis: int | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _dist_call_tir_local_view(Op):
    @overload
    def __call__(self, func: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `call_tir`, for a function that sees one worker's part of each tensor."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _dynamic_strided_slice(Op):
    @overload
    def __call__(self, x: _Tensor, begin: _Tensor, end: _Tensor, strides: _Tensor) -> Call: """A slice of every axis, whose bounds are vectors computed at run time."""
    @overload
    def __call__(self, x: _Tensor | Pattern, begin: _Tensor | Pattern, end: _Tensor | Pattern, strides: _Tensor | Pattern) -> Pattern: ...
class _einsum(Op):
    @overload
    def __call__(self, operands: Expr | Sequence[_Tensor], subscripts: str = ..., *, attrs: _Attrs = ...) -> Call: """A sum of products in Einstein's notation, as NumPy reads it."""
    @overload
    def __call__(self, operands: Expr | Sequence[_Tensor | Pattern] | Pattern, subscripts: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ewise_fma(Op):
    @overload
    def __call__(self, x1: _Tensor, x2: _Tensor, x3: _Tensor) -> Call: """`x1 * x2 + x3`, rounded twice, of tensors of one shape."""
    @overload
    def __call__(self, x1: _Tensor | Pattern, x2: _Tensor | Pattern, x3: _Tensor | Pattern) -> Pattern: ...
class _expand_dims(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int | Sequence[int] = ..., *, attrs: _Attrs = ...) -> Call: """The tensor with new axes of size 1, at these positions of the result."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | Sequence[int | Pattern] | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _eye(Op):
    @overload
    def __call__(self, n: _Value, m: _Value | None = None, k: _Value = ..., dtype: str = 'float32', *, attrs: _Attrs = ...) -> Call: """The `n` by `m` matrix with ones on diagonal `k`; `m` defaults to `n`."""
    @overload
    def __call__(self, n: _Value | Pattern, m: _Value | Pattern | None = None, k: _Value | Pattern = ..., dtype: str | Pattern = 'float32', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _eye_like(Op):
    @overload
    def __call__(self, x: _Tensor, k: _Value = ..., dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """`eye` in the shape of a matrix."""
    @overload
    def __call__(self, x: _Tensor | Pattern, k: _Value | Pattern = ..., dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _flatten(Op):
    @overload
    def __call__(self, x: _Tensor) -> Call: """The elements as a vector, in row-major order."""
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _flip(Op):
    @overload
    def __call__(self, data: _Tensor, axis: int = ..., *, attrs: _Attrs = ...) -> Call: """The tensor reversed along an axis."""
    @overload
    def __call__(self, data: _Tensor | Pattern, axis: int | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _full(Op):
    @overload
    def __call__(self, shape: Expr | Sequence[Size], fill_value: _Tensor, dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """A scalar at every position. The dtype defaults to the scalar's."""
    @overload
    def __call__(self, shape: Expr | Sequence[Size | Pattern] | Pattern, fill_value: _Tensor | Pattern, dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _full_like(Op):
    @overload
    def __call__(self, x: _Tensor, fill_value: _Tensor, dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """A scalar at every position of `x`. The dtype defaults to that of `x`."""
    @overload
    def __call__(self, x: _Tensor | Pattern, fill_value: _Tensor | Pattern, dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _gather_elements(Op):
    @overload
    def __call__(self, data: _Tensor, indices: _Tensor, axis: int = 0, *, attrs: _Attrs = ...) -> Call: """`result[i, j] = data[indices[i, j], j]`, for axis 0."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: _Tensor | Pattern, axis: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _gather_nd(Op):
    @overload
    def __call__(self, data: _Tensor, indices: _Tensor, batch_dims: int = 0, *, attrs: _Attrs = ...) -> Call: """The slices at the coordinates in the last axis of `indices`, within each batch."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: _Tensor | Pattern, batch_dims: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _grad_no_grad(Op):
    @overload
    def __call__(self, input: _Value) -> Call: """The operand, through which no gradient flows."""
    @overload
    def __call__(self, input: _Value | Pattern) -> Pattern: ...
class _grad_start_checkpoint(Op):
    @overload
    def __call__(self, input: _Value) -> Call: """The operand, where recomputation starts."""
    @overload
    def __call__(self, input: _Value | Pattern) -> Pattern: ...
class _grad_end_checkpoint(Op):
    @overload
    def __call__(self, input: _Value) -> Call: """The operand, where recomputation ends."""
    @overload
    def __call__(self, input: _Value | Pattern) -> Pattern: ...
class _grad_nll_loss_backward(Op):
    @overload
    def __call__(self, output_grad: _Tensor, predictions: _Tensor, targets: _Tensor, weights: _Tensor | None = None, *, reduction: Literal['mean', 'sum', 'none'] = 'mean', ignore_index: int = -100, attrs: _Attrs = ...) -> Call: """The gradient of `nn.nll_loss` with respect to the predictions."""
    @overload
    def __call__(self, output_grad: _Tensor | Pattern, predictions: _Tensor | Pattern, targets: _Tensor | Pattern, weights: _Tensor | Pattern | None = None, *, reduction: Literal['mean', 'sum', 'none'] | Pattern = 'mean', ignore_index: int | Pattern = -100, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _grad_max_pool2d_backward(Op):
    @overload
    def __call__(self, output_grad: _Tensor, data: _Tensor, pool_size: int | Sequence[int] = (1, 1), strides: int | Sequence[int] = (1, 1), padding: int | Sequence[int] = (0, 0, 0, 0), dilation: int | Sequence[int] = (1, 1), ceil_mode: bool = False, count_include_pad: bool = False, layout: str = 'NCHW', out_layout: str | None = None, *, attrs: _Attrs = ...) -> Call: """The gradient of the pool that has these attributes, with respect to its data."""
    @overload
    def __call__(self, output_grad: _Tensor | Pattern, data: _Tensor | Pattern, pool_size: int | Sequence[int | Pattern] | Pattern = (1, 1), strides: int | Sequence[int | Pattern] | Pattern = (1, 1), padding: int | Sequence[int | Pattern] | Pattern = (0, 0, 0, 0), dilation: int | Sequence[int | Pattern] | Pattern = (1, 1), ceil_mode: bool | Pattern = False, count_include_pad: bool | Pattern = False, layout: str | Pattern = 'NCHW', out_layout: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _grad_take_backward(Op):
    @overload
    def __call__(self, output_grad: _Tensor, x: _Tensor, indices: _Tensor, axis: int | None = None, *, attrs: _Attrs = ...) -> Call: """The gradient of `take` with respect to `x`."""
    @overload
    def __call__(self, output_grad: _Tensor | Pattern, x: _Tensor | Pattern, indices: _Tensor | Pattern, axis: int | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _hamming_window(Op):
    @overload
    def __call__(self, window_size: _Value, periodic: _Value, alpha: _Value, beta: _Value, *, dtype: str = ..., attrs: _Attrs = ...) -> Call: """`alpha - beta * cos(2 pi i / (n - 1))`; a periodic window is cut from one a step longer."""
    @overload
    def __call__(self, window_size: _Value | Pattern, periodic: _Value | Pattern, alpha: _Value | Pattern, beta: _Value | Pattern, *, dtype: str | Pattern = ..., attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _hint_on_device(Op):
    @overload
    def __call__(self, data: _Tensor, device_type: int = ..., index: int = 0, memory_scope: str = 'global', *, attrs: _Attrs = ...) -> Call: """Ask that a tensor be placed on a device, given by its DLPack type and its index."""
    @overload
    def __call__(self, data: _Tensor | Pattern, device_type: int | Pattern = ..., index: int | Pattern = 0, memory_scope: str | Pattern = 'global', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _image_resize2d(Op):
    @overload
    def __call__(self, data: _Tensor, size: _Value, roi: float | Sequence[float] = (0.0, 0.0, 0.0, 0.0), layout: str = 'NCHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] = 'round', cubic_alpha: float = -0.75, cubic_exclude: int = 0, extrapolation_value: float = 0.0, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The data sampled at `size` places along its spatial axes."""
    @overload
    def __call__(self, data: _Tensor | Pattern, size: _Value | Pattern, roi: float | Sequence[float | Pattern] | Pattern = (0.0, 0.0, 0.0, 0.0), layout: str | Pattern = 'NCHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] | Pattern = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] | Pattern = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] | Pattern = 'round', cubic_alpha: float | Pattern = -0.75, cubic_exclude: int | Pattern = 0, extrapolation_value: float | Pattern = 0.0, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _image_resize3d(Op):
    @overload
    def __call__(self, data: _Tensor, size: _Value, roi: float | Sequence[float] = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), layout: str = 'NCDHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] = '', cubic_alpha: float = -0.75, cubic_exclude: int = 0, extrapolation_value: float = 0.0, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """The data sampled at `size` places along its spatial axes."""
    @overload
    def __call__(self, data: _Tensor | Pattern, size: _Value | Pattern, roi: float | Sequence[float | Pattern] | Pattern = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0), layout: str | Pattern = 'NCDHW', method: Literal['linear', 'nearest_neighbor', 'cubic'] | Pattern = 'linear', coordinate_transformation_mode: Literal['half_pixel', 'pytorch_half_pixel', 'tf_half_pixel_for_nn', 'asymmetric', 'align_corners', 'tf_crop_and_resize'] | Pattern = 'half_pixel', rounding_method: Literal['round', 'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil', ''] | Pattern = '', cubic_alpha: float | Pattern = -0.75, cubic_exclude: int | Pattern = 0, extrapolation_value: float | Pattern = 0.0, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _image_affine_grid(Op):
    @overload
    def __call__(self, data: _Tensor, size: _Value, align_corners: bool = True, *, attrs: _Attrs = ...) -> Call: """Each matrix of a batch applied to a grid over [-1, 1]: `(batch, coordinate, *size)`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, size: _Value | Pattern, align_corners: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _image_grid_sample(Op):
    @overload
    def __call__(self, data: _Tensor, grid: _Tensor, method: Literal['bilinear', 'nearest', 'bicubic'] = 'bilinear', layout: str = 'NCHW', padding_mode: Literal['zeros', 'border', 'reflection'] = 'zeros', align_corners: bool = False, *, attrs: _Attrs = ...) -> Call: """The data read at the places of a grid that is laid out as `affine_grid` gives it."""
    @overload
    def __call__(self, data: _Tensor | Pattern, grid: _Tensor | Pattern, method: Literal['bilinear', 'nearest', 'bicubic'] | Pattern = 'bilinear', layout: str | Pattern = 'NCHW', padding_mode: Literal['zeros', 'border', 'reflection'] | Pattern = 'zeros', align_corners: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _index_put(Op):
    @overload
    def __call__(self, data: _Tensor, indices: Expr | Sequence[_Tensor], values: _Tensor, accumulate: bool = False, *, attrs: _Attrs = ...) -> Call: """Write to the elements that `index_tensor` would read, or add to them."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: Expr | Sequence[_Tensor | Pattern] | Pattern, values: _Tensor | Pattern, accumulate: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _index_tensor(Op):
    @overload
    def __call__(self, data: _Tensor, indices: Expr | Sequence[_Tensor]) -> Call: """NumPy's `data[i, j, ...]`, for integer tensors that broadcast together."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: Expr | Sequence[_Tensor | Pattern] | Pattern) -> Pattern: ...
class _inspect_tensor_dtype_code(Op):
    @overload
    def __call__(self, tensor: _Tensor) -> Call: """A field of the tensor's descriptor."""
    @overload
    def __call__(self, tensor: _Tensor | Pattern) -> Pattern: ...
class _inspect_tensor_shape_i(Op):
    @overload
    def __call__(self, tensor: _Tensor, axis: _Value) -> Call: """The size or the stride, in elements, of one axis of the tensor."""
    @overload
    def __call__(self, tensor: _Tensor | Pattern, axis: _Value | Pattern) -> Pattern: ...
class _invoke_closure(Op):
    @overload
    def __call__(self, closure: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """Call what `make_closure` made."""
    @overload
    def __call__(self, closure: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _invoke_pure_closure(Op):
    @overload
    def __call__(self, closure: _Value, args: _Value, *, ty_args: Type | Sequence[Type] = ..., out_ty: Type | Sequence[Type] = ...) -> Call: """As `invoke_closure`, for a function that is trusted to have no effects."""
    @overload
    def __call__(self, closure: _Value | Pattern, args: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ..., out_ty: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _layout_transform(Op):
    @overload
    def __call__(self, x: _Tensor, index_map: object = ..., pad_value: object | None = None, *, attrs: _Attrs = ...) -> Call: """`result[index_map(i)] = x[i]`, with `pad_value`, or else 0, where nothing lands."""
    @overload
    def __call__(self, x: _Tensor | Pattern, index_map: object | Pattern = ..., pad_value: object | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _make_closure(Op):
    @overload
    def __call__(self, func: _Value, args: _Value) -> Call: """A global function with its last arguments given."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern) -> Pattern: ...
class _matmul(Op):
    @overload
    def __call__(self, x1: _Tensor, x2: _Tensor, out_dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: """NumPy's matrix product. With `out_dtype`, the operands are converted to it first."""
    @overload
    def __call__(self, x1: _Tensor | Pattern, x2: _Tensor | Pattern, out_dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _max(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: _Attrs = ...) -> Call: """Reduces these axes, or all. With `keepdims` they stay, at size 1."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | Sequence[int | Pattern] | None | Pattern = None, keepdims: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _median(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False, *, attrs: _Attrs = ...) -> Call: """The lower median. Along a single axis it comes in a tuple with its position."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | Sequence[int | Pattern] | None | Pattern = None, keepdims: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _memory_alloc_storage(Op):
    @overload
    def __call__(self, size: Expr | Sequence[Size], virtual_device_index: _Value, storage_scope: _Value, dtype: _Value) -> Call: """New storage of a size in bytes."""
    @overload
    def __call__(self, size: Expr | Sequence[Size | Pattern] | Pattern, virtual_device_index: _Value | Pattern, storage_scope: _Value | Pattern, dtype: _Value | Pattern) -> Pattern: ...
class _memory_alloc_tensor(Op):
    @overload
    def __call__(self, storage: _Value, offset: _Value, shape: Expr | Sequence[Size], dtype: _Value, runtime_device_ind: _Value = ...) -> Call: """A tensor in a storage, at an offset in bytes."""
    @overload
    def __call__(self, storage: _Value | Pattern, offset: _Value | Pattern, shape: Expr | Sequence[Size | Pattern] | Pattern, dtype: _Value | Pattern, runtime_device_ind: _Value | Pattern = ...) -> Pattern: ...
class _memory_kill_storage(Op):
    @overload
    def __call__(self, storage: _Value) -> Call: """Release a storage."""
    @overload
    def __call__(self, storage: _Value | Pattern) -> Pattern: ...
class _memory_kill_tensor(Op):
    @overload
    def __call__(self, tensor: _Value) -> Call: """Release a tensor."""
    @overload
    def __call__(self, tensor: _Value | Pattern) -> Pattern: ...
class _memory_view(Op):
    @overload
    def __call__(self, data: _Tensor, shape: _Value = ..., dtype: _Value = ..., relative_byte_offset: _Value = ...) -> Call: """A tensor's bytes under another shape or dtype. An empty tuple leaves a part as it is."""
    @overload
    def __call__(self, data: _Tensor | Pattern, shape: _Value | Pattern = ..., dtype: _Value | Pattern = ..., relative_byte_offset: _Value | Pattern = ...) -> Pattern: ...
class _memory_ensure_zero_offset(Op):
    @overload
    def __call__(self, data: _Tensor) -> Call: """The same elements, at the start of their storage."""
    @overload
    def __call__(self, data: _Tensor | Pattern) -> Pattern: ...
class _meshgrid(Op):
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor], indexing: Literal['ij', 'xy', None] = 'ij', *, attrs: _Attrs = ...) -> Call: """Each vector broadcast over the grid of all. With "xy" the first two axes are swapped."""
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor | Pattern] | Pattern, indexing: Literal['ij', 'xy', None] | Pattern = 'ij', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _multinomial_from_uniform(Op):
    @overload
    def __call__(self, prob: _Tensor, uniform_sample: _Tensor, sample_indices: _Tensor, dtype: str = 'int64', *, attrs: _Attrs = ...) -> Call: """For each sample in [0, 1), the class that it falls in, in the row of `prob` that it names."""
    @overload
    def __call__(self, prob: _Tensor | Pattern, uniform_sample: _Tensor | Pattern, sample_indices: _Tensor | Pattern, dtype: str | Pattern = 'int64', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _nonzero(Op):
    @overload
    def __call__(self, x: _Tensor) -> Call: """The coordinates of the elements that are not zero, one row for each axis."""
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _null_value(Op):
    def __call__(self) -> Call: """No object."""
class _one_hot(Op):
    @overload
    def __call__(self, indices: _Tensor, on_value: _Value, off_value: _Value, depth: int = ..., axis: int = -1, *, attrs: _Attrs = ...) -> Call: """Along a new axis of size `depth`, `on_value` at each index and `off_value` elsewhere."""
    @overload
    def __call__(self, indices: _Tensor | Pattern, on_value: _Value | Pattern, off_value: _Value | Pattern, depth: int | Pattern = ..., axis: int | Pattern = -1, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ones(Op):
    @overload
    def __call__(self, shape: Expr | Sequence[Size], dtype: str = ..., *, attrs: _Attrs = ...) -> Call: ...
    @overload
    def __call__(self, shape: Expr | Sequence[Size | Pattern] | Pattern, dtype: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ones_like(Op):
    @overload
    def __call__(self, x: _Tensor, dtype: str | None = None, *, attrs: _Attrs = ...) -> Call: ...
    @overload
    def __call__(self, x: _Tensor | Pattern, dtype: str | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _outer(Op):
    @overload
    def __call__(self, x1: _Tensor, x2: _Tensor) -> Call: """The product of each element of one vector with each of another."""
    @overload
    def __call__(self, x1: _Tensor | Pattern, x2: _Tensor | Pattern) -> Pattern: ...
class _permute_dims(Op):
    @overload
    def __call__(self, x: _Tensor, axes: int | Sequence[int] | None = None, *, attrs: _Attrs = ...) -> Call: """Axis `i` of the result is axis `axes[i]` of `x`. None reverses the axes."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axes: int | Sequence[int | Pattern] | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _print(Op):
    @overload
    def __call__(self, *values: _Value, format: str = '', attrs: _Attrs = ...) -> Call: """Write a line to standard output, with a value in place of each `{}` of the format."""
    @overload
    def __call__(self, *values: _Value | Pattern, format: str | Pattern = '', attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _quantize(Op):
    @overload
    def __call__(self, data: _Tensor, scale: _Tensor, zero_point: _Tensor, axis: int = -1, out_dtype: str = 'int8', *, attrs: _Attrs = ...) -> Call: """`round(data / scale) + zero_point`, saturated. Both are scalars, or vectors along `axis`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, scale: _Tensor | Pattern, zero_point: _Tensor | Pattern, axis: int | Pattern = -1, out_dtype: str | Pattern = 'int8', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _ref(Op):
    @overload
    def __call__(self, value: _Value, *, ty_args: Type | Sequence[Type] = ...) -> Call: """A new cell. Give its content's type in `ty_args`, so that no rewrite narrows it."""
    @overload
    def __call__(self, value: _Value | Pattern, *, ty_args: Type | Sequence[Type | Pattern] | Pattern = ...) -> Pattern: ...
class _ref_read(Op):
    @overload
    def __call__(self, cell: _Value) -> Call: """What the cell holds now."""
    @overload
    def __call__(self, cell: _Value | Pattern) -> Pattern: ...
class _ref_write(Op):
    @overload
    def __call__(self, cell: _Value, value: _Value) -> Call: """Store a value in the cell."""
    @overload
    def __call__(self, cell: _Value | Pattern, value: _Value | Pattern) -> Pattern: ...
class _repeat(Op):
    @overload
    def __call__(self, data: _Tensor, repeats: int = ..., axis: int | None = None, *, attrs: _Attrs = ...) -> Call: """Each element `repeats` times in a row, along an axis or in the flattened tensor."""
    @overload
    def __call__(self, data: _Tensor | Pattern, repeats: int | Pattern = ..., axis: int | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _reshape(Op):
    @overload
    def __call__(self, x: _Tensor, shape: Expr | Sequence[Size]) -> Call: """The same elements in another shape. In a Python sequence, 0 stands for the size that `x` has there and -1 for what is left over."""
    @overload
    def __call__(self, x: _Tensor | Pattern, shape: Expr | Sequence[Size | Pattern] | Pattern) -> Pattern: ...
class _reverse_sequence(Op):
    @overload
    def __call__(self, data: _Tensor, seq_lengths: _Tensor, seq_axis: int = 1, batch_axis: int = 0, *, attrs: _Attrs = ...) -> Call: """The tensor with the first `seq_lengths[b]` steps of each sequence `b` reversed."""
    @overload
    def __call__(self, data: _Tensor | Pattern, seq_lengths: _Tensor | Pattern, seq_axis: int | Pattern = 1, batch_axis: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _scatter_elements(Op):
    @overload
    def __call__(self, data: _Tensor, indices: _Tensor, updates: _Tensor, axis: int = 0, reduction: str = 'update', *, attrs: _Attrs = ...) -> Call: """`result[indices[i, j], j] = updates[i, j]`, for axis 0, or combined by `reduction`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: _Tensor | Pattern, updates: _Tensor | Pattern, axis: int | Pattern = 0, reduction: str | Pattern = 'update', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _scatter_nd(Op):
    @overload
    def __call__(self, data: _Tensor, indices: _Tensor, updates: _Tensor, reduction: str = 'update', *, attrs: _Attrs = ...) -> Call: """Write to the slices that `gather_nd` would read, or combine with them by `reduction`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, indices: _Tensor | Pattern, updates: _Tensor | Pattern, reduction: str | Pattern = 'update', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _shape_of(Op):
    @overload
    def __call__(self, expr: _Tensor) -> Call: """The shape of a tensor, as a value."""
    @overload
    def __call__(self, expr: _Tensor | Pattern) -> Pattern: ...
class _shape_to_tensor(Op):
    @overload
    def __call__(self, expr: Expr | Sequence[Size]) -> Call: """The sizes of a shape, as a vector."""
    @overload
    def __call__(self, expr: Expr | Sequence[Size | Pattern] | Pattern) -> Pattern: ...
class _size(Op):
    @overload
    def __call__(self, x: _Tensor) -> Call: """The number of elements, as an int64 scalar."""
    @overload
    def __call__(self, x: _Tensor | Pattern) -> Pattern: ...
class _slice_scatter(Op):
    @overload
    def __call__(self, input_tensor: _Tensor, src: _Tensor, start: _Value, end: _Value, step: _Value, *, axis: int = 0, attrs: _Attrs = ...) -> Call: """Write `src` to the slice `start:end:step` of an axis."""
    @overload
    def __call__(self, input_tensor: _Tensor | Pattern, src: _Tensor | Pattern, start: _Value | Pattern, end: _Value | Pattern, step: _Value | Pattern, *, axis: int | Pattern = 0, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _sort(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int = -1, descending: bool = False, *, attrs: _Attrs = ...) -> Call: """The elements in order along an axis. NaN counts as the largest."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | Pattern = -1, descending: bool | Pattern = False, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _split(Op):
    @overload
    def __call__(self, x: _Tensor, indices_or_sections: int | Sequence[int] = ..., axis: int = 0, *, attrs: _Attrs = ...) -> Call: """The pieces between indices, or so many sections, of which the last may be shorter."""
    @overload
    def __call__(self, x: _Tensor | Pattern, indices_or_sections: int | Sequence[int | Pattern] | Pattern = ..., axis: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _squeeze(Op):
    @overload
    def __call__(self, x: _Tensor, axis: int | Sequence[int] | None = None, *, attrs: _Attrs = ...) -> Call: """The tensor without those of these axes that have size 1, as a symbolic size must."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axis: int | Sequence[int | Pattern] | None | Pattern = None, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _stack(Op):
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor], axis: int = 0, *, attrs: _Attrs = ...) -> Call: """The tensors joined along a new axis."""
    @overload
    def __call__(self, tensors: Expr | Sequence[_Tensor | Pattern] | Pattern, axis: int | Pattern = 0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _strided_slice(Op):
    @overload
    def __call__(self, x: _Tensor, axes: _Value, begin: _Value, end: _Value, strides: _Value | None = None, *, assume_inbound: bool = False, attrs: _Attrs = ...) -> Call: """Python's `begin:end:stride` along each of `axes`."""
    @overload
    def __call__(self, x: _Tensor | Pattern, axes: _Value | Pattern, begin: _Value | Pattern, end: _Value | Pattern, strides: _Value | Pattern | None = None, *, assume_inbound: bool | Pattern = False, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _take(Op):
    @overload
    def __call__(self, x: _Tensor, indices: _Value, axis: int | None = None, mode: Literal['fast', 'clip', 'wrap', 'nan'] = 'fast', *, attrs: _Attrs = ...) -> Call: """The slices at `indices` along an axis; None is for a vector."""
    @overload
    def __call__(self, x: _Tensor | Pattern, indices: _Value | Pattern, axis: int | None | Pattern = None, mode: Literal['fast', 'clip', 'wrap', 'nan'] | Pattern = 'fast', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _tensor_to_shape(Op):
    @overload
    def __call__(self, expr: _Tensor) -> Call: """The shape whose sizes are the elements of a vector."""
    @overload
    def __call__(self, expr: _Tensor | Pattern) -> Pattern: ...
class _tile(Op):
    @overload
    def __call__(self, data: _Tensor, repeats: int | Sequence[int] = ..., *, attrs: _Attrs = ...) -> Call: """The whole tensor repeated along its last axes, or along new ones."""
    @overload
    def __call__(self, data: _Tensor | Pattern, repeats: int | Sequence[int | Pattern] | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _to_vdevice(Op):
    @overload
    def __call__(self, data: _Tensor, dst_vdevice: str = ..., *, attrs: _Attrs = ...) -> Call: """Copy a tensor to a virtual device of the module."""
    @overload
    def __call__(self, data: _Tensor | Pattern, dst_vdevice: str | Pattern = ..., *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _topk(Op):
    @overload
    def __call__(self, data: _Tensor, k: int = 1, axis: int = -1, ret_type: Literal['both', 'values', 'indices'] = 'both', largest: bool = True, dtype: str = 'int32', *, attrs: _Attrs = ...) -> Call: """The `k` largest or smallest elements along an axis, in order; all of them if `k < 1`."""
    @overload
    def __call__(self, data: _Tensor | Pattern, k: int | Pattern = 1, axis: int | Pattern = -1, ret_type: Literal['both', 'values', 'indices'] | Pattern = 'both', largest: bool | Pattern = True, dtype: str | Pattern = 'int32', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _tril(Op):
    @overload
    def __call__(self, x: _Tensor, k: _Value = ...) -> Call: ...
    @overload
    def __call__(self, x: _Tensor | Pattern, k: _Value | Pattern = ...) -> Pattern: ...
class _unique(Op):
    @overload
    def __call__(self, x: _Tensor, sorted: _Value = ..., return_index: _Value = ..., return_inverse: _Value = ..., return_counts: _Value = ..., axis: _Value | None = None) -> Call: """The distinct elements, or slices along `axis`, sorted or in order of appearance."""
    @overload
    def __call__(self, x: _Tensor | Pattern, sorted: _Value | Pattern = ..., return_index: _Value | Pattern = ..., return_inverse: _Value | Pattern = ..., return_counts: _Value | Pattern = ..., axis: _Value | Pattern | None = None) -> Pattern: ...
class _vision_get_valid_counts(Op):
    @overload
    def __call__(self, data: _Tensor, score_threshold: float = 0.0, id_index: int = 0, score_index: int = 1, *, attrs: _Attrs = ...) -> Call: """How many boxes pass the threshold, the boxes with those first, and their old indices."""
    @overload
    def __call__(self, data: _Tensor | Pattern, score_threshold: float | Pattern = 0.0, id_index: int | Pattern = 0, score_index: int | Pattern = 1, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vision_non_max_suppression(Op):
    @overload
    def __call__(self, data: _Tensor, valid_count: _Tensor, indices: _Tensor, max_output_size: int = -1, iou_threshold: float = 0.5, force_suppress: bool = False, top_k: int = -1, coord_start: int = 2, score_index: int = 1, id_index: int = 0, return_indices: bool = True, invalid_to_bottom: bool = False, soft_nms_sigma: float = 0.0, score_threshold: float = 0.0, *, attrs: _Attrs = ...) -> Call: """The boxes that no better one overlaps, or their indices and number."""
    @overload
    def __call__(self, data: _Tensor | Pattern, valid_count: _Tensor | Pattern, indices: _Tensor | Pattern, max_output_size: int | Pattern = -1, iou_threshold: float | Pattern = 0.5, force_suppress: bool | Pattern = False, top_k: int | Pattern = -1, coord_start: int | Pattern = 2, score_index: int | Pattern = 1, id_index: int | Pattern = 0, return_indices: bool | Pattern = True, invalid_to_bottom: bool | Pattern = False, soft_nms_sigma: float | Pattern = 0.0, score_threshold: float | Pattern = 0.0, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vision_all_class_non_max_suppression(Op):
    @overload
    def __call__(self, boxes: _Tensor, scores: _Tensor, max_output_boxes_per_class: _Tensor, iou_threshold: _Tensor, score_threshold: _Tensor, *, output_format: Literal['onnx', 'tensorflow'] = 'onnx', attrs: _Attrs = ...) -> Call: """Suppression within each class, with results as ONNX or TensorFlow has them."""
    @overload
    def __call__(self, boxes: _Tensor | Pattern, scores: _Tensor | Pattern, max_output_boxes_per_class: _Tensor | Pattern, iou_threshold: _Tensor | Pattern, score_threshold: _Tensor | Pattern, *, output_format: Literal['onnx', 'tensorflow'] | Pattern = 'onnx', attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vision_multibox_transform_loc(Op):
    @overload
    def __call__(self, cls_pred: _Tensor, loc_pred: _Tensor, anchor: _Tensor, clip: bool = False, threshold: float = 0.0, variances: float | Sequence[float] = (1.0, 1.0, 1.0, 1.0), keep_background: bool = True, apply_softmax: bool = True, *, attrs: _Attrs = ...) -> Call: """Boxes decoded from offsets to their anchors, and the score of each class for each box."""
    @overload
    def __call__(self, cls_pred: _Tensor | Pattern, loc_pred: _Tensor | Pattern, anchor: _Tensor | Pattern, clip: bool | Pattern = False, threshold: float | Pattern = 0.0, variances: float | Sequence[float | Pattern] | Pattern = (1.0, 1.0, 1.0, 1.0), keep_background: bool | Pattern = True, apply_softmax: bool | Pattern = True, *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vision_roi_align(Op):
    @overload
    def __call__(self, data: _Tensor, rois: _Tensor, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., sample_ratio: int = -1, aligned: bool = False, layout: Literal['NCHW', 'NHWC'] = 'NCHW', mode: Literal['avg', 'max'] = 'avg', *, attrs: _Attrs = ...) -> Call: """Each region of interest, interpolated and pooled to one size."""
    @overload
    def __call__(self, data: _Tensor | Pattern, rois: _Tensor | Pattern, pooled_size: int | Sequence[int | Pattern] | Pattern = ..., spatial_scale: float | Pattern = ..., sample_ratio: int | Pattern = -1, aligned: bool | Pattern = False, layout: Literal['NCHW', 'NHWC'] | Pattern = 'NCHW', mode: Literal['avg', 'max'] | Pattern = 'avg', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vision_roi_pool(Op):
    @overload
    def __call__(self, data: _Tensor, rois: _Tensor, pooled_size: int | Sequence[int] = ..., spatial_scale: float = ..., layout: Literal['NCHW'] = 'NCHW', *, attrs: _Attrs = ...) -> Call: """Each region of interest, max-pooled to one size."""
    @overload
    def __call__(self, data: _Tensor | Pattern, rois: _Tensor | Pattern, pooled_size: int | Sequence[int | Pattern] | Pattern = ..., spatial_scale: float | Pattern = ..., layout: Literal['NCHW'] | Pattern = 'NCHW', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...
class _vm_alloc_storage(Op):
    @overload
    def __call__(self, shape: Expr | Sequence[Size], runtime_device_index: _Value, dtype: _Value, storage_scope: _Value = ...) -> Call: """New storage."""
    @overload
    def __call__(self, shape: Expr | Sequence[Size | Pattern] | Pattern, runtime_device_index: _Value | Pattern, dtype: _Value | Pattern, storage_scope: _Value | Pattern = ...) -> Pattern: ...
class _vm_kill_object(Op):
    @overload
    def __call__(self, obj: _Value) -> Call: """Release an object."""
    @overload
    def __call__(self, obj: _Value | Pattern) -> Pattern: ...
class _vm_call_tir_dyn(Op):
    @overload
    def __call__(self, func: _Value, args: _Value) -> Call: """Call a low-level function whose last argument is a shape to unpack."""
    @overload
    def __call__(self, func: _Value | Pattern, args: _Value | Pattern) -> Pattern: ...
class _where(Op):
    @overload
    def __call__(self, condition: _Tensor, x1: _Tensor, x2: _Tensor) -> Call: """`x1` where the condition holds, and `x2` elsewhere."""
    @overload
    def __call__(self, condition: _Tensor | Pattern, x1: _Tensor | Pattern, x2: _Tensor | Pattern) -> Pattern: ...
class _wrap_param(Op):
    @overload
    def __call__(self, data: _Tensor, dtype: str = 'float32', *, attrs: _Attrs = ...) -> Call: """A model's parameter, converted to the dtype that the model was written for."""
    @overload
    def __call__(self, data: _Tensor | Pattern, dtype: str | Pattern = 'float32', *, attrs: _Attrs | Pattern = ...) -> Pattern: ...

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
