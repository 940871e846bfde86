"""`inline_functions`: a call of a global becomes the global's body.

def @twice(%x) { %x + %x }  def @main(%a) { @twice(%a) }   ==>   def @main(%a) { %a + %a }
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from sys import maxsize
from typing import TypeGuard

from termir import Module, RuleSet, Strategy, TermirError, parse, rule, sequence, wildcards
from termir.analysis import call_graph
from termir.ir import (
    Apply,
    DataflowBlock,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    MatchCast,
    Tuple,
    TupleType,
    TypeCheckError,
    UnsupportedError,
    Var,
    VarBinding,
    conflicts,
    erase,
    let,
)
from termir.passes import Alias, Site, holds, names_option
from termir.rewrite import staged
from termir.term import brief, postorder, refresh

from ..cleanup.beta import applied, instantiated, recursive_names
from .common import annotated, belongs_to_backend, callee_name, internal_functions, terms_of
from .function_values import type_args

MAX_NODES = 10_000_000
"""Inlining can double a program with each function, so a larger result is refused."""

call, v, x = wildcards("call v x")


def can_unfold(function: Expr) -> TypeGuard[Function]:
    """A pure function may hide effects, such as allocation, that its callers must not have."""
    if not isinstance(function, Function) or belongs_to_backend(function):
        return False
    return not (function.pure and function.body.effect)


def unfolded(function: Function, call: Apply, ctx: Site) -> Expr | None:
    """(fn (x) { e })(a)  ==>  let x = a; e

    Sizes that the arguments' types do not settle are read from their values, by a cast.
    """
    if function.type_params:
        function = instantiated(function, type_args(call.function))
    if function.body.effect > call.effect:
        return None
    try:
        body = applied(function, call.args, ctx)
    except TypeCheckError:  # in a branch that these sizes never take
        body = None
    if body is None:
        function = refresh(function)
        types = tuple(erase(param.ty, function.params) for param in function.params)
        args = Var("args", TupleType(types))
        fields = [(param, args[index]) for index, param in enumerate(function.params)]
        body = let([MatchCast(args, Tuple(call.args), function.sizes), *fields], function.body)
    return annotated(body, call.ty)


@rule(VarBinding(v, x.is_a(Var)), when=lambda v, ctx: ctx.is_new(v), alone=False)
def new_alias(x: Var) -> Alias:
    """As `alias`, for bindings that a rule made; the program's own are left as they are."""
    return Alias(x)


def on_demand(functions: Mapping[str, Function], rules: RuleSet) -> Strategy:
    """The rules, with these functions out of the module until rewritten code mentions them.

    So one whose every call is unfolded is gone, and no time went into its own calls. The
    hook that puts them back rewrites no term, and so is not listed among the strategy's rules.
    """

    @rule(x.is_a(GlobalVar), when=lambda x: x.name in functions, backward=True)
    def keep_mentioned(x: GlobalVar, ctx: Site) -> None:
        ctx.define(x.name, functions[x.name])

    steps = sequence(lambda m: m.updated(dict.fromkeys(functions)), rules + keep_mentioned)
    return staged(lambda module: steps, rules)


def _helper() -> list[Module]:
    return [parse("def @twice(%y: int32) { %y + %y } def @main(%x: int32) { @twice(%x) }")]


def _rules(chosen: Mapping[str, Function]) -> RuleSet:
    @rule(call.is_a(Apply), alone=False, examples=_helper)
    def inline_call(call: Apply, ctx: Site) -> Expr | None:
        function = chosen.get(callee_name(call))
        return None if function is None else unfolded(function, call, ctx)

    return RuleSet(inline_call, new_alias, max_firings=maxsize)


def _require_bounded(module: Module, chosen: Mapping[str, Function], gone: Container[str]) -> None:
    """Add up what inlining would add to the functions that stay, callees first."""
    graph = {name: [n for n in used if n in chosen] for name, used in call_graph(module).items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise UnsupportedError(f"cannot inline @{error.args[1][0]}: it is recursive") from None
    sizes: dict[str, int] = {}
    total = 0
    for name in (name for name in order if name in chosen or graph[name]):
        terms = postorder(module[name])
        parts = [part for term in terms for part in term.children()] if graph[name] else []
        added = sum([sizes.get(callee_name(part), 0) for part in parts if type(part) is Apply])
        if name in chosen:
            sizes[name] = len(terms) + added
        if total + added > MAX_NODES:
            raise UnsupportedError(
                f"inlining explodes: with @{name}, it adds over {MAX_NODES:,} nodes"
            )
        total += 0 if name in gone else added


def _inlining(module: Module, chosen: Mapping[str, Function]) -> Strategy:
    if not chosen:
        return sequence()
    internal = {name: f for name, f in internal_functions(module).items() if name in chosen}
    _require_bounded(module, chosen, internal)
    return on_demand(internal, _rules(chosen))


def _inlinable(module: Module, names: Iterable[str]) -> dict[str, Function]:
    found = {name: f for name in names if can_unfold(f := module[name])}
    recursive = recursive_names(module) if found else ()
    return {name: function for name, function in found.items() if name not in recursive}


def _all_inlined(module: Module, chosen: Container[str]) -> bool:
    """Whether none is called, but for one with a branch, which no dataflow block could hold."""
    terms = terms_of(module)
    in_dataflow = set(postorder(*(term for term in terms if isinstance(term, DataflowBlock))))
    left = [term for term in terms if callee_name(term) in chosen]
    return all(t in in_dataflow and holds(module[callee_name(t)], If, Match) for t in left)


def _named(module: Module, wanted: Mapping[str, Function | None]) -> dict[str, Function]:
    """What to inline for each name: its function in the map, or else the module's."""
    chosen = {}
    for name, given in wanted.items():
        function = module[name] if given is None else given
        if given is not None and (
            not isinstance(given, Function) or conflicts(given.ty, module[name].ty)
        ):
            raise TermirError(f"expected a {module[name].ty} for @{name}, found {brief(given)}")
        if not can_unfold(function):
            raise UnsupportedError(
                f"cannot inline @{name}: it is extern, low-level, a backend's, or forced pure"
            )
        chosen[name] = function
    return chosen


def inline_functions(
    function_map: Sequence[str] | Mapping[str, Function] | None = None,
) -> Strategy:
    """Inline the functions named, or by default every one that is not recursive."""
    wanted: Mapping[str, Function | None]
    if isinstance(function_map, Mapping):
        wanted = {getattr(name, "name", name): new for name, new in function_map.items()}
    else:
        wanted = dict.fromkeys(names_option("function_map", function_map))

    def plan(module: Module) -> Strategy:
        chosen = _inlinable(module, module) if function_map is None else _named(module, wanted)
        return _inlining(module.updated(chosen), chosen)

    def contract(module: Module) -> bool:
        return _all_inlined(module, _inlinable(module, module) if function_map is None else wanted)

    return staged(plan, _rules({})).described("inline_functions", contract)


def _private(module: Module) -> dict[str, Function]:
    return _inlinable(module, internal_functions(module))


_PRIVATE = staged(lambda module: _inlining(module, _private(module)), _rules({})).described(
    "inline_private_functions", lambda module: _all_inlined(module, _private(module))
)


def inline_private_functions() -> Strategy:
    """Inline and remove the private functions that are not recursive."""
    return _PRIVATE
