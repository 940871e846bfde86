"""What TVM lowers a program to for its virtual machine. Most have types and no meaning."""

from __future__ import annotations

from termir.ir import ANY, UNIT, Effect, ShapeType, Static, Type, operator

from .calls import calling_operator
from .memory import alloc_tensor as planned_tensor
from .memory import name_dtype

alloc_tensor = operator("vm.alloc_tensor", effect=Effect.FRESH, places=True)(planned_tensor.infer)


@operator("vm.alloc_storage", effect=Effect.FRESH)
def alloc_storage(
    shape: ShapeType, runtime_device_index: Type, dtype: Static, storage_scope: Static = "global"
) -> Type:
    """New storage."""
    return ANY


@operator("vm.kill_object", effect=Effect.EFFECTFUL)
def kill_object(obj: Type) -> Type:
    """Release an object."""
    return UNIT


@calling_operator("vm.call_tir_dyn", effect=Effect.EFFECTFUL)
def call_tir_dyn(func: Type, args: Type) -> Type:
    """Call a low-level function whose last argument is a shape to unpack."""
    return UNIT


kill_object.meaning(lambda obj: ())
alloc_tensor.normalize(name_dtype)
alloc_storage.normalize(name_dtype)
