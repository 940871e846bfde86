"""Explicit storage, as memory planning introduces it, and views of a tensor's bytes."""

from __future__ import annotations

import numpy as np

from termir.ir import (
    ANY,
    UNIT,
    DataTypeImm,
    Effect,
    ShapeExpr,
    ShapeType,
    Size,
    Static,
    TensorType,
    Type,
    TypeCheckError,
    dtypes,
    operator,
    sizes,
)
from termir.ir import domains as dom

from .common import Array

_SAME: Static = ()


@operator("memory.alloc_storage", effect=Effect.FRESH)
def alloc_storage(
    size: ShapeType, virtual_device_index: Type, storage_scope: Type, dtype: Static
) -> Type:
    """New storage of a size in bytes."""
    return ANY


@operator("memory.alloc_tensor", effect=Effect.FRESH, places=True)
def alloc_tensor(
    storage: Type, offset: Type, shape: ShapeType, dtype: Static, runtime_device_ind: Static = 0
) -> Type:
    """A tensor in a storage, at an offset in bytes."""
    return TensorType(shape.values, dtype)


@operator("memory.kill_storage", effect=Effect.EFFECTFUL)
def kill_storage(storage: Type) -> Type:
    """Release a storage."""
    return UNIT


@operator("memory.kill_tensor", effect=Effect.EFFECTFUL)
def kill_tensor(tensor: Type) -> Type:
    """Release a tensor."""
    return UNIT


def _bytes(ty: TensorType) -> Size:
    if ty.shape is None or ty.dtype is None:
        return None
    return sizes.product((*ty.shape, dtypes.to_numpy(ty.dtype).itemsize))


@operator("memory.view")
def view(
    data: TensorType,
    shape: Type = _SAME,
    dtype: Static = _SAME,
    relative_byte_offset: Static = _SAME,
) -> Type:
    """A tensor's bytes under another shape or dtype. An empty tuple leaves a part as it is."""
    if type(shape) is not ShapeType and shape not in (UNIT, ANY):
        raise TypeCheckError("shape must be a shape, or the empty tuple")
    values = data.shape if shape is UNIT else getattr(shape, "values", None)
    result = TensorType(values, data.dtype if dtype == () else dtype)
    offset = 0 if relative_byte_offset == () else relative_byte_offset
    if sizes.at_most(sizes.total((_bytes(data), 1)), sizes.total((offset, _bytes(result)))):
        raise TypeCheckError("the view reaches past the end of the tensor")
    return result


@operator("memory.ensure_zero_offset")
def ensure_zero_offset(data: TensorType) -> Type:
    """The same elements, at the start of their storage."""
    return data


def name_dtype(*, dtype: object, **others: object) -> dict[str, object]:
    """A dtype that is an operand may be given as a string."""
    return {"dtype": DataTypeImm(dtype)} if isinstance(dtype, str) else {}


@view.normalize
def _(*, shape: object, **others: object) -> dict[str, object]:
    """A shape may be given as a sequence of sizes, and a part that stays as None."""
    given = {"shape": shape, **others}
    parts: dict[str, object] = {name: () for name, value in given.items() if value is None}
    if isinstance(shape, (tuple, list)) and shape:
        parts["shape"] = ShapeExpr(tuple(shape))
    return parts | name_dtype(**others)


for _op in (alloc_storage, alloc_tensor):
    _op.normalize(name_dtype)


@alloc_tensor.meaning
def _(storage: Array, offset: int, shape: tuple[int, ...], dtype: str, device: int = 0) -> Array:
    return np.ndarray(shape, dtypes.to_numpy(dtype), storage, offset)


@view.meaning
def _(
    data: Array, shape: tuple[int, ...] = (), dtype: str = "", offset: int = 0, *, ty: Type
) -> Array:
    element = dtypes.to_numpy(dtype) if dtype else data.dtype
    shape = shape if shape or ty.shape == () else data.shape
    return np.ndarray(shape, element, np.ascontiguousarray(data), offset or 0)


view.def_domains(
    shape=lambda data: dom.Like([ShapeExpr(shape) for shape in dom.Reshapes(data.shape).cases()]),
    dtype=lambda data: dom.Like([DataTypeImm(data.dtype), ()]),
    relative_byte_offset=dom.Like((0, ())),
)
alloc_storage.meaning(lambda size, *where: np.zeros(size, np.uint8))
kill_storage.meaning(lambda storage: ())
kill_tensor.meaning(lambda tensor: ())
ensure_zero_offset.meaning(lambda data: data)
