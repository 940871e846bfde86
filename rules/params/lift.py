"""`lift_transform_params`: what depends on the weights alone is computed once, ahead of time.

def @main(%x, %w) { %x @ transpose(%w) }
    ==>   def @main(%x, %t) { %x @ %t }
          def @main_transform_params(%p) { (transpose(%p.0),) }

A binding-time analysis (`liftable`) finds what needs no input, and the function is split there. As
in TVM, only the bindings of a function's own dataflow blocks move.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

from termir import Module, RuleSet, Strategy, TermirError, innermost, ops, rule, wildcards
from termir.analysis import DefUse
from termir.ir import (
    ANY,
    Attrs,
    Binding,
    Block,
    DataflowBlock,
    Definition,
    Expr,
    Function,
    MatchCast,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    SizeVar,
    Tuple,
    Var,
    VarBinding,
    bind_sizes,
    conflicts,
    erase,
    let,
    same_type,
    seq,
    sizes_bound_by,
)
from termir.passes import module_pass, names_option, propagate
from termir.term import Variable, brief, free_vars, postorder, reach, refresh, substitute

from ..cleanup.bindings import canonicalize_bindings
from ..cleanup.dead_code import unused_binding
from ..cleanup.normal_form import normalize
from .bundle import bundled
from .signatures import (
    TRANSFORM,
    function_named,
    sparing_callers,
    split_params,
    with_signature,
    with_weights,
)

(x,) = wildcards("x")

Renaming: TypeAlias = dict[Variable, Var]

_NO_INPUTS = Attrs.of(num_input=0)
_UNMARK = innermost(rule("drop_stop_lift", ops.builtin.stop_lift_params(x), x), keep_orphans=True)
_TIDY = canonicalize_bindings() >> RuleSet(unused_binding)


def _blocks(function: Function) -> tuple[Block, ...]:
    return function.body.blocks if isinstance(function.body, SeqExpr) else ()


def _stays(value: Expr) -> bool:
    heads = [part.head for part in postorder(value, enter=lambda part: isinstance(part, Expr))]
    return bool(value.effect) or Function in heads or ops.builtin.stop_lift_params in heads


def liftable(function: Function) -> dict[Binding, bool]:
    """The bindings that need no input, and whether each needs a weight."""
    inputs, weights = split_params(function)
    early: set[Variable] = {*weights, *sizes_bound_by(weight.ty for weight in weights)}
    of_weights = early.difference(sizes_bound_by(param.ty for param in inputs))
    flowing = [block for block in _blocks(function) if isinstance(block, DataflowBlock)]
    graph = DefUse(binding for block in flowing for binding in block.bindings)
    nodes, users = range(len(graph.bindings)), graph.users.__getitem__
    known = early.union(graph.definitions)

    late = set(reach([n for n in nodes if not known.issuperset(graph.uses[n])], users))
    late.update(
        reach([n for n in nodes if n not in late and _stays(graph.bindings[n].value)], users)
    )
    weighted = set(reach([n for n in nodes if not of_weights.isdisjoint(graph.uses[n])], users))
    return {graph.bindings[n]: n in weighted for n in nodes if n not in late}


def over_weights(function: Function, first: Function) -> Function:
    """The function with the very weights, and sizes in them, that `first` has."""
    (inputs, own), (_, weights) = split_params(function), split_params(first)
    if len(own) != len(weights):
        raise TermirError(f"expected {len(weights)} weights, found {len(own)}")
    told = bind_sizes(function.sizes, [(a.ty, b.ty) for a, b in zip(own, weights)])
    same = {
        size: new for size, new in told.items() if isinstance(new, SizeVar) and new in first.sizes
    }
    if len(set(same.values())) < len(same):
        raise TermirError("the weights have sizes that may differ here, and not there")
    known: dict[Variable, Var | SizeVar] = dict([*same.items(), *zip(own, weights)])
    for ours, theirs in zip(own, weights):
        if not same_type(substitute(ours.ty, known), theirs.ty):
            raise TermirError(f"expected {ours.name} to be a {theirs.ty}, found {ours.ty}")
    sizes = tuple(size for size in function.sizes if size not in known)
    renamed = propagate(function.replace(params=inputs, sizes=sizes), known)
    all_sizes = tuple(same.get(size, size) for size in function.sizes)
    return renamed.replace(params=(*renamed.params, *weights), sizes=all_sizes)


class Lifted(NamedTuple):
    transform: Function
    """From the weights, one a parameter, to what the functions take after their inputs."""
    functions: list[Function]


def _common(functions: Sequence[Function]) -> tuple[list[Binding], list[Renaming]]:
    """The first function's liftable bindings that all have; and in each function, the variables
    that need a weight, with the first's variable for the same value."""
    first = liftable(functions[0])
    if len(functions) == 1:
        return list(first), [{b.var: b.var for b in first if first[b]}]
    shared: dict[Hashable, Var] = {}
    tables: list[Renaming] = []
    for function in functions:
        table: Renaming = {}
        seen: Counter[Hashable] = Counter()
        for binding in liftable(function) if tables else first:
            known = {var: table[var] for var in free_vars(binding) if var in table}
            key = type(binding), *(substitute(p, known) for p in (binding.value, binding.var.ty))
            seen[key] += 1
            table[binding.var] = shared.setdefault((key, seen[key]), binding.var)
        tables.append(table)
    everywhere = set.intersection(*(set(table.values()) for table in tables))
    moved = {b.var for b in first if first[b] and b.var in everywhere}
    return [b for b in first if b.var in everywhere], [
        {own: var for own, var in table.items() if var in moved} for table in tables
    ]


