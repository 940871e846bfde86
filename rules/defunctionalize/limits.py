"""What `defunctionalize` needs of its input, and promises of its output."""

from __future__ import annotations

from termir import Module
from termir.ir import Apply, Call, Expr, Function, FuncType, Tuple, UnsupportedError
from termir.passes import map_functions
from termir.term import brief, postorder

from ..functional.function_values import (
    calls_value,
    has_function_type,
    has_type_variables,
    is_name,
    is_polymorphic,
    uses_cell,
)
from .families import value_types


def require_first_order_entries(module: Module) -> Module:
    """A caller from outside could neither make the new data nor call it."""
    for name, function in module.functions():
        if name == "main" or module.is_public(name):
            places = [(f"parameter {p.name}", p.ty) for p in function.params]
            for place, ty in (*places, ("result", function.ret_ty)):
                if has_function_type(ty, module):
                    raise UnsupportedError(
                        f"cannot defunctionalize the entry point @{name}: "
                        f"its {place} has the type {ty}, which holds a function"
                    )
    return module


def require_monomorphic(value: Expr) -> None:
    if is_polymorphic(value.ty) or has_type_variables(value.ty):
        raise UnsupportedError(
            f"the function value {brief(value, 60)} has the polymorphic type {value.ty}; "
            "only its instances at known types can become data"
        )


def require_monomorphic_values(module: Module) -> Module:
    """Each function that is made or called has one type, and no operator needs it as a function."""

    def check(name: str, function: Function) -> Function:
        for term in postorder(function.body):
            if isinstance(term, Function):
                require_monomorphic(term)
                if has_type_variables(term):
                    what = brief(term, 60)
                    raise UnsupportedError(f"{what} uses a type parameter of an entry point")
            elif isinstance(term, Apply) and calls_value(term):
                require_monomorphic(term.function)
            elif isinstance(term, Call) and _takes_function(term):
                raise UnsupportedError(f"{term.op.name} takes a function, which cannot be data")
        return function

    return map_functions(module, check)


def _takes_function(call: Call) -> bool:
    """A cell stores data as well as a function, and `call_tir` takes a name as it is."""
    return any(
        isinstance(a.ty, FuncType) and not is_name(a) and not uses_cell(call) for a in call.args
    )


def is_first_order(module: Module) -> bool:
    """Whether no value is a function or has a function type."""
    functions = [function for _, function in module.functions()]
    for term in postorder(*(function.body for function in functions)):
        match term:
            case Function():
                return False
            case Apply(_, values) | Tuple(values) if any(map(is_name, values)):
                return False
    return not value_types([*functions, *module.types])
