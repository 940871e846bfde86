"""The Python functions that instructions run: operators, sizes, and the checks of types."""

from __future__ import annotations

import typing
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from termir.ir import (
    Call,
    Op,
    PrimValue,
    ShapeExpr,
    SizeVar,
    TensorType,
    TupleType,
    Type,
    TypeCheckError,
    TypeVar,
    UnsupportedError,
    Var,
    dtypes,
    static_value,
)
from termir.ir.patterns import does_arithmetic
from termir.rewrite import parameters_of
from termir.term import Term, Variable, free_vars, substitute

from .conform import exact_layout, read_sizes, require
from .values import Array, EvalError, Kernel, Value

T = typing.TypeVar("T", bound=Term)

_SCALARS: dict[Type, type] = {
    TensorType((), scalar.__name__): scalar
    for scalar in (np.int32, np.int64, np.float32, np.float64)
}
_parameters = lru_cache(maxsize=1024)(parameters_of)


def runtime_vars(term: Term) -> tuple[Variable, ...]:
    """The free variables that have a value at run time."""
    if isinstance(term, Type) and not term.is_open:
        return ()
    return tuple([var for var in free_vars(term) if not isinstance(var, TypeVar)])


def _concrete(term: T, variables: Sequence[Variable], values: Sequence[Value]) -> T:
    """A type or a literal with these sizes, primitive variables and shape variables filled in."""
    known: dict[Variable, object] = {}
    for var, value in zip(variables, values):
        if isinstance(var, SizeVar):
            known[var] = value
        elif isinstance(value, tuple):
            known[var] = ShapeExpr(tuple(np.asarray(value).tolist()))
        else:
            known[var] = PrimValue(value)
    return substitute(term, known)


def _as_arrays(value: Value | np.generic) -> Value:
    """NumPy gives a scalar where we mean a tensor of rank 0."""
    if isinstance(value, np.generic):
        return np.asarray(value)
    return tuple(map(_as_arrays, value)) if type(value) is tuple else value


def operator_kernel(call: Call) -> tuple[Kernel, tuple[Variable, ...] | None]:
    """The kernel of a call, and None if it takes just the operands.

    Otherwise it takes the machine before them, and the values of these variables after them.
    """
    op, attrs, meaning = call.op, dict(call.attrs.mapping), call.op.compute
    wants = {} if meaning is None or isinstance(meaning, np.ufunc) else _parameters(meaning)
    if "ty" in wants:
        attrs["ty"] = call.ty
    if meaning is not None and attrs:
        meaning = partial(meaning, **attrs)

    def kernel(*operands: Value, **context: object) -> Value:
        if meaning is None:
            message = f"the operator {op.name} has no meaning to run"
            raise EvalError(message) from UnsupportedError(message)
        try:
            result = meaning(*operands, **context) if context else meaning(*operands)
        except EvalError:
            raise
        except Exception as error:
            raise EvalError(f"{op.name}: {error}") from error
        return result if type(result) is np.ndarray else _as_arrays(result)

    if "machine" not in wants and "ty_args" not in wants:
        checked = _result_checked if op.expands_exactly else _type_checked
        return _for_scalars(call, checked(call, kernel)), None
    types, count = TupleType(call.ty_args if "ty_args" in wants else ()), len(call.args)
    sizes = runtime_vars(types)

    def in_context(machine: object, *values: Value) -> Value:
        known = _concrete(types, sizes, values[count:])
        context = {"machine": machine, "ty_args": known.fields}
        return kernel(*values[:count], **{name: context[name] for name in context.keys() & wants})

    return in_context, sizes


def _result_checked(call: Call, kernel: Kernel) -> Kernel:
    """An expansion may broadcast sizes that the operator takes to be equal."""
    operands = TupleType(tuple([arg.ty for arg in call.args]))
    if all(exact_layout(ty) for ty in operands.fields):
        return kernel
    sizes = [var for var in runtime_vars(call.ty) if isinstance(var, SizeVar)]

    @lru_cache(maxsize=16)
    def stated(*values: int | None) -> Type:
        return substitute(call.ty, {s: n for s, n in zip(sizes, values) if n is not None})

    def checked(*values: Value) -> Value:
        result = kernel(*values)
        try:
            require(stated(*read_sizes(sizes, operands, values)), result)
        except EvalError as error:
            raise EvalError(f"{call.op.name}: {error.message}") from None
        return result

    return checked


