"""The Python function that each kind of instruction runs. Each takes the machine first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from termir.ir import Call, SizeVar, TupleType, Type, TypeVar
from termir.rewrite import parameters_of
from termir.term import Term, free_vars

from .conform import concrete, read_sizes, require
from .values import EvalError

Kernel = Callable[..., Any]

_parameters = lru_cache(maxsize=1024)(parameters_of)


def runtime_vars(term: Term) -> tuple[Any, ...]:
    """The free variables that have a value at run time."""
    if not getattr(term, "is_open", True):
        return ()
    return tuple([var for var in free_vars(term) if type(var) is not TypeVar])


def _arrays(value: Any) -> Any:
    """NumPy gives a scalar where we mean a tensor of rank 0."""
    if type(value) is tuple:
        return tuple(map(_arrays, value))
    return np.asarray(value) if isinstance(value, np.generic) else value


def operator_kernel(call: Call) -> tuple[Kernel, tuple[Any, ...]]:
    """The kernel of a call, and the variables whose values it takes after the operands."""
    op, attrs, count = call.op, dict(call.attrs.mapping), len(call.args)
    meaning = op.compute
    wants = {} if meaning is None or isinstance(meaning, np.ufunc) else _parameters(meaning)
    if "ty" in wants:
        attrs["ty"] = call.ty
    types = TupleType(call.ty_args) if "ty_args" in wants else None
    variables = () if types is None else runtime_vars(types)

    def kernel(machine: Any, *values: Any) -> Any:
        if meaning is None:
            raise EvalError(f"the operator {op.name} has no meaning to run")
        extra = {"machine": machine} if "machine" in wants else {}
        if types is not None:
            extra["ty_args"] = concrete(types, variables, values[count:]).fields
        try:
            result = meaning(*values[:count], **attrs, **extra)
        except EvalError:
            raise
        except Exception as error:
            raise EvalError(f"{op.name}: {error}") from error
        return result if type(result) is np.ndarray else _arrays(result)

    return kernel, variables


def size_kernel(term: Any, field: str) -> tuple[Kernel, tuple[Any, ...]]:
    """The kernel that computes the sizes in a field of a literal, and the variables it takes."""
    variables = runtime_vars(term)

    def kernel(_: Any, *values: Any) -> Any:
        known = concrete(term, variables, values)
        if known.children():
            raise EvalError(f"the size {known} cannot be computed")
        return getattr(known, field)

    return kernel, variables


def check_kernel(
    types: Sequence[Type], names: Sequence[str], sizes: Sequence[SizeVar], known: Sequence[Any]
) -> Kernel:
    """Takes a value for each type and then those of `known`; checks them and gives `sizes`."""
    whole, count = TupleType(tuple(types)), len(types)

    def kernel(_: Any, *values: Any) -> Any:
        found = read_sizes(sizes, whole, values[:count]) if sizes else []
        fields = whole.fields
        if whole.is_open:
            fields = concrete(whole, (*sizes, *known), (*found, *values[count:])).fields
        for ty, value, name in zip(fields, values, names):
            require(ty, value, name)
        return found

    return kernel
