"""Where TVMScript's spelling of a call differs from that of `termir.ops`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from termir import ops
from termir.formats.placeholders import admissible
from termir.ir import Expr, Op, TupleType
from termir.passes import operands
from termir.term import ParseError

from .older import CALL_TIR_WITH_VARS, modernize
from .values import Cast, Declaration, Device, Name, Value
from .vocabulary import Vocabulary, as_data, as_value

TIR_CALLS = ("call_tir", "call_tir_with_grad", "call_tir_inplace", "dist.call_tir_local_view")


COMPOSITES: dict[str, Callable[..., Expr]] = {"linear": ops.linear, "masked_fill": ops.masked_fill}
"""Functions that build several calls."""


def build_call(words: Vocabulary, op: Op, args: list[Value], named: dict[str, Value]) -> Expr:
    """The call that TVMScript writes with these arguments."""
    modernize(op, args, named)
    if op is ops.call_tir and "tir_vars" in named:
        sizes = as_value(named.pop("tir_vars"))
        plain = build_call(words, op, args, named)
        return CALL_TIR_WITH_VARS(*operands(plain), sizes, ty_args=plain.ty)
    if op.takes_types:
        _name_types(words, op, args, named)
    if op.name in _RESPELL:
        args, named = _RESPELL[op.name](words, *args, **named)
    given, named = op.arrange(tuple(args), named)
    values = [_operand(words, op, position, value) for position, value in enumerate(given)]
    attrs = {key: value if key == "ty_args" else as_data(value) for key, value in named.items()}
    call: Expr = op(*admissible(op, values), **attrs)
    return call


def _operand(words: Vocabulary, op: Op, position: int, value: Value) -> Value:
    if type(value) in (Name, Declaration, Cast):
        raise ParseError(f"{value!s} cannot be an operand of R.{op.name}")
    if type(value) in (tuple, list) and op.operand(position).sort == "ShapeType":
        return words.sizes(value)
    return value


def _name_types(words: Vocabulary, op: Op, args: list[Value], named: dict[str, Value]) -> None:
    """Types may be passed by position, last, or under one of several names."""
    if op.variadic is None and op is not ops.call_py_func and len(args) > len(op.operands):
        extra = ["ty_args" if "closure" in op.name else "out_ty", *op.attributes]
        extra = extra[::-1] if op is ops.call_tir_inplace else extra
        if len(args) > len(op.operands) + len(extra):
            raise ParseError(f"R.{op.name} is given too many arguments")
        named |= zip(extra, args[len(op.operands) :])
        del args[len(op.operands) :]
    for key in ("out_ty", "ty_args"):
        if key in named:
            named[key] = words.types(named[key])


Arguments: TypeAlias = tuple[list[Value], dict[str, Value]]


def _packed_in_tuple(words: Vocabulary, func: Value, args: Value, **named: Value) -> Arguments:
    """A single argument needs no parentheses."""
    is_tuple = type(args.ty) is TupleType if isinstance(args, Expr) else type(args) in (tuple, list)
    return [func, args if is_tuple else (args,)], named


def _call_tir(words: Vocabulary, gvar: Value, args: Value, **named: Value) -> Arguments:
    """A text that passes the function by keyword calls it `gvar` here, not `func`."""
    return _packed_in_tuple(words, gvar, args, **named)


def _call_packed(words: Vocabulary, func: Value, *args: Value, **named: Value) -> Arguments:
    if named.get("attrs_type_key") == "ir.DictAttrs":
        del named["attrs_type_key"]
    return [func, *args], named


def _call_py_func(words: Vocabulary, func: Value, *args: Value, **named: Value) -> Arguments:
    """TVM reads the arguments one by one and `out_ty`, but prints a tuple and `ty_args`."""
    return [as_data(func), args[0] if "ty_args" in named else args], named


def _assert_op(
    words: Vocabulary, condition: Value, *values: Value, format_args: Value = (), format: Value = ""
) -> Arguments:
    if len(values) == 2 and type(values[1]) is str:
        values, format = values[:1], values[-1]
    listed = next(iter(values)) if len(values) == 1 else values or format_args or ()
    listed = listed if isinstance(listed, (tuple, list)) else [listed]
    return [condition, *listed], {"format": format}


def _to_vdevice(words: Vocabulary, data: Value, dst_vdevice: str) -> Arguments:
    return [data], {"dst_vdevice": words.vdevice(dst_vdevice)}


def _hint_on_device(
    words: Vocabulary, data: Value, dst_vdevice: Device, memory_scope: str = "global"
) -> Arguments:
    where = {"device_type": dst_vdevice.kind, "index": dst_vdevice.number}
    return [data], {**where, "memory_scope": memory_scope}


_RESPELL: dict[str, Callable[..., Arguments]] = {
    **dict.fromkeys(TIR_CALLS, _call_tir),
    "call_dps_packed": _packed_in_tuple,
    "call_builtin_with_ctx": _packed_in_tuple,
    "call_packed": _call_packed,
    "call_py_func": _call_py_func,
    "assert_op": _assert_op,
    "to_vdevice": _to_vdevice,
    "hint_on_device": _hint_on_device,
}
