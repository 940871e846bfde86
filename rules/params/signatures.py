"""What the passes that change a signature share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from termir import Module, TermirError
from termir.ir import Expr, Function, GlobalVar, Type, Var, erase, globals_used, sizes_bound_by
from termir.passes import Translation, map_functions
from termir.term import brief, free_vars

from ..functional.common import name_supply

TRANSFORM = "transform_params"
"""How the name of a function ends that prepares weights."""


def function_named(module: Module, name: str) -> Function:
    if not isinstance(module, Module):
        raise TermirError(f"this pass takes a module, found {brief(module)}")
    if not isinstance(name, str):
        raise TermirError(f"expected the name of a function, found {brief(name)}")
    function = module[name]
    if not isinstance(function, Function):
        raise TermirError(f"@{name} is extern or low-level, so it has no body to rewrite")
    return function


class Variables:
    """Some variables of the function `owner`, for options to pick from."""

    def __init__(self, variables: Sequence[Var], owner: str) -> None:
        self.owner = owner
        self.by_name: dict[str, dict[Var, None]] = {}
        for var in variables:
            self.by_name.setdefault(var.name, {})[var] = None

    def find(self, key: object, noun: str) -> Var:
        """The one that is `key`, or else the one that has its name."""
        if not isinstance(key, (str, Var)):
            raise TermirError(f"expected a {noun} or its name, found {brief(key)}")
        hint = key if isinstance(key, str) else key.name
        found = self.by_name.get(hint, {})
        if isinstance(key, Var) and key in found:
            return key
        if len(found) > 1:
            raise TermirError(f"@{self.owner} has {len(found)} {noun}s named {hint!r}")
        if not found:
            known = ", ".join(list(self.by_name)[:20]) or "none"
            raise TermirError(f"@{self.owner} has no {noun} {hint!r}; it has: {known}")
        return next(iter(found))


def with_weights(module: Module) -> list[str]:
    """The functions that say which of their parameters are weights."""
    return [name for name, function in module.functions() if "num_input" in function.attrs]


def split_params(function: Function) -> tuple[tuple[Var, ...], tuple[Var, ...]]:
    """The inputs, which are the first `num_input` parameters, and the weights."""
    count, params = function.attrs.get("num_input", 0), function.params
    if type(count) is not int or not 0 <= count <= len(params):
        raise TermirError(f"expected a num_input from 0 to {len(params)}, found {brief(count)}")
    return params[:count], params[count:]


def with_signature(
    function: Function, params: Iterable[Var], body: Expr, ret_ty: Type | None = None
) -> Function:
    """The function over other parameters. Its result's type forgets what they do not tell."""
    params = tuple(params)
    types = [param.ty for param in params if param.ty.is_open]
    sizes = sizes_bound_by(types, free_vars(function)) if types else ()
    gone = {*function.params, *function.sizes}.difference(params, sizes)
    stale = [
        k for k, v in function.attrs.items() if isinstance(v, Type) and erase(v, gone) is not v
    ]
    ret_ty = erase(function.ret_ty, gone) if ret_ty is None else ret_ty
    attrs = function.attrs.without(*stale)
    return function.replace(params=params, body=body, ret_ty=ret_ty, attrs=attrs, sizes=sizes)


def sparing_callers(module: Module, names: Collection[str]) -> Module:
    """Before these functions get new signatures, their callers turn to a private, old copy."""
    if not names:
        return module
    used = {name for _, function in module.functions() for name in globals_used(function)}
    called = {name: f for name, f in module.functions() if name in names and name in used}
    if not called:
        return module
    supply = name_supply(module)
    copies = {name: supply.fresh(f"{name}_original") for name in called}
    private = {
        copies[name]: f.replace(attrs=f.attrs.without("global_symbol", "num_input"))
        for name, f in called.items()
    }
    redirect = Translation()
    redirect.register(GlobalVar)(lambda g: GlobalVar(copies.get(g.name, g.name), g.ty))
    return map_functions(module.updated(private), lambda _, function: redirect(function))


def redefined(
    module: Module, names: Collection[str], change: Callable[[Function], Function]
) -> Module:
    """The module with each of these functions replaced by one of another signature."""
    spared = sparing_callers(module, names)
    return map_functions(spared, lambda name, f: change(f) if name in names else f, relink=False)
