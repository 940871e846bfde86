"""`bundle_model_params`: the weights, which follow the first `num_input` parameters, become one.

def @main(%x, %w, %b) { %x * %w + %b }   ==>   def @main(%x, %p) { %x * %p.0 + %p.1 }
"""

from __future__ import annotations

from termir import Module, Strategy, bottom_up, innermost, rule, wildcards
from termir.analysis import def_use
from termir.ir import Expr, Function, TupleType, Type, Var, VarBinding, erase, let
from termir.passes import Site, holds, map_functions, module_pass, require_option
from termir.term import find_all, free_vars

from .signatures import redefined, split_params, with_signature, with_weights

v, f = wildcards("v f")

DEFAULT_NAME = "model_params"


def bundled(function: Function, name: str = DEFAULT_NAME) -> Function:
    """Each weight is taken out where it is first needed; one that a type names, at the start."""
    inputs, weights = split_params(function)
    places = {weight: index for index, weight in enumerate(weights)}
    types = [erase(weight.ty, places) for weight in weights]
    bundle = Var(name, TupleType(tuple(types)))
    named = {var for ty in find_all(function, Type) if ty.is_open for var in free_vars(ty)}
    early = [w for w, ty in zip(weights, types) if w in named or w.ty is not ty]
    body = let([(weight, bundle[places.pop(weight)]) for weight in early], function.body)

    @rule(v.is_a(Var))
    def unpack_weight(v: Var, ctx: Site) -> Expr | None:
        return ctx.bind(bundle[places[v]], v.name) if v in places else None

    result = with_signature(function, (*inputs, bundle), body)
    return innermost(unpack_weight, keep_orphans=True)(result)


def bundle_model_params(param_tuple_name: str | None = None) -> Strategy:
    """Gather the parameters after the first `num_input` of each function into one tuple."""
    require_option("param_tuple_name", param_tuple_name, str | None, "a string")
    name = DEFAULT_NAME if param_tuple_name is None else param_tuple_name

    @rule(VarBinding(v, f.is_a(Function)), when=lambda f: "num_input" in f.attrs)
    def bundle_inner(v: Var, f: Function, ctx: Site) -> VarBinding | None:
        """An inner function that is in use keeps the signature that its users expect."""
        if ctx.fact(def_use).get(v) != []:
            return None
        new = bundled(f, name)
        return VarBinding(v.replace(ty=new.ty), new)

    inner = bottom_up(bundle_inner, keep_orphans=True)

    def bundle_weights(module: Module) -> Module:
        module = map_functions(module, lambda _, f: inner(f) if holds(f, Function) else f)
        return redefined(module, set(with_weights(module)), lambda f: bundled(f, name))

    return module_pass(bundle_weights).changing_meaning()
