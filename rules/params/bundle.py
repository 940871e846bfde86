"""`bundle_model_params`: the weights, which follow the first `num_input` parameters, become one.

def @main(%x, %w, %b) { %x * %w + %b }   ==>   def @main(%x, %p) { %x * %p.0 + %p.1 }
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from termir import Module, Strategy, bottom_up, rule, wildcards
from termir.analysis import def_use, variables_used
from termir.ir import (
    Binding,
    BindingBlock,
    Block,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    PrimType,
    SeqExpr,
    ShapeType,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    VarBinding,
    erase,
    seq,
)
from termir.passes import Site, holds, map_functions, module_pass, require_option
from termir.term import Variable, find_all, free_vars, substitute

from .signatures import redefined, split_params, with_signature, with_weights

v, f = wildcards("v f")

DEFAULT_NAME = "model_params"

Fields: TypeAlias = dict[Variable, Expr]
"""The field of the bundle for each weight that is not yet bound."""


def bundled(function: Function, name: str = DEFAULT_NAME) -> Function:
    """Each weight is taken out where it is first needed; one that a type names, at the start."""
    inputs, weights = split_params(function)
    leaving = set(weights)
    bundle = Var(name, TupleType(tuple([erase(weight.ty, leaving) for weight in weights])))
    fields: Fields = {weight: TupleGetItem(bundle, index) for index, weight in enumerate(weights)}
    named = _named_by_types(function, weights)
    early = [w for w in weights if w in named or w.ty is not fields[w].ty]
    blocks: list[Block] = [BindingBlock(_taken(early, fields))]
    body = function.body
    old, result = (body.blocks, body.body) if isinstance(body, SeqExpr) else ((), body)
    for block in old:
        is_local = type(block) is DataflowBlock and not holds(function, Function)
        blocks.append(_with_copies(block, fields) if is_local else _with_weights(block, fields))
    blocks.append(BindingBlock(_taken(free_vars(result), fields)))
    return with_signature(function, (*inputs, bundle), seq(blocks, result))


def _named_by_types(function: Function, weights: Sequence[Var]) -> set[Variable]:
    if not any(isinstance(weight.ty, (ShapeType, PrimType)) for weight in weights):
        return set()
    return {var for ty in find_all(function, Type) if ty.is_open for var in free_vars(ty)}


def _taken(used: Iterable[Variable], fields: Fields) -> tuple[Binding, ...]:
    """Bindings for those of these weights that are still in the bundle. They last to the end."""
    return tuple([VarBinding(v, fields.pop(v)) for v in used if isinstance(v, Var) and v in fields])


def _with_weights(block: Block, fields: Fields) -> Block:
    steps = [step for b in block.bindings for step in (*_taken(variables_used(b), fields), b)]
    return block.rebuild(tuple(steps))


def _with_copies(block: Block, fields: Fields) -> Block:
    """A dataflow block takes weights out under local names, so that it gets no new outputs."""
    copies: dict[Variable, Var] = {}
    bindings: list[Binding] = []
    for binding in block.bindings:
        used: dict[Variable, Var] = {}
        for var in variables_used(binding):
            if var in fields:
                if var not in copies:
                    copies[var] = copy = DataflowVar(var.name, fields[var].ty)
                    bindings.append(VarBinding(copy, fields[var]))
                used[var] = copies[var]
        bindings.append(binding.replace(value=substitute(binding.value, used)) if used else binding)
    return DataflowBlock(tuple(bindings))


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
