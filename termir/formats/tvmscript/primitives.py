"""Arithmetic on sizes and other primitive values, built as TVM builds it.

An expression is kept as it is written, except that numbers are folded and units dropped.
"""

from __future__ import annotations

import ast
import operator
from typing import TypeAlias

from termir.ir import Expr, PrimType, PrimValue, SizeExpr, SizeOp, Var, dtypes, sizes
from termir.term import ParseError, brief

from .values import Value

Scalar: TypeAlias = int | float | SizeExpr

INFIX: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "floormod",
    ast.Pow: "pow",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.And: "and",
    ast.Or: "or",
}
_SYNONYMS = {
    **{name.capitalize(): name for name in ("add", "sub", "mul", "div", "min", "max", "select")},
    **{name.upper(): name for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"FloorDiv": "floordiv", "FloorMod": "floormod", "And": "and", "Or": "or", "Not": "not"},
    **{"indexdiv": "floordiv", "indexmod": "floormod", "Mod": "truncmod"},
}
_ON_NUMBERS = {
    **sizes.FUNCTIONS,
    "div": operator.truediv,
    "pow": operator.pow,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
}
_ARITY = {"not": 1, "select": 3, "if_then_else": 3}
_BOOLEAN = {"eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not"}
_RIGHT_UNITS = {"add": 0, "sub": 0, "mul": 1, "floordiv": 1}
_MAX_BITS = 1024


def is_primitive(value: Value) -> bool:
    if isinstance(value, Var):
        return type(value.ty) is PrimType
    return isinstance(value, (int, float, SizeExpr, PrimValue))


def scalar(value: Value) -> Scalar:
    """A primitive value as a Python number or a `SizeExpr`."""
    found = value.as_size() if isinstance(value, Var | PrimValue) else value
    if not is_primitive(value) or not isinstance(found, int | float | SizeExpr):
        raise ParseError(f"expected a size or a number, found {brief(value)}")
    return found


def literal(dtype: str, value: Value) -> PrimValue | Scalar:
    """`T.float32(value)` and its like."""
    if not isinstance(value, (int, float, str)):
        return compute("Cast", dtype, value)
    if dtypes.is_float(dtype):
        return PrimValue(float(value), dtype)
    return PrimValue(bool(value) if dtype == "bool" else int(value), dtype)


def compute(name: str, *args: Value) -> PrimValue | Scalar:
    """The TIR function of this name, applied: a number if the arguments are numbers."""
    name = _SYNONYMS.get(name, name)
    if name == "ceildiv":
        return compute("floordiv", compute("sub", compute("add", *args), 1), args[1])
    if name == "cast":
        return compute("Cast", args[1], args[0])
    if name in _ON_NUMBERS and len(args) != _ARITY.get(name, 2):
        raise ParseError(f"{name} takes {_ARITY.get(name, 2)} arguments, found {len(args)}")
    parts = [arg if type(arg) is str and name == "Cast" else scalar(arg) for arg in args]
    dtype = _dtype(name, args)
    if name == "div" and dtypes.is_integer(dtype):
        name = "truncdiv"
    numbers = [part for part in parts if isinstance(part, int | float)]
    if name in _ON_NUMBERS and len(numbers) == len(parts):
        if name in ("pow", "shift_left", "mul") and _grows_too_large(name, *numbers):
            raise ParseError("the number is too large")
        number: float = _ON_NUMBERS[name](*numbers)
        return number if dtype is None else PrimValue(number, dtype)
    return PrimValue(_folded(name, parts), "bool" if name in _BOOLEAN else dtype or "int64")


def _grows_too_large(name: str, a: float, b: float) -> bool:
    width = int(a).bit_length() if isinstance(a, int) else 0
    return width > _MAX_BITS or (name != "mul" and abs(b) > _MAX_BITS)


def _dtype(name: str, args: tuple[Value, ...]) -> str | None:
    """None if all arguments are Python numbers."""
    if name == "Cast":
        return str(args[0])
    typed = [arg for arg in args if isinstance(arg, SizeExpr | Expr)]
    found = ["int64" if isinstance(arg, SizeExpr) else str(arg.ty.dtype) for arg in typed]
    if found and name in _BOOLEAN:
        return "bool"
    if name in ("select", "if_then_else") and found[:1] == ["bool"]:
        found = found[1:] or ["int64"]
    return max(found, key=lambda d: (dtypes.is_float(d), d != "bool", d[-2:] == "64"), default=None)


def _folded(name: str, parts: list[Scalar | str]) -> Scalar | str:
    if name in _RIGHT_UNITS:
        a, b = parts
        if name == "mul" and 0 in parts and float not in (type(a), type(b)):
            return 0
        if b == _RIGHT_UNITS[name]:
            return a
        if a == _RIGHT_UNITS[name] and name in ("add", "mul"):
            return b
    return SizeOp(name, tuple(parts))
