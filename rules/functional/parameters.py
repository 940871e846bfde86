"""Passes over the parameters of functions whose every call is known.

def @f(%t: (A, B), %u) { %t.0 }   @f((%a, %b), %c)
expand_tuple_arguments     ==>    def @f(%t_0, %t_1, %u) { %t_0 }   @f(%a, %b, %c)
remove_unused_parameters   ==>    def @f(%t_0) { %t_0 }             @f(%a)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from termir import Module, RuleSet, Strategy, fixpoint
from termir.ir import (
    Apply,
    Effect,
    Expr,
    Function,
    GlobalVar,
    SeqExpr,
    Tuple,
    TupleType,
    Type,
    Var,
    globals_used,
    let,
    seq,
    sizes_bound_by,
)
from termir.passes import Translation, is_straight, module_pass, rebuilt
from termir.rewrite import staged
from termir.term import Task, Term, trampoline, visitor

from ..cleanup.bindings import alias, project
from ..cleanup.dead_code import unused_binding
from .common import annotated, callee_name, internal_functions
from .function_values import at_types, type_args
from .signatures import (
    Redefinition,
    Redefinitions,
    changing_signatures,
    escaping_functions,
    following_calls,
    known_functions,
)

MAX_FIELDS = 100_000
"""A tuple type of more tensors than this stays one parameter."""


def _tellers(function: Function) -> dict[Term, list[Var]]:
    """For each size of the function, the parameters that tell it."""
    tellers: dict[Term, list[Var]] = defaultdict(list)
    for param in function.params if function.sizes else ():
        for size in sizes_bound_by([param.ty]):
            tellers[size].append(param)
    return tellers


def _needed(module: Module, known: Mapping[str, Function]) -> set[Term]:
    """All that a result or an effect depends on. An argument is needed only if its parameter is.

    A size needs one parameter that tells it. That is chosen last, since one may be needed anyway.
    """
    needed: set[Term] = set()
    stack: list[Term] = [f for name, f in module.functions() if name not in known]
    waiting: dict[Term, list[Term]] = defaultdict(list)
    tellers: dict[Term, list[list[Var]]] = defaultdict(list)
    choices: list[list[Var]] = []

    def if_needed(var: Term, source: Term) -> None:
        (stack if var in needed else waiting[var]).append(source)

    for function in known.values():
        stack += function.body, function.ret_ty
        for size, params in _tellers(function).items():
            tellers[size].append(params)
    while stack or choices:
        if not stack:
            params = choices.pop()
            stack += params[:1] if needed.isdisjoint(params) else ()
            continue
        if (term := stack.pop()) in needed:
            continue
        needed.add(term)
        stack += waiting.pop(term, ())
        choices += tellers.get(term, ())
        if type(term) is SeqExpr:
            stack.append(term.body)
            for binding in term.bindings():
                if_needed(binding.var, binding.value)
                for size in binding.sizes:
                    if_needed(size, binding.var)
                if binding.value.effect is Effect.EFFECTFUL:
                    stack.append(binding.var)
        elif type(term) is Apply and (name := callee_name(term)) in known:
            stack.append(term.function)
            for param, arg in zip(known[name].params, term.args):
                if_needed(param, arg)
        elif type(term) is not GlobalVar:
            stack += term.children()
    return needed


def _without_unused(module: Module) -> Module:
    """Mark and sweep. A function that changes loses its dead code too."""
    known = known_functions(module, lambda function: function.params)
    needed = _needed(module, known) if known else set()
    smaller = {
        name: _with_needed_params(function, needed)
        for name, function in known.items()
        if not needed.issuperset(function.params)
    }
    if not smaller:
        return module
    sweep = Translation()

    @sweep.register(SeqExpr)
    def code(old: SeqExpr) -> Task[Expr]:
        live = [k.rebuild(tuple([b for b in k.bindings if b.var in needed])) for k in old.blocks]
        return seq((yield live), (yield old.body))

    @sweep.register(Apply)
    def call(old: Apply) -> Task[Expr]:
        if (name := callee_name(old)) not in smaller:
            return (yield from rebuilt(old))
        callee = at_types(GlobalVar(name, smaller[name].ty), type_args(old.function))
        args = yield [arg for param, arg in zip(known[name].params, old.args) if param in needed]
        return annotated(callee(*args), old.ty)

    def is_all_needed(code: Expr) -> bool:
        return is_straight(code) and needed.issuperset([b.var for b in code.bindings()])

    changed = dict(smaller)
    for name, old in module.functions():
        has_dead_code = name in smaller and not is_all_needed(old.body)
        if has_dead_code or not smaller.keys().isdisjoint(globals_used(old)):
            changed[name] = smaller.get(name, old).replace(body=sweep(old.body))
    return module.updated(changed)


def _with_needed_params(function: Function, needed: set[Term]) -> Function:
    params = tuple(filter(needed.__contains__, function.params))
    bound = sizes_bound_by(param.ty for param in params) if function.sizes else ()
    return function.replace(params=params, sizes=tuple(filter(bound.__contains__, function.sizes)))


@visitor
def _width(ty: Type) -> Task[int]:
    return 1 + sum((yield ty.fields)) if isinstance(ty, TupleType) else 1


def _expands(param: Var) -> bool:
    return type(param.ty) is TupleType and _width(param.ty) <= MAX_FIELDS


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


_ONCE = module_pass(_without_unused, "drop_parameters")


def _plan(module: Module) -> Strategy:
    """A function becomes known if the code that used it as a value goes."""
    return fixpoint(_ONCE) if internal_functions(module) and escaping_functions(module) else _ONCE


_REMOVE = staged(_plan, _ONCE).described("remove_unused_parameters", lambda m: _ONCE(m) is m)

_EXPAND = changing_signatures(
    _without_tuples, lambda new: RuleSet(following_calls(new), project, alias, unused_binding)
).described("expand_tuple_arguments", lambda module: not _without_tuples(module))


def remove_unused_parameters() -> Strategy:
    """Remove the parameters of private functions on which no result or effect depends."""
    return _REMOVE


def expand_tuple_arguments() -> Strategy:
    """Give private functions a parameter for each field of a tuple that they take."""
    return _EXPAND
