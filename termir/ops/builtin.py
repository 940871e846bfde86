"""Allocation, and a mark for the passes that lift parameters."""

from __future__ import annotations

import numpy as np

from termir.ir import Effect, ShapeType, Static, TensorType, Type, dtypes, operator

from .memory import name_dtype
from .operands import unchanged


@operator("builtin.alloc_tensor", effect=Effect.FRESH)
def alloc_tensor(
    shape: ShapeType, dtype: Static, runtime_device_index: Type, storage_scope: Static = "global"
) -> Type:
    """A new tensor. The evaluator fills it with zeros; TVM leaves it as it finds it."""
    return TensorType(shape.values, dtype)


@operator("builtin.stop_lift_params")
def stop_lift_params(x: TensorType) -> Type:
    """The tensor itself; what is computed from it is not lifted out of the function."""
    return x


alloc_tensor.normalize(name_dtype)
alloc_tensor.meaning(lambda shape, dtype, *where: np.zeros(shape, dtypes.to_numpy(dtype)))
stop_lift_params.meaning(lambda x: x)
stop_lift_params.def_gradient(unchanged)
