"""The fields of a tensor's DLPack descriptor, as primitive values."""

from __future__ import annotations

import math
from collections.abc import Callable

from termir.ir import Op, PrimType, TensorType, Type, dtypes, operator
from termir.ir import domains as dom

from .common import Array


def _field(name: str, dtype: str, read: Callable[[Array], int]) -> Op:
    def infer(tensor: TensorType) -> Type:
        """A field of the tensor's descriptor."""
        return PrimType(dtype)

    op = operator(f"inspect.tensor_{name}")(infer)
    op.meaning(read)
    return op


def _along(tensor: TensorType, axis: Type) -> Type:
    """The size or the stride, in elements, of one axis of the tensor."""
    return PrimType("int64")


tensor_dtype_code = _field("dtype_code", "uint8", lambda x: dtypes.dlpack(x.dtype.name)[0])
tensor_dtype_bits = _field("dtype_bits", "uint8", lambda x: dtypes.dlpack(x.dtype.name)[1])
tensor_dtype_lanes = _field("dtype_lanes", "uint16", lambda x: 1)
tensor_ndim = _field("ndim", "int32", lambda x: x.ndim)
tensor_byte_offset = _field("byte_offset", "uint64", lambda x: 0)
tensor_elem_offset = _field("elem_offset", "uint64", lambda x: 0)
tensor_shape_i = operator("inspect.tensor_shape_i")(_along)
tensor_stride_i = operator("inspect.tensor_stride_i")(_along)

tensor_shape_i.meaning(lambda x, axis: x.shape[axis])
tensor_stride_i.meaning(lambda x, axis: math.prod(x.shape[axis:][1:]))
for _op in (tensor_shape_i, tensor_stride_i):
    _op.def_domains(tensor=dom.ranked(1), axis=lambda tensor: dom.axis(tensor.ndim))
