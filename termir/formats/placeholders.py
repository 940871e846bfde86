"""The types of constants that a dump leaves out, as far as their uses prove them.

A guess would let a rule be wrong: in `add(x, c)` the constant has the dtype of `x`, but it may be
a bias as well as a matrix, so its shape stays unknown.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeGuard, TypeVar

from termir import ops
from termir.ir import (
    ANY,
    Apply,
    Attrs,
    Call,
    Expr,
    FuncType,
    Op,
    OpKind,
    Shape,
    Size,
    TensorType,
    Tuple,
    Type,
    TypeCheckError,
    conflicts,
    dtypes,
    sizes,
)
from termir.ir.expr import new_call
from termir.ops.relay import missing_constant

T = TypeVar("T")

RELAY_KEY = "relay.Constant"

_DTYPES = ("bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64")
_NORMS = {
    ops.nn.batch_norm,
    ops.nn.group_norm,
    ops.nn.instance_norm,
    ops.nn.layer_norm,
    ops.nn.rms_norm,
}
_CONVOLUTIONS = (ops.nn.conv1d, ops.nn.conv2d, ops.nn.conv3d)
_tensor = lru_cache(maxsize=1024)(TensorType)


@lru_cache(maxsize=1024)
def placeholder(key: str, index: int) -> Call:
    """Entry `index` of the table `key`, of any shape and dtype."""
    table = {} if key == RELAY_KEY else {"key": key}
    return Call(missing_constant, (), Attrs.of(table, index=index))


def is_placeholder(x: object) -> TypeGuard[Call]:
    return type(x) is Call and x.op is missing_constant


def with_type(x: Expr, ty: Type) -> Expr:
    """A placeholder gains what it lacks of this type. Any other expression is left as it is."""
    if not is_placeholder(x) or (new := _refined(x.ty, ty)) is x.ty:
        return x
    return new_call(missing_constant, (), x.attrs, (new,))


@lru_cache(maxsize=1024)
def _refined(old: Type, ty: Type) -> Type:
    if not isinstance(ty, TensorType) or conflicts(old, ty):
        return old
    numbers = ty.shape and tuple([size if isinstance(size, int) else None for size in ty.shape])
    return TensorType(numbers if old.shape is None else old.shape, old.dtype or ty.dtype)


def with_shape(x: Expr, shape: Shape, like: Expr | None = None) -> Expr:
    """For weights, which have the dtype of the data if that is a float."""
    if not is_placeholder(x):
        return x
    dtype = None if like is None else like.ty.dtype
    return with_type(x, _tensor(shape, dtype if dtypes.is_float(dtype) else None))


def admissible(op: Op, args: Sequence[T]) -> Sequence[T | Expr]:
    """The operands, with what an operator that refuses unknown types demands of placeholders."""
    if op in _NORMS and args and isinstance(args[0], Expr):
        demanded = _tensor(None, args[0].ty.dtype)
    elif op is ops.full or op is ops.full_like:
        demanded = _tensor((), None)
    else:
        return args
    return [*args[:1], *[with_type(x, demanded) if isinstance(x, Expr) else x for x in args[1:]]]


def with_typed_placeholders(value: Expr, result: Type = ANY) -> Expr:
    """A value that the text says is a `result`, with its placeholders typed by their use."""
    match value:
        case Apply(function, args):
            return value.replace(args=_passed(args, function.ty))
        case Call(_, (function, Tuple(args), *rest)) if isinstance(function.ty, FuncType):
            return value.replace(args=(function, Tuple(_passed(args, function.ty)), *rest))
        case Call(op, args) if op is not missing_constant:
            if not any(map(_lacks_type, args)):
                return value
            alike = tuple([_example(arg.ty) if type(arg.ty) is TensorType else arg for arg in args])
            typed = _typed_example(new_call(op, alike, value.attrs, value.ty_args), result)
            return value.replace(args=tuple(map(with_type, args, [x.ty for x in typed.args])))
    return with_type(value, result)


def _lacks_type(x: Expr) -> bool:
    return is_placeholder(x) and (x.ty.shape is None or x.ty.dtype is None)


@lru_cache(maxsize=1024)
def _example(ty: Type) -> Call:
    return new_call(missing_constant, (), Attrs.of(index=0), (ty,))


@lru_cache(maxsize=1024)
def _typed_example(call: Call, result: Type) -> Call:
    """Layers repeat, so this is given a call that has placeholders for all its tensors."""
    for at in [at for at, arg in enumerate(call.args) if _lacks_type(arg)]:
        dtype = call.args[at].ty.dtype or _dtype(call, at, result)
        call = _with_operand(call, at, TensorType(_shape(call, at, result), dtype))
    return call


def _passed(args: Sequence[Expr], callee: Type) -> tuple[Expr, ...]:
    params = callee.params if isinstance(callee, FuncType) else None
    return tuple(map(with_type, args, [*(params or ()), *[ANY] * len(args)]))


def _with_operand(call: Call, at: int, ty: Type) -> Call:
    return call.replace(args=(*call.args[:at], with_type(call.args[at], ty), *call.args[at + 1 :]))


def _dtype(call: Call, at: int, result: Type) -> str | None:
    """The one dtype with which the call is well typed, if there is just one."""
    near = [ty.dtype for ty in (result, *[arg.ty for arg in call.args]) if type(ty) is TensorType]
    found = []
    for dtype in dict.fromkeys(filter(None, (*near, *_DTYPES))):
        try:
            if not conflicts(_with_operand(call, at, TensorType(None, dtype)).ty, result):
                found.append(dtype)
        except TypeCheckError:
            continue
        if len(found) > 1:
            return None
    return found[0] if found and found[0] in near else None


def _shape(call: Call, at: int, result: Type) -> Shape | None:
    op, attrs = call.op, call.attrs
    x, y = (ty.shape if type(ty) is TensorType else None for ty in (call.args[0].ty, result))
    if op.kind is OpKind.ELEMENTWISE and len(call.args) == 1:
        return y
    if op is ops.permute_dims and y is not None:
        axes = [axis % len(y) for axis in attrs["axes"] or range(len(y))[::-1]]
        return tuple([y[axes.index(axis)] for axis in range(len(y))])
    if at == 0 or not x:
        return None
    if op is ops.matmul and y is not None and len(x) == len(y) == 2:
        return x[1], y[1]
    if op in _CONVOLUTIONS:
        return _kernel(call, x, y or (None,) * len(x))
    if op in (ops.nn.layer_norm, ops.nn.rms_norm):
        return tuple([x[axis] for axis in attrs["axes"]])
    if op in _NORMS:
        return (x[attrs.get("channel_axis", attrs.get("axis"))],)
    return None


def _kernel(call: Call, x: Shape, y: Shape) -> Shape | None:
    """With a stride, windows of several sizes give one result."""
    attrs = call.attrs
    if not (attrs["data_layout"] + attrs["kernel_layout"] + attrs["out_layout"]).isalpha():
        return None
    old, new = dict(zip(attrs["data_layout"], x)), dict(zip(attrs["out_layout"], y))
    known: dict[str, Size] = {
        "O": new["C"],
        "I": sizes.apply("floordiv", old["C"], attrs["groups"]),
    }
    space = "DHW"[-len(attrs["strides"]) :]
    for n, axis in enumerate(space):
        before, after = old[axis], new[axis]
        if attrs["strides"][n] == 1 and isinstance(before, int) and isinstance(after, int):
            reach = before + sum(attrs["padding"][n :: len(space)]) - after
            known[axis] = reach // attrs["dilation"][n] + 1
    return tuple(map(known.get, attrs["kernel_layout"]))
