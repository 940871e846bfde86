"""The table of the ATen operators that we map, and what its functions share.

A reader takes the result's type as PyTorch infers it, and then every argument in its schema's
order. It gives an expression, or a list with one for each result (None for one that it lacks).
If it raises a `TermirError`, as `need` and ill-typed calls do, the node is carried instead.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import torch
from torch._ops import OpOverload

from termir import ops
from termir.ir import Expr, Size, SizeExpr, Type, const, dtypes
from termir.ops.aten.targets import resolve
from termir.ops.aten.tensors import dtype_name, torch_dtype
from termir.ops.common import Axes
from termir.ops.manipulate import reshaped
from termir.ops.operands import axes_of, need, rank, shape_in
from termir.ops.unary import as_dtype

Operand: TypeAlias = Expr | SizeExpr | float
"""A tensor, or a number that stands for one."""
Fields: TypeAlias = list[Expr | None]
Reading: TypeAlias = Callable[..., Expr | Fields]
F = TypeVar("F", bound=Reading)

READERS: dict[OpOverload, Reading] = {}


def reads(names: str) -> Callable[[F], F]:
    """Enter a reader for some overloads, as in "add.Tensor add.Scalar" or "relu"."""

    def enter(reader: F) -> F:
        for name in names.split():
            READERS[resolve(f"aten.{name}" if "." in name else f"aten.{name}.default")] = reader
        return reader

    return enter


def table(readers: dict[str, Reading]) -> None:
    for names, reader in readers.items():
        reads(names)(reader)


def tensor(x: Operand, dtype: str | None) -> Expr:
    """An operand, converted as type promotion would."""
    if isinstance(x, SizeExpr):
        x = reshaped(ops.shape_to_tensor([x]), ())
    if isinstance(x, Expr):
        return as_dtype(x, dtype)
    need(not isinstance(x, complex), "it needs a real number")
    return const(x, dtype)


def promoted(a: Operand, b: Operand) -> str:
    """The dtype in which PyTorch compares two operands."""

    def like(x: Operand) -> torch.Tensor | float:
        if isinstance(x, Expr):
            return torch.empty([1][: rank(x)], dtype=torch_dtype(x.ty.dtype), device="meta")
        return 1 if isinstance(x, SizeExpr) else x

    return dtype_name(torch.result_type(like(a), like(b)))


def wide(dtype: str | None) -> str | None:
    """The dtype in which PyTorch computes a result of this one."""
    return "float32" if dtype in ("float16", "bfloat16") else dtype


def need_floats(ty: Type) -> None:
    need(dtypes.is_float(ty.dtype), "it needs floats")


def reduced_axes(x: Expr, dim: int | Sequence[int] | None) -> Axes | None:
    """To PyTorch no axes are all axes, and a scalar has an axis 0."""
    return None if dim is None or dim == [] or not rank(x) else axes_of(x, dim)


def size(x: Expr, axis: int) -> Size:
    return shape_in(x.ty)[axes_of(x, axis)[0]]


def shaped(ty: Type, x: Expr, *_: object) -> Expr:
    """The same elements, in the shape that PyTorch infers."""
    return x if x.ty.shape == ty.shape else reshaped(x, shape_in(ty))


def filled(ty: Type, value: Operand) -> Expr:
    return ops.full(shape_in(ty), tensor(value, ty.dtype))
