"""The operators of Relay that no combination of Relax's expresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from termir.ir import (
    UNIT,
    DataType,
    Effect,
    Expr,
    OpKind,
    Size,
    TensorType,
    Type,
    TypeCheckError,
    UnsupportedError,
    const,
    dtypes,
    operator,
    sizes,
)

from .common import Array
from .onnx import sized
from .operands import need
from .unary import as_dtype

STORAGE = DataType("Storage")


@operator("relay.missing_constant", generated=False)
def missing_constant(*, index: int, ty_args: tuple[Type, ...] = (), **table: str) -> Type:
    """The placeholder for a constant that a dump leaves out. It has no value.

    It is `meta[relay.Constant][index]`, or with an attribute `key`, `metadata[key][index]`.
    """
    return ty_args[0] if ty_args else TensorType()


@missing_constant.def_onnx
@missing_constant.meaning
def _(*operands: object, index: int, key: str = "", **attrs: object) -> NoReturn:
    """Refuses to run, and to be written to ONNX."""
    name = f'metadata["{key}"][{index}]' if key else f"meta[relay.Constant][{index}]"
    call = "script(show_meta=True)" if key else "astext(show_meta_data=True)"
    raise UnsupportedError(
        f"{name} has no value, as the text was read without a meta table: print it with {call}"
    )


missing_constant.def_foldable(lambda call: False)


@operator("on_device", generated=False)
def on_device(
    body: Type,
    *,
    virtual_device: object = None,
    constrain_result: bool = False,
    constrain_body: bool = True,
) -> Type:
    """The operand, with a note of where it is to be computed."""
    return body


@operator("device_copy", generated=False)
def device_copy(
    body: Type, *, src_virtual_device: object = None, dst_virtual_device: object = None
) -> Type:
    """The operand, moved between devices."""
    return body


on_device.meaning(lambda body, **_: body)
device_copy.meaning(lambda body, **_: body)


@operator("relay.alloc_storage", effect=Effect.FRESH, generated=False)
def alloc_storage(
    size: TensorType, *layout: TensorType, dtype: str = "uint8", virtual_device: object = None
) -> Type:
    """New storage of `size` bytes."""
    return STORAGE


alloc_storage.meaning(lambda size, *_, **__: np.zeros(int(size), np.uint8))


@operator("relay.alloc_tensor", effect=Effect.FRESH, generated=False)
def alloc_tensor(
    storage: Type,
    offset: TensorType,
    shape: TensorType,
    *,
    dtype: str = "float32",
    static_shape: tuple[int, ...] | None = None,
) -> Type:
    """A new tensor in a storage. Its elements are zero."""
    if storage is not STORAGE:
        raise TypeCheckError("the first operand must be a Storage")
    return TensorType(static_shape, dtype)


@alloc_tensor.meaning
def _(storage: Array, offset: Array, shape: Array, *, dtype: str, static_shape: object) -> Array:
    return np.zeros(tuple(np.ravel(shape)), dtypes.to_numpy(dtype))


@operator("memory.kill", effect=Effect.EFFECTFUL, generated=False)
def kill(value: Type) -> Type:
    """Declare that a value is no longer needed."""
    return UNIT


kill.meaning(lambda value: ())


@operator("relay.shape_of", generated=False)
def shape_of(x: TensorType, *, dtype: str = "int32") -> Type:
    """The shape of `x` as a tensor."""
    return TensorType((x.ndim,), dtype)


shape_of.meaning(lambda x, *, dtype: np.array(x.shape, dtypes.to_numpy(dtype)))
shape_of.def_expansion(lambda x, *, dtype: as_dtype(sized.shape(x), dtype))


def _reshaped(shape: Sequence[Size], spec: tuple[int, ...]) -> list[Size]:
    """Relay's codes: 0 copies a size, -2 all the rest, -3 merges two and -4 splits one."""
    old, codes = list(shape), list(spec)
    new: list[Size] = []
    while codes:
        code = codes.pop(0)
        if code == -2:
            new, old = new + old, []
        elif code == -3:
            new.append(sizes.product([old.pop(0), old.pop(0)]))
        elif code == -4:
            whole, parts = old.pop(0), [codes.pop(0), codes.pop(0)]
            new += [
                sizes.apply("floordiv", whole, -parts[0] * parts[1]) if part == -1 else part
                for part in parts
            ]
        elif code < -4:
            raise TypeCheckError(f"{code} is neither a size nor a code")
        else:
            new.append(code or old[0])
            old = old[1:]
    if -1 in new:
        known = sizes.product(size for size in new if size != -1)
        new[new.index(-1)] = sizes.apply("floordiv", sizes.product(shape), known)
    if -1 in new or sizes.differ(sizes.product(new), sizes.product(shape)):
        raise TypeCheckError("the new shape does not hold the same number of elements")
    return new


@operator("relay.reshape", kind=OpKind.INJECTIVE, generated=False)
def reshape(x: TensorType, *, newshape: tuple[int, ...]) -> Type:
    """Relay's reshape, for an operand whose sizes are not known well enough for Relax's."""
    if x.shape is not None:
        return TensorType(tuple(_reshaped(x.shape, newshape)), x.dtype)
    plain = min(newshape, default=0) >= -1
    return TensorType(tuple(n if n > 0 else None for n in newshape) if plain else None, x.dtype)


reshape.meaning(lambda x, *, newshape: x.reshape(_reshaped(x.shape, newshape)))


@reshape.def_expansion
def _(x: Expr, *, newshape: tuple[int, ...]) -> Expr:
    need(min(newshape, default=0) >= -1, "it needs the sizes of its operand")
    return sized.reshape(x, const(newshape, "int64"))
