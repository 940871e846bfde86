"""Passes over the parameters of functions whose every call is known.

def @f(%t: (A, B), %u) { %t.0 }   @f((%a, %b), %c)
expand_tuple_arguments     ==>    def @f(%t_0, %t_1, %u) { %t_0 }   @f(%a, %b, %c)
remove_unused_parameters   ==>    def @f(%t_0) { %t_0 }             @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress

from termir import Module, RuleSet, Strategy, fixpoint
from termir.ir import (
    Apply,
    Expr,
    Function,
    GlobalVar,
    MatchCast,
    SeqExpr,
    Tuple,
    TupleType,
    Type,
    Var,
    VarBinding,
    let,
    sizes_bound_by,
)
from termir.term import Task, Term, free_vars, reach, trampoline, visitor

from ..cleanup.bindings import alias, project
from ..cleanup.dead_code import unused_binding
from .common import callee_name, terms_of
from .signatures import (
    Redefinition,
    Redefinitions,
    changing_signatures,
    following_calls,
    known_functions,
)

MAX_FIELDS = 100_000
"""A tuple type of more tensors than this stays one parameter."""


def _sources(module: Module, known: Mapping[str, Function]) -> dict[Term, list[Term]]:
    """Where each variable gets its value: a binding, the arguments, or for a size a parameter."""
    sources: dict[Term, list[Term]] = defaultdict(list)
    for function in known.values():
        used = set(free_vars(function.body))
        for param in sorted(function.params, key=lambda param: param not in used):
            for size in sizes_bound_by([param.ty]):
                if not {*sources[size]} & {*function.params}:
                    sources[size].append(param)
    for term in terms_of(module):
        if isinstance(term, VarBinding):
            sources[term.var].append(term.value)
        elif isinstance(term, Apply) and (name := callee_name(term)) in known:
            for param, arg in zip(known[name].params, term.args):
                sources[param].append(arg)
    return sources


def _needed(module: Module, known: Mapping[str, Function]) -> set[Term]:
    """All that a result or an effect depends on. An argument is needed only if its parameter is."""
    sources = _sources(module, known)

    def needs(term: Term) -> Sequence[Term]:
        match term:
            case SeqExpr():
                kept = [b for b in term.bindings() if isinstance(b, MatchCast) or b.value.effect]
                return [term.body, *kept]
            case Apply(function) if callee_name(term) in known:
                return [function]
            case GlobalVar():
                return []
        return [*sources.get(term, ()), *term.children()]

    roots: list[Term] = [f for name, f in module.functions() if name not in known]
    roots += [part for function in known.values() for part in (function.body, function.ret_ty)]
    return set(reach(roots, needs))


def _without_unused(module: Module) -> Redefinitions:
    known, new = known_functions(module, lambda function: function.params), {}
    needed = _needed(module, known) if known else set()
    for name, function in known.items():
        if not all(keep := [param in needed for param in function.params]):
            params = tuple(compress(function.params, keep))
            bound = sizes_bound_by(param.ty for param in params)
            sizes = tuple(size for size in function.sizes if size in bound)
            smaller = function.replace(params=params, sizes=sizes)
            new[name] = Redefinition(smaller, partial(compress, selectors=keep))
    return new


@visitor
def _width(ty: Type) -> Task[int]:
    return 1 + sum((yield ty.fields)) if isinstance(ty, TupleType) else 1


def _expands(param: Var) -> bool:
    return isinstance(param.ty, TupleType) and _width(param.ty) <= MAX_FIELDS


def _spread(name: str, ty: Type, params: list[Var]) -> Task[Expr]:
    """A value of this type, made of new parameters that are no tuples."""
    if not isinstance(ty, TupleType):
        params.append(Var(name, ty))
        return params[-1]
    fields = []
    for index, field in enumerate(ty.fields):
        fields.append((yield _spread(f"{name[:60]}_{index}", field, params)))
    return Tuple(tuple(fields))


def _flattened(function: Function) -> Redefinition:
    params: list[Var] = []
    tuples = {}
    for param in function.params:
        if _expands(param):
            tuples[param] = trampoline(_spread(param.name, param.ty, params))
        else:
            params.append(param)

    def arguments(args: tuple[Expr, ...]) -> list[Expr]:
        stack = [(tuples.get(param), arg) for param, arg in zip(function.params, args)][::-1]
        leaves = []
        while stack:
            shape, value = stack.pop()
            if isinstance(shape, Tuple):
                stack += [(field, value[i]) for i, field in enumerate(shape.fields)][::-1]
            else:
                leaves.append(value)
        return leaves

    body = let(tuples.items(), function.body)
    return Redefinition(function.replace(params=tuple(params), body=body), arguments)


def _without_tuples(module: Module) -> Redefinitions:
    known = known_functions(module, lambda function: any(map(_expands, function.params)))
    return {name: _flattened(function) for name, function in known.items()}


_REMOVE = fixpoint(
    changing_signatures(_without_unused, lambda new: RuleSet(following_calls(new), unused_binding))
).described("remove_unused_parameters", lambda module: not _without_unused(module))

_EXPAND = changing_signatures(
    _without_tuples, lambda new: RuleSet(following_calls(new), project, alias, unused_binding)
).described("expand_tuple_arguments", lambda module: not _without_tuples(module))


def remove_unused_parameters() -> Strategy:
    """Remove the parameters of private functions on which no result or effect depends."""
    return _REMOVE


def expand_tuple_arguments() -> Strategy:
    """Give private functions a parameter for each field of a tuple that they take."""
    return _EXPAND