def _without(function: Function, moved: Renaming) -> Expr:
    if not isinstance(body := function.body, SeqExpr):
        return body
    blocks = [type(k)(tuple(b for b in k.bindings if b.var not in moved)) for k in body.blocks]
    return seq(blocks, body.body)


def lifted(functions: Sequence[Function]) -> Lifted:
    """Split functions that have the same weights."""
    weights = split_params(functions[0])[1]
    bindings, tables = _common(functions)
    bodies = list(map(_without, functions, tables))
    uses = [[*free_vars(body), *free_vars(f.ret_ty)] for f, body in zip(functions, bodies)]
    used = {table.get(var, var) for table, free in zip(tables, uses) for var in free}
    outputs = [var for var in (*weights, *(b.var for b in bindings)) if var in used]

    # A size that only a weight told is handed over in a shape.
    told = sizes_bound_by(weight.ty for weight in weights)
    missing: set[Variable] = set()
    for function, free in zip(functions, uses):
        types = [var.ty for var in (*split_params(function)[0], *outputs)]
        wanted = {*free, *(var for ty in types for var in free_vars(ty))}
        missing |= wanted.difference(sizes_bound_by(types))
    sizes = tuple(s for s in (*told, *(s for b in bindings for s in b.sizes)) if s in missing)

    params: Renaming = {}
    for var in outputs:
        known = {named: params[named] for named in free_vars(var.ty) if named in params}
        params[var] = Var(var.name, substitute(var.ty, known), var.span)
    shape = [Var("vars_from_compile_time_params", ShapeType(sizes))] if sizes else []
    results = []
    for function, body, table in zip(functions, bodies, tables):
        known = params | {own: params[var] for own, var in table.items() if var in params}
        signature = (*split_params(function)[0], *shape, *params.values())
        ret_ty = substitute(function.ret_ty, known)
        results.append(with_signature(function, signature, propagate(body, known), ret_ty))
    handed = Tuple((ShapeExpr(sizes), *outputs) if sizes else tuple(outputs))
    return Lifted(_transform(functions[0], bindings, handed), results)


def _transform(function: Function, bindings: list[Binding], handed: Tuple) -> Function:
    """A weight's type forgets the sizes that only the inputs tell."""
    inputs, weights = split_params(function)
    sizes = sizes_bound_by(weight.ty for weight in weights)
    unknown = {*inputs, *function.sizes}.difference(sizes)
    known = {w: w.replace(ty=ty) for w in weights if (ty := erase(w.ty, unknown)) is not w.ty}
    result = Var("output_tuple", handed.ty)
    body = seq([DataflowBlock((*bindings, VarBinding(result, handed)))], result)
    body = propagate(body, known) if known else body
    params = tuple(known.get(weight, weight) for weight in weights)
    return Function(params, body if handed.fields else handed, attrs=_NO_INPUTS, sizes=sizes)


def _after(earlier: Definition, transform: Function, name: str) -> Function:
    """A transform that a module already has runs first."""
    (bundle,) = transform.params
    if not isinstance(earlier, Function) or conflicts(earlier.ret_ty, bundle.ty):
        raise TermirError(f"the module already has a @{name}, which does not give the weights")
    earlier = refresh(earlier)
    first = Var("transformed", earlier.body.ty)
    steps = [VarBinding(first, earlier.body), MatchCast(bundle, first, transform.sizes)]
    result = normalize()(earlier.replace(body=let(steps, transform.body), ret_ty=ANY))
    result = _TIDY(result)
    return result.replace(ret_ty=result.body.ty)


def _split(module: Module, names: Sequence[str], transform_name: str) -> Module:
    """Split these functions, which are to share one transform."""
    module = sparing_callers(module, {*names, transform_name})
    group = [first := function_named(module, names[0])]
    for name in names[1:]:
        try:
            group.append(over_weights(refresh(function_named(module, name)), first))
        except TermirError as error:
            message = f"@{name} cannot share a transform with @{names[0]}: {error.message}"
            raise TermirError(message) from None
    transform, functions = lifted(group)
    transform = bundled(transform)
    if transform_name in module:
        transform = _after(module[transform_name], transform, transform_name)
    changed = dict(zip(names, map(_UNMARK >> canonicalize_bindings(), functions)))
    transform = _TIDY(transform).with_attrs(global_symbol=transform_name)
    return module.updated(changed | {transform_name: transform})


def lift_transform_params(shared_transform: bool | Sequence[str] = False) -> Strategy:
    """Move the work on weights alone, by `num_input`, to a `transform_params` function."""
    is_list = isinstance(shared_transform, (list, tuple))
    if not is_list and not isinstance(shared_transform, int):
        found = brief(shared_transform)
        raise TermirError(f"shared_transform is a bool or a list of names, found {found}")
    group = names_option("shared_transform", shared_transform) if is_list else ()

    def lift_weights(module: Module) -> Module:
        names = [name for name in with_weights(module) if not name.endswith(TRANSFORM)]
        if not (is_list or shared_transform):
            return reduce(lambda m, name: _split(m, [name], f"{name}_{TRANSFORM}"), names, module)
        for name in group:
            if "num_input" not in function_named(module, name).attrs:
                raise TermirError(f"@{name} has no num_input attribute to tell its weights by")
        return _split(module, group or sorted(names), TRANSFORM) if group or names else module

    return module_pass(lift_weights).changing_meaning()