def _type_checked(call: Call, kernel: Kernel) -> Kernel:
    """A rank or a dtype that the types leave open is checked when it is known. NumPy would take
    many an operand that the operator refuses."""
    open_places = [place for place, arg in enumerate(call.args) if _is_open(arg.ty)]
    if not open_places or call.op.any_attributes:
        return kernel

    @lru_cache(maxsize=16)
    def check(*types: Type) -> None:
        known = {place: Var("_", ty) for place, ty in zip(open_places, types)}
        try:
            call.replace(args=tuple([known.get(*pair) for pair in enumerate(call.args)]))
        except TypeCheckError as error:
            raise EvalError(error.message) from error
        for place, ty in zip(open_places, types):
            if isinstance(ty, TensorType) and ty.dtype != call.args[place].ty.dtype:
                _require_ordinary(call.op, ty.dtype)

    def checked(*operands: Value) -> Value:
        check(*[_type_of(operands[place], call.args[place].ty) for place in open_places])
        return kernel(*operands)

    return checked


def _require_ordinary(op: Op, dtype: str | None) -> None:
    """Rules take an open dtype for an ordinary one."""
    if dtype in dtypes.UNUSUAL and does_arithmetic(op):
        raise EvalError(f"{op.name} computes in {dtype} only if its operand's type states that")


@lru_cache(maxsize=1024)
def _is_open(ty: Type) -> bool:
    if isinstance(ty, TupleType):
        return any(map(_is_open, ty.fields))
    return isinstance(ty, TensorType) and None in (ty.ndim, ty.dtype)


def _type_of(value: Value, stated: Type) -> Type:
    if isinstance(stated, TupleType) and isinstance(value, tuple):
        return TupleType(tuple(map(_type_of, value, stated.fields)))
    if isinstance(stated, TensorType) and isinstance(value, np.ndarray):
        return stated.replace(shape=value.shape, dtype=dtypes.from_numpy(value.dtype))
    return stated


def _for_scalars(call: Call, general: Kernel) -> Kernel:
    """Counters and conditions are tensors of rank 0, on which NumPy's functions are slow."""
    quick = call.op.on_scalars
    if quick is None or call.args[0].ty is not call.args[1].ty:
        return general
    if (scalar := _SCALARS.get(call.args[0].ty)) is None:
        return general

    def kernel(a: Array, b: Array) -> Value:
        x, y = a[()], b[()]
        return np.asarray(quick(x, y)) if type(x) is scalar is type(y) else general(a, b)

    return kernel


def size_kernel(term: ShapeExpr | PrimValue) -> Kernel:
    """Computes a literal from the values of its `runtime_vars`."""
    variables = runtime_vars(term)

    def kernel(*values: Value) -> Value:
        known = _concrete(term, variables, values)
        if known.children():
            raise EvalError(f"the size {known} cannot be computed")
        value: Value = static_value(known)
        return value

    return kernel


def check_kernel(
    typed: Sequence[Var], role: str, sizes: Sequence[SizeVar]
) -> tuple[Kernel, list[Variable]]:
    """Checks a value for each variable, and gives `sizes`.

    After those values, it takes the values of the other variables in the types, which are listed.
    """
    types, count = TupleType(tuple([var.ty for var in typed])), len(typed)
    known = [var for var in runtime_vars(types) if var not in sizes]

    def in_general(*values: Value) -> Value:
        found = read_sizes(sizes, types, values[:count]) if sizes else ()
        stated = types
        if types.is_open:
            stated = _concrete(types, (*sizes, *known), (*found, *values[count:]))
        for ty, value, var in zip(stated.fields, values, typed):
            try:
                require(ty, value)
            except EvalError as error:
                raise EvalError(f"{role} {var.name}: {error.message}") from None
        return found

    layouts = list(map(exact_layout, types.fields))

    def of_static_tensors(*values: Value) -> Value:
        for value, layout in zip(values, layouts):
            if type(value) is not np.ndarray or (value.shape, value.dtype) != layout:
                return in_general(*values)
        return ()

    return in_general if sizes or None in layouts else of_static_tensors, known
