"""`inline_functions`: a call of a global becomes the global's body.

def @twice(%x) { %x + %x }  def @main(%a) { @twice(%a) }   ==>   def @main(%a) { %a + %a }
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from sys import maxsize
from typing import Any

from termir import Module, RuleSet, Strategy, TermirError, rule, sequence, wildcards
from termir.analysis import call_graph
from termir.ir import (
    Apply,
    DataflowBlock,
    Expr,
    Function,
    If,
    Match,
    MatchCast,
    Tuple,
    TupleType,
    TypeCheckError,
    UnsupportedError,
    Var,
    conflicts,
    erase,
    let,
)
from termir.passes import Site, names_option
from termir.rewrite import staged
from termir.term import brief, find_all, postorder, refresh

from ..cleanup.beta import applied, instantiated, recursive_names
from .common import (
    annotated,
    belongs_to_backend,
    callee_name,
    internal_functions,
    new_alias,
    on_demand,
    terms_of,
)

MAX_NODES = 10_000_000
"""Inlining can double a program with each function, so a larger result is refused."""

(call,) = wildcards("call")


def can_unfold(function: Any) -> bool:
    """A pure function may hide effects, such as allocation, that its callers must not have."""
    is_ordinary = type(function) is Function and not belongs_to_backend(function)
    return is_ordinary and not (function.pure and function.body.effect)


def unfolded(function: Function, call: Apply, ctx: Site) -> Expr | None:
    """(fn (x) { e })(a)  ==>  let x = a; e

    Sizes that the arguments' types do not settle are read from their values, by a cast.
    """
    if function.type_params:
        function = instantiated(function, getattr(call.function, "type_args", ()))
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


def _inlinable(module: Module, names: Iterable[str]) -> dict[str, Function]:
    recursive = recursive_names(module)
    found: dict[str, Any] = {name: module[name] for name in names if name not in recursive}
    return {name: function for name, function in found.items() if can_unfold(function)}


def _require_bounded(module: Module, chosen: Mapping[str, Function]) -> None:
    graph = {name: [n for n in used if n in chosen] for name, used in call_graph(module).items()}
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise UnsupportedError(f"cannot inline @{error.args[1][0]}: it is recursive") from None
    sizes: dict[Any, int] = {}
    for name in order:
        if name in chosen or graph[name]:
            terms = postorder(module[name])
            calls = [callee_name(part) for term in terms for part in term.children()]
            added = sum(sizes[callee] for callee in calls if callee in chosen)
            if added > MAX_NODES:
                raise UnsupportedError(f"inlining would add over {MAX_NODES:,} nodes to @{name}")
            sizes[name] = len(terms) + added


def _inlining(module: Module, chosen: Mapping[str, Function]) -> Strategy:
    if not chosen:
        return sequence()
    _require_bounded(module, chosen)

    @rule(call.is_a(Apply), when=lambda call: callee_name(call) in chosen)
    def inline_call(call: Any, ctx: Site) -> Expr | None:
        return unfolded(chosen[call.callee.name], call, ctx)

    internal = {name: f for name, f in internal_functions(module).items() if name in chosen}
    return on_demand(internal, RuleSet(inline_call, new_alias, max_firings=maxsize))


def _all_inlined(module: Module, chosen: Mapping[str, Function]) -> bool:
    """Whether none is called, but for one with a branch, which no dataflow block could hold."""
    terms = terms_of(module)
    blocks = [term for term in terms if type(term) is DataflowBlock]
    held = set(postorder(*blocks))
    left = [term for term in terms if callee_name(term) in chosen]
    return all(term in held and _branches(chosen[term.callee.name]) for term in left)


def _branches(function: Function) -> bool:
    return bool(find_all(function, If) or find_all(function, Match))


def _replacements(module: Module, wanted: Mapping[str, Any]) -> Module:
    """A name's function in the map, if it has one, is inlined in place of the module's."""
    given = {name: function for name, function in wanted.items() if function is not None}
    for name, function in given.items():
        if type(function) is not Function or conflicts(function.ty, module[name].ty):
            raise TermirError(f"expected a {module[name].ty} for @{name}, found {brief(function)}")
    return module.updated(given)


def inline_functions(
    function_map: Sequence[str] | Mapping[str, Function] | None = None,
) -> Strategy:
    """Inline the functions named, or by default every one that is not recursive."""
    wanted: dict[str, Any]
    if isinstance(function_map, Mapping):
        wanted = {getattr(name, "name", name): new for name, new in function_map.items()}
    else:
        wanted = dict.fromkeys(names_option("function_map", function_map))

    def chosen_in(module: Module) -> dict[str, Any]:
        named = {name: module[name] for name in wanted if name in module}
        return _inlinable(module, module) if function_map is None else named

    def plan(module: Module) -> Strategy:
        source = _replacements(module, wanted)
        for name in wanted:
            if not can_unfold(source[name]):
                raise UnsupportedError(
                    f"cannot inline @{name}: it is extern, low-level, a backend's, or forced pure"
                )
        return _inlining(source, chosen_in(source))

    def contract(module: Module) -> bool:
        return _all_inlined(module, chosen_in(module))

    return staged(plan).described("inline_functions", contract)


def _private(module: Module) -> dict[str, Function]:
    return _inlinable(module, internal_functions(module))


_PRIVATE = staged(lambda module: _inlining(module, _private(module))).described(
    "inline_private_functions", lambda module: _all_inlined(module, _private(module))
)


def inline_private_functions() -> Strategy:
    """Inline and remove the private functions that are not recursive."""
    return _PRIVATE
