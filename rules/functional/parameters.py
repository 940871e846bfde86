"""Passes over the parameters of functions whose every call is known.

def @f(%t: (A, B), %u) { %t.0 }   @f((%a, %b), %c)
expand_tuple_arguments     ==>    def @f(%t_0, %t_1, %u) { %t_0 }   @f(%a, %b, %c)
remove_unused_parameters   ==>    def @f(%t_0) { %t_0 }             @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import compress
from typing import Any

from termir import Module, Strategy, fixpoint
from termir.ir import (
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
from termir.rewrite import staged
from termir.term import Task, free_vars, postorder, trampoline

from ..cleanup.bindings import alias, project
from ..cleanup.dead_code import unused_binding
from .common import Convention, Conventions, callee_name, known_functions, terms_of

MAX_FIELDS = 100_000
"""A tuple type of more tensors than this stays one parameter."""


def needed(module: Module, known: dict[str, Function]) -> set[Any]:
    """All that a result or an effect depends on. An argument is needed only if its parameter is."""
    sources: dict[Any, list[Any]] = defaultdict(list)
    for function in known.values():
        used = set(free_vars(function.body))
        for param in sorted(function.params, key=lambda param: param not in used):
            for size in sizes_bound_by([param.ty]):
                if not {*sources[size]} & {*function.params}:
                    sources[size].append(param)
    for term in terms_of(module):
        if type(term) is VarBinding:
            sources[term.var].append(term.value)
        elif (name := callee_name(term)) in known:
            for param, arg in zip(known[name].params, term.args):
                sources[param].append(arg)
    stack: list[Any] = [f for name, f in module.functions() if name not in known]
    stack += [part for f in known.values() for part in (f.body, f.ret_ty)]
    found: set[Any] = set()
    while stack:
        if (term := stack.pop()) in found:
            continue
        found.add(term)
        stack += sources.get(term, ())
        if type(term) is SeqExpr:
            stack += [
                term.body,
                *(b for b in term.bindings() if type(b) is MatchCast or b.value.effect),
            ]
        elif callee_name(term) in known:
            stack.append(term.function)
        elif type(term) is not GlobalVar:
            stack += term.children()
    return found


def _without_unused(module: Module) -> Conventions:
    known, new = known_functions(module), Conventions()
    live = needed(module, known) if known else set()
    for name, function in known.items():
        if not all(keep := [param in live for param in function.params]):
            params = tuple(compress(function.params, keep))
            bound = sizes_bound_by(param.ty for param in params)
            sizes = tuple(size for size in function.sizes if size in bound)
            smaller = function.replace(params=params, sizes=sizes)
            new[name] = Convention(smaller, partial(compress, selectors=keep))
    return new


def _remove_parameters(module: Module) -> Strategy:
    new = _without_unused(module)
    return new.installed(new.calls(), unused_binding)


def _width(ty: Type) -> int:
    widths: dict[Type, int] = {}
    for part in postorder(ty, enter=lambda part: type(part) is TupleType):
        widths[part] = 1 + sum(widths[field] for field in getattr(part, "fields", ()))
    return widths[ty]


def _expands(ty: Type) -> bool:
    return type(ty) is TupleType and _width(ty) <= MAX_FIELDS


def _spread(name: str, ty: Type, params: list[Var]) -> Task[Expr]:
    """A value of this type, made of new parameters that are no tuples."""
    if type(ty) is not TupleType:
        params.append(Var(name, ty))
        return params[-1]
    fields = []
    for index, field in enumerate(ty.fields):
        fields.append((yield _spread(f"{name[:60]}_{index}", field, params)))
    return Tuple(tuple(fields))


def _flattened(function: Function) -> Convention:
    params: list[Var] = []
    tuples = {}
    for param in function.params:
        if _expands(param.ty):
            tuples[param] = trampoline(_spread(param.name, param.ty, params))
        else:
            params.append(param)

    def arguments(args: tuple[Expr, ...]) -> list[Expr]:
        stack = [(tuples.get(param), arg) for param, arg in zip(function.params, args)][::-1]
        leaves = []
        while stack:
            shape, value = stack.pop()
            if type(shape) is Tuple:
                stack += [(field, value[i]) for i, field in enumerate(shape.fields)][::-1]
            else:
                leaves.append(value)
        return leaves

    body = let(tuples.items(), function.body)
    return Convention(function.replace(params=tuple(params), body=body), arguments)


def _taking_tuples(module: Module) -> dict[str, Function]:
    known = known_functions(module).items()
    return {name: f for name, f in known if any(_expands(param.ty) for param in f.params)}


def _expand_tuples(module: Module) -> Strategy:
    new = Conventions({name: _flattened(f) for name, f in _taking_tuples(module).items()})
    return new.installed(new.calls(), project, alias, unused_binding)


_REMOVE = fixpoint(staged(_remove_parameters)).described(
    "remove_unused_parameters", lambda module: not _without_unused(module)
)
_EXPAND = staged(_expand_tuples).described(
    "expand_tuple_arguments", lambda module: not _taking_tuples(module)
)


def remove_unused_parameters() -> Strategy:
    """Remove the parameters of private functions on which no result or effect depends."""
    return _REMOVE


def expand_tuple_arguments() -> Strategy:
    """Give private functions a parameter for each field of a tuple that they take."""
    return _EXPAND
