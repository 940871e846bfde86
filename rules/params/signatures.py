"""What the passes that change a signature share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from termir import (
    Module,
    Strategy,
    TermirError,
    bottom_up,
    innermost,
    rule,
    sequence,
    wildcards,
)
from termir.ir import (
    Expr,
    Function,
    GlobalVar,
    Type,
    UnsupportedError,
    Var,
    erase,
    globals_used,
    sizes_bound_by,
)
from termir.passes import Define, Site
from termir.rewrite import staged
from termir.term import brief, free_vars

name, f = wildcards("name f")

TRANSFORM = "transform_params"
"""How the name of a function ends that prepares weights."""


def function_named(module: Module, name: str) -> Function:
    if not isinstance(module, Module):
        raise TermirError(f"this pass takes a module, found {brief(module)}")
    if not isinstance(name, str):
        raise TermirError(f"expected the name of a function, found {brief(name)}")
    function = module[name]
    if type(function) is not Function:
        raise TermirError(f"@{name} is extern or low-level, so it has no body to rewrite")
    return function


class Variables:
    """Some variables of the function `owner`, for options to pick from."""

    def __init__(self, variables: Sequence[Var], owner: str) -> None:
        self.owner = owner
        self.by_name: dict[str, dict[Var, None]] = {}
        for var in variables:
            self.by_name.setdefault(var.name, {})[var] = None

    def find(self, key: Any, noun: str) -> Var:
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


def split_params(function: Function) -> tuple[tuple[Var, ...], tuple[Var, ...]]:
    """The inputs, which are the first `num_input` parameters, and the weights."""
    count, params = function.attrs.get("num_input", 0), function.params
    if type(count) is not int or not 0 <= count <= len(params):
        raise TermirError(f"expected a num_input from 0 to {len(params)}, found {brief(count)}")
    return params[:count], params[count:]


def with_signature(function: Function, params: Iterable[Var], body: Expr, **more: Any) -> Function:
    """The function over other parameters. Its result's type forgets what they do not tell."""
    params = tuple(params)
    sizes = sizes_bound_by([param.ty for param in params], free_vars(function))
    gone = {*function.params, *function.sizes}.difference(params, sizes)
    fields = {"ret_ty": erase(function.ret_ty, gone), **more}
    attrs = fields.get("attrs", function.attrs)
    stale = [k for k, v in attrs.items() if isinstance(v, Type) and erase(v, gone) is not v]
    fields["attrs"] = attrs.without(*stale)
    return function.replace(params=params, body=body, sizes=sizes, **fields)


def sparing_callers(names: Collection[str]) -> Strategy:
    """Before these functions get new signatures, their callers turn to a private, old copy."""

    @rule(f.is_a(GlobalVar))
    def keep_old_callee(f: GlobalVar, ctx: Site) -> Expr | None:
        old: Any = ctx.lookup(f) if f.name in names else None
        if old is None:
            return None
        copy = old.replace(attrs=old.attrs.without("global_symbol", "num_input"))
        return ctx.define(ctx.fresh_name(f"{f.name}_original", f.name), copy)

    def plan(module: Module) -> Strategy:
        is_called = any(used in names for g in module.values() for used in globals_used(g))
        return copying if is_called else sequence()

    copying = innermost(keep_old_callee, keep_orphans=True)
    return staged(plan, copying)


def redefining(
    rule_name: str, names: Collection[str], change: Callable[[str, Function], Function]
) -> Strategy:
    """Replace each of these functions with one of another signature."""

    def redefine(name: str, f: Function) -> Function | None:
        try:
            return change(name, f) if name in names else None
        except TermirError as error:
            raise UnsupportedError(f"in @{name}: {error.message}", error.span) from None

    changing = rule(rule_name, Define(name, f.is_a(Function)), redefine)
    return sparing_callers(names) >> bottom_up(changing)
