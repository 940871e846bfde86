"""`update_param_type`: parameters get new types, and the rest is inferred again."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from termir import Module, Strategy, TermirError
from termir.ir import Function, Type, Var, sizes_bound_by
from termir.passes import map_functions, module_pass, propagate, require_option
from termir.term import free_vars


def with_params(function: Function, params: tuple[Var, ...]) -> Function:
    """The function over other parameters, with its body and result typed anew."""
    changed = {old: new for old, new in zip(function.params, params) if new is not old}
    body = propagate(function.body, changed)
    sizes = sizes_bound_by(param.ty for param in params if param.ty.is_open)
    result = function.replace(params=params, body=body, ret_ty=body.ty, sizes=sizes)
    names_variables = any(param.ty.is_open for param in (*function.params, *params))
    for lost in free_vars(result) if names_variables else ():
        raise TermirError(f"with the new types, nothing gives {lost.name} a value")
    return result


def update_param_type(ty_func: Mapping[str, Type] | Callable[[Var], Type | None]) -> Strategy:
    """Change parameters' types: by a table of names, or a function that gives a type or None."""
    if not callable(ty_func):
        require_option("ty_func", ty_func, Mapping, "a table of types or a function")

    def updated(param: Var) -> Var:
        ty = ty_func(param) if callable(ty_func) else ty_func.get(param.name)
        if ty is None or ty is param.ty:
            return param
        require_option(f"the new type of {param.name}", ty, Type, "a type or None")
        return param.replace(ty=ty)

    def retyped(_: str, function: Function) -> Function:
        params = tuple(map(updated, function.params))
        return function if params == function.params else with_params(function, params)

    def retype_params(module: Module) -> Module:
        return map_functions(module, retyped)

    return module_pass(retype_params)
