"""What a program asks of its runtime: output, assertions, shapes as values, and devices."""

from __future__ import annotations

import sys

import numpy as np

from termir.ir import (
    ANY,
    UNIT,
    Effect,
    Expr,
    PrimType,
    ShapeExpr,
    ShapeType,
    TensorType,
    Type,
    TypeCheckError,
    conflicts,
    operator,
)
from termir.ir import domains as dom
from termir.ir.interpretations import Shares

from .common import Machine
from .operands import known_shape, need, unchanged


def _render(values: tuple[object, ...], format: str) -> str:
    """Only `{}` is special: `str.format` would let a program read attributes of Python objects."""
    if not format:
        return " ".join(map(str, values))
    first, *rest = format.split("{}")
    if len(rest) > len(values):
        raise ValueError(f"the format {format!r} needs {len(rest)} values, found {len(values)}")
    return first + "".join(f"{value}{text}" for value, text in zip(values, rest))


@operator("print", effect=Effect.EFFECTFUL, places=True)
def print(*values: Type, format: str = "") -> Type:
    """Write a line to standard output, with a value in place of each `{}` of the format."""
    return UNIT


@print.meaning
def _(*values: object, format: str, machine: Machine) -> tuple[()]:
    machine.record("print", format, *values)
    sys.stdout.write(_render(values, format) + "\n")
    return ()


@operator("assert_op", effect=Effect.EFFECTFUL, places=True)
def assert_op(condition: Type, *values: Type, format: str = "") -> Type:
    """Stop the program, with a message formatted as by `print`, unless the condition holds."""
    if conflicts(condition, TensorType((), "bool")) and condition is not PrimType("bool"):
        raise TypeCheckError("the condition must be a scalar of dtype bool")
    return UNIT


@assert_op.meaning
def _(condition: object, *values: object, format: str) -> tuple[()]:
    if not condition:
        raise AssertionError(_render(values, format) or "the assertion failed")
    return ()


@operator("null_value")
def null_value() -> Type:
    """No object."""
    return ANY


@operator("shape_of")
def shape_of(expr: TensorType) -> Type:
    """The shape of a tensor, as a value."""
    return ShapeType(expr.shape)


@operator("shape_to_tensor")
def shape_to_tensor(expr: ShapeType) -> Type:
    """The sizes of a shape, as a vector."""
    return TensorType((expr.ndim,), "int64")


@operator("tensor_to_shape")
def tensor_to_shape(expr: TensorType) -> Type:
    """The shape whose sizes are the elements of a vector."""
    if expr.ndim not in (None, 1):
        raise TypeCheckError("the operand must be a vector")
    return ShapeType((None,) * expr.static_shape[0] if expr.static_shape else None)


@operator("to_vdevice", places=True, generated=False)
def to_vdevice(data: TensorType, *, dst_vdevice: str) -> Type:
    """Copy a tensor to a virtual device of the module."""
    return data.replace(vdevice=dst_vdevice)


@operator("hint_on_device", generated=False)
def hint_on_device(
    data: TensorType, *, device_type: int, index: int = 0, memory_scope: str = "global"
) -> Type:
    """Ask that a tensor be placed on a device, given by its DLPack type and its index."""
    return data


null_value.meaning(lambda: None)
shape_of.meaning(lambda x: x.shape)
shape_to_tensor.meaning(lambda shape: np.array(shape, np.int64))
tensor_to_shape.meaning(lambda x: tuple(int(size) for size in x))
tensor_to_shape.def_domains(expr=dom.TensorOf(dom.each(dom.NATURAL), dom.INTEGER, dom.NATURAL))
to_vdevice.meaning(lambda x, **where: x)
hint_on_device.meaning(lambda x, **where: x)
hint_on_device.def_gradient(unchanged)


@to_vdevice.def_gradient
def _(g: Expr, y: Expr, x: Expr, *, dst_vdevice: str) -> Shares:
    home = x.ty.vdevice if isinstance(x.ty, TensorType) else None
    need(home, "it needs to know the device of its operand")
    return (to_vdevice(g, dst_vdevice=home),)


def shape_value(x: Expr) -> Expr:
    """The shape of a tensor, which needs the tensor itself only if the type says too little."""
    shape = known_shape(x)
    return shape_of(x) if shape is None else ShapeExpr(shape)
