"""`update_param_type`: parameters get new types, and the rest is inferred again."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from termir import RuleSet, TermirError, bottom_up, rule, wildcards
from termir.ir import Function, Type, Var, sizes_bound_by
from termir.passes import Define, propagate, require_option
from termir.term import free_vars

name, f = wildcards("name f")


def with_params(function: Function, params: tuple[Var, ...]) -> Function:
    """The function over other parameters, with its body and result typed anew."""
    body = propagate(function.body, dict(zip(function.params, params)))
    sizes = sizes_bound_by(param.ty for param in params)
    result = function.replace(params=params, body=body, ret_ty=body.ty, sizes=sizes)
    for lost in free_vars(result):
        raise TermirError(f"with the new types, nothing gives {lost.name} a value")
    return result


def update_param_type(ty_func: Mapping[str, Type] | Callable[[Var], Type | None]) -> RuleSet:
    """Change parameters' types: by a table of names, or a function that gives a type or None."""
    require_option("ty_func", ty_func, (Mapping, Callable), "a table of types or a function")

    def updated(param: Var) -> Var:
        ty = ty_func(param) if callable(ty_func) else ty_func.get(param.name)
        require_option(f"the new type of {param.name}", ty, Type | None, "a type or None")
        return param if ty is None or ty is param.ty else param.replace(ty=ty)

    @rule(Define(name, f.is_a(Function)))
    def retype_params(f: Function) -> Function | None:
        params = tuple(map(updated, f.params))
        return None if params == f.params else with_params(f, params)

    return bottom_up(retype_params)
