"""Calls of low-level functions, extern functions and closures.

The first operand is the function; a string there is the symbol of an extern function. A function
called in destination-passing style gets its results as further arguments, and fills them in.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import TypeVar

import numpy as np

from termir.ir import (
    ANY,
    NO_ATTRS,
    OPERATORS,
    Apply,
    Attrs,
    Call,
    Effect,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    Op,
    TensorType,
    TupleType,
    Type,
    TypeCheckError,
    Var,
    dtypes,
    is_subtype,
)
from termir.ir.contents import holds
from termir.ir.wellformed import Globals
from termir.term import Term, brief, transform

from .common import Array, Machine

T = TypeVar("T")
Types = tuple[Type, ...]


class CallingOp(Op):
    """An operator whose first operand is a function. `out_ty` is another name for `ty_args`."""

    def arrange(
        self,
        args: tuple[T, ...],
        named: dict[str, object],
        respell: Callable[..., Mapping[str, object]] | None = None,
    ) -> tuple[tuple[T, ...], dict[str, object]]:
        named = dict(named)
        if "inplace_indices" in self.attributes and type(named.get("inplace_indices")) is int:
            named["inplace_indices"] = (named["inplace_indices"],)
        if "out_ty" in named:
            out = named.pop("out_ty")
            if isinstance(out, (list, tuple)):
                out = out[0] if len(out) == 1 else TupleType(tuple(out))
            named["ty_args"] = out
        return super().arrange(args, named, respell)

    def coerce(self, position: int, value: object, others: tuple[object, ...] = ()) -> Expr:
        if position == 0 and isinstance(value, str):
            return ExternFunc(value)
        return super().coerce(position, value, others)


def calling_operator(
    name: str, effect: Effect = Effect.PURE
) -> Callable[[Callable[..., Type]], Op]:
    """As `operator`, for a `CallingOp`."""

    def register(infer: Callable[..., Type]) -> Op:
        return OPERATORS.setdefault(
            name, CallingOp(name, infer, places=True, generated=False, effect=effect)
        )

    return register


def _parts(ty: Type) -> Types:
    return ty.fields if type(ty) is TupleType else (ty,)


def _declared(ty_args: Types) -> Type:
    """What a packed function returns: anything, the one type given, or a tuple of several."""
    return ANY if not ty_args else ty_args[0] if len(ty_args) == 1 else TupleType(ty_args)


def _check_function(func: Type) -> None:
    if type(func) is not FuncType:
        raise TypeCheckError("the first operand must be a function")


def destinations(func: Type, args: Type, ty_args: Types) -> Type:
    """The type of a call in destination-passing style."""
    _check_function(func)
    if type(args) is not TupleType:
        raise TypeCheckError("the arguments must be a tuple")
    if len(ty_args) != 1:
        raise TypeCheckError("the type of the result must be given as out_ty")
    return ty_args[0]


@calling_operator("call_tir")
def call_tir(func: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """Call a low-level function in destination-passing style."""
    return destinations(func, args, ty_args)


@calling_operator("call_tir_with_grad")
def call_tir_with_grad(
    func: Type,
    args: Type,
    *,
    te_grad_name: str,
    te_grad_kwargs: Attrs | None = None,
    ty_args: Types = (),
) -> Type:
    """As `call_tir`, naming the function that gives its gradient."""
    return destinations(func, args, ty_args)


@calling_operator("call_tir_inplace")
def call_tir_inplace(
    func: Type, args: Type, *, inplace_indices: tuple[int, ...], ty_args: Types = ()
) -> Type:
    """As `call_tir`; result i is written over argument `inplace_indices[i]`, unless that is -1."""
    result = destinations(func, args, ty_args)
    _check_inplace(inplace_indices, _parts(args), result)
    return result


@calling_operator("call_dps_packed")
def call_dps_packed(func: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """Call an extern function in destination-passing style."""
    return destinations(func, args, ty_args)


@calling_operator("call_packed", effect=Effect.EFFECTFUL)
def call_packed(func: Type, *args: Type, ty_args: Types = (), **attrs: object) -> Type:
    """Call an extern function, which may have effects."""
    _check_function(func)
    return _declared(ty_args)


@calling_operator("call_pure_packed")
def call_pure_packed(func: Type, *args: Type, ty_args: Types = ()) -> Type:
    """Call an extern function that is trusted to have no effects."""
    _check_function(func)
    return _declared(ty_args)


@calling_operator("call_inplace_packed")
def call_inplace_packed(
    func: Type, *args: Type, inplace_indices: tuple[int, ...], ty_args: Types = ()
) -> Type:
    """As `call_pure_packed`, for a function that overwrites and returns some arguments."""
    _check_inplace(inplace_indices, args, _declared(ty_args))
    return _declared(ty_args)


@calling_operator("call_builtin_with_ctx", effect=Effect.EFFECTFUL)
def call_builtin_with_ctx(func: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """Call a function of the runtime. Without a type, it returns nothing."""
    return ty_args[0] if len(ty_args) == 1 else TupleType(ty_args)


@calling_operator("call_py_func")
def call_py_func(func: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """Call a Python function that is registered with the runtime."""
    return destinations(func, args, ty_args)


@calling_operator("make_closure")
def make_closure(func: Type, args: Type) -> Type:
    """A global function with its last arguments given."""
    return ANY


@calling_operator("invoke_closure", effect=Effect.EFFECTFUL)
def invoke_closure(closure: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """Call what `make_closure` made."""
    return _declared(ty_args)


@calling_operator("invoke_pure_closure")
def invoke_pure_closure(closure: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """As `invoke_closure`, for a function that is trusted to have no effects."""
    return _declared(ty_args)


def without_derivatives(function: Function) -> Function:
    """The function with `call_tir` for `call_tir_with_grad`, which TVM does not compile."""

    def plain(term: Term) -> Term:
        if type(term) is Call and term.op is call_tir_with_grad:
            return Call(call_tir, term.args, NO_ATTRS, term.ty_args)
        return term

    return transform(function, plain) if holds(function, call_tir_with_grad) else function


def _check_inplace(indices: tuple[int, ...], args: Sequence[Type], result: Type) -> None:
    if len(indices) != len(_parts(result)):
        raise TypeCheckError("inplace_indices needs one index for each result")
    reused = [index for index in indices if index != -1]
    if not reused or len(set(reused)) != len(reused):
        raise TypeCheckError("inplace_indices must name at least one argument, and none twice")
    for index, out in zip(indices, _parts(result)):
        if not -1 <= index < len(args):
            raise TypeCheckError(f"there is no argument {index} to write over")
        if index != -1 and not is_subtype(args[index], out):
            raise TypeCheckError(f"argument {index} cannot hold a result of type {brief(out)}")


def _check_signature(call: Call, module: Globals) -> None:
    """The callee must accept the arguments, followed by the results that get new tensors."""
    func, args = call.args
    outs = _parts(call.ty)
    indices = call.attrs.get("inplace_indices") or (-1,) * len(outs)
    passed = [*_parts(args.ty), *(out for index, out in zip(indices, outs) if index == -1)]
    params = (func.ty.params if type(func.ty) is FuncType else None) or ()
    for position in range(len(_parts(args.ty)), min(len(passed), len(params))):
        out = passed[position]
        if params[position].is_open and type(out) is TensorType and out.shape:
            # As in TVM, a result with symbolic sizes has only its rank and dtype checked.
            passed[position] = out.replace(shape=(None,) * len(out.shape))
    if not any(getattr(ty, "sharding", None) for ty in passed):
        Apply(func, tuple(Var("argument", ty) for ty in passed))


def _allocate(ty: Type) -> Array:
    if type(ty) is not TensorType or ty.static_shape is None or ty.dtype is None:
        raise TypeCheckError(f"cannot allocate a result of type {brief(ty)}")
    return np.zeros(ty.static_shape, dtypes.to_numpy(ty.dtype))


def _copy(value: object) -> object:
    return np.array(value) if isinstance(value, np.ndarray | np.generic) else deepcopy(value)


def _read_only(value: object) -> object:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _with_copies(args: Sequence[object], indices: tuple[int, ...]) -> list[object]:
    """Values are shared, so a function that writes over an argument gets a copy of it."""
    return [_copy(arg) if index in indices else arg for index, arg in enumerate(args)]


def _fill(
    func: object,
    args: Sequence[object],
    *,
    ty_args: Types,
    machine: Machine,
    inplace_indices: tuple[int, ...] = (),
    **attrs: object,
) -> object:
    types = _parts(ty_args[0])
    indices = inplace_indices or (-1,) * len(types)
    args = _with_copies(list(map(_read_only, args)) if type(func) is GlobalVar else args, indices)
    results = [_allocate(ty) if index == -1 else args[index] for index, ty in zip(indices, types)]
    machine.call(func, *args, *(out for index, out in zip(indices, results) if index == -1))
    return tuple(results) if type(ty_args[0]) is TupleType else results[0]


def _call(
    func: object, *args: object, machine: Machine, inplace_indices: tuple[int, ...] = ()
) -> object:
    return machine.call(func, *_with_copies(args, inplace_indices))


for _op in (call_tir, call_tir_with_grad, call_tir_inplace):
    _op.def_check(_check_signature)
for _op in (call_tir, call_tir_with_grad, call_tir_inplace, call_dps_packed):
    _op.meaning(_fill)
for _op in (call_pure_packed, call_inplace_packed):
    _op.meaning(_call)
for _op in (call_builtin_with_ctx, call_py_func, invoke_closure, invoke_pure_closure):
    _op.meaning(lambda func, args, *, machine: machine.call(func, *args))
for _op in (invoke_closure, invoke_pure_closure):
    _op.invokes = True  # the evaluator makes the call itself, so it may be recursive


@call_packed.meaning
def _(func: object, *args: object, machine: Machine, **attrs: object) -> object:
    machine.record("call", getattr(func, "symbol", func), *args)
    return machine.call(func, *args)


@make_closure.meaning
def _(func: object, captured: tuple[object, ...], *, machine: Machine) -> object:
    return machine.partial(func, captured)
