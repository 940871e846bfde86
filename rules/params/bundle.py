"""`bundle_model_params`: the weights, which follow the first `num_input` parameters, become one.

def @main(%x, %w, %b) { %x * %w + %b }   ==>   def @main(%x, %p) { %x * %p.0 + %p.1 }
"""

from __future__ import annotations

from typing import Any

from termir import Module, Strategy, TermirError, bottom_up, innermost, rule, wildcards
from termir.ir import Expr, Function, TupleType, Type, Var, VarBinding, erase, let
from termir.passes import Site
from termir.rewrite import staged
from termir.term import brief, find_all, free_vars, postorder

from .signatures import redefining, split_params, with_signature

v, b = wildcards("v b")

DEFAULT_NAME = "model_params"


def bundled(function: Function, name: str = DEFAULT_NAME) -> Function:
    """Each weight is taken out where it is first needed; one that a type names, at the start."""
    inputs, weights = split_params(function)
    places = {weight: index for index, weight in enumerate(weights)}
    bundle = Var(name, TupleType(tuple(erase(weight.ty, places) for weight in weights)))
    types = [ty for ty in postorder(function) if isinstance(ty, Type) and ty.is_open]
    named = {var for ty in types for var in free_vars(ty)}
    early = [w for w in weights if w in named or w.ty is not bundle.ty.fields[places[w]]]  # type: ignore[attr-defined]
    body = let([(weight, bundle[places.pop(weight)]) for weight in early], function.body)

    @rule(v.is_a(Var))
    def unpack_weight(v: Var, ctx: Site) -> Expr | None:
        return ctx.bind(bundle[places[v]], v.name) if v in places else None

    result = with_signature(function, (*inputs, bundle), body)
    return innermost(unpack_weight, keep_orphans=True)(result)


def has_weights(function: Any) -> bool:
    return type(function) is Function and "num_input" in function.attrs


def bundle_model_params(param_tuple_name: str | None = None) -> Strategy:
    """Gather the parameters after the first `num_input` of each function into one tuple."""
    name = DEFAULT_NAME if param_tuple_name is None else param_tuple_name
    if not isinstance(name, str):
        raise TermirError(f"param_tuple_name is a string, found {brief(name)}")

    @rule(b.is_a(VarBinding))
    def bundle_inner(b: Any, ctx: Site) -> VarBinding | None:
        """An inner function that is in use keeps the signature that its users expect."""
        if not has_weights(b.value) or b.var not in ctx.fact(_unused):
            return None
        new = bundled(b.value, name)
        return VarBinding(b.var.replace(ty=new.ty), new)

    inner = bottom_up(bundle_inner, keep_orphans=True)

    def plan(module: Module) -> Strategy:
        names = {own for own, function in module.definitions if has_weights(function)}
        outer = redefining("bundle_weights", names, lambda _, function: bundled(function, name))
        lambdas = (f for _, g in module.functions() for f in find_all(g.body, Function))
        return inner >> outer if any(map(has_weights, lambdas)) else outer

    return staged(plan, inner, plan(Module())).described("bundle_model_params").changing_meaning()


def _unused(root: Any) -> set[Var]:
    bindings = find_all(root, VarBinding)
    uses = (term for term in postorder(root) if term.interned and type(term) is not VarBinding)
    used = {child for term in uses for child in term.children()}
    return {binding.var for binding in bindings} - used - {binding.value for binding in bindings}
