"""Changing the signatures of functions whose every call is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import NamedTuple, TypeGuard
from weakref import WeakKeyDictionary

from termir import Module, Rule, RuleSet, Strategy, parse, rule, sequence, wildcards
from termir.ir import Apply, Expr, Function, GlobalVar, Instantiate, globals_used
from termir.passes import module_pass
from termir.rewrite import staged
from termir.term import Term, postorder

from .common import annotated, callee_name, internal_functions
from .function_values import at_types, type_args

(call,) = wildcards("call")


def mentions(terms: Iterable[Term]) -> Counter[Term]:
    """How many places use each term, other than to call it."""
    users = [term for term in terms if type(term) is not Instantiate]
    counts = Counter(
        chain.from_iterable(t.args if type(t) is Apply else t.children() for t in users)
    )
    for use in [use for use in counts if type(use) is Instantiate]:
        counts[use.function] += counts[use]
    return counts


_ESCAPING: WeakKeyDictionary[Function, set[str]] = WeakKeyDictionary()


def escaping_functions(module: Module) -> set[str]:
    """The globals that are used as values."""
    callers = [function for _, function in module.functions() if globals_used(function)]
    for caller in callers:
        if caller not in _ESCAPING:
            values = mentions(postorder(caller))
            _ESCAPING[caller] = {value.name for value in values if type(value) is GlobalVar}
    return {name for caller in callers for name in _ESCAPING[caller]}


def known_functions(module: Module, wanted: Callable[[Function], object]) -> dict[str, Function]:
    """The wanted internal functions that are only ever called, so that signatures may change."""
    found = {name: f for name, f in internal_functions(module).items() if wanted(f)}
    escaping = escaping_functions(module) if found else ()
    return {name: function for name, function in found.items() if name not in escaping}


class Redefinition(NamedTuple):
    """A function with a new signature."""

    function: Function
    arguments: Callable[[tuple[Expr, ...]], Iterable[Expr]] = tuple
    """The arguments that it takes for those of before."""
    fields: tuple[int, ...] = ()
    """If it returns only some fields of its old result, which."""


Redefinitions = Mapping[str, Redefinition]


def is_stale(term: Term, new: Redefinitions) -> TypeGuard[Apply]:
    """Whether it is a call that still has the old signature."""
    name = callee_name(term)
    return isinstance(term, Apply) and name in new and term.callee.ty is not new[name].function.ty


def updated_call(stale: Apply, new: Redefinitions) -> Expr:
    function, arguments, _ = new[name := callee_name(stale)]
    callee = at_types(GlobalVar(name, function.ty), type_args(stale.function))
    return callee(*arguments(stale.args))


def wasteful_signatures() -> list[Module]:
    """An example for each pass that changes signatures."""
    text = """def @f(%pair: (int32, int32), %spare: int32) { (%pair.0 + 1, %pair.1 * 2) }
    def @adder(%n: int32) { let %add = fn (%y: int32) { %y + %n }; %add }
    def @main(%x: int32) {
      let %t = @f((%x, 2), 3);
      let %g = @adder(1);
      %g(@f((1, %x), 4).0 + %t.0)
    }"""
    return [parse(text)]


def following_calls(new: Redefinitions) -> Rule:
    """For signatures whose results are what they were."""

    @rule(call.is_a(Apply), alone=False, examples=wasteful_signatures)
    def follow_signature(call: Apply) -> Expr | None:
        return annotated(updated_call(call, new), call.ty) if is_stale(call, new) else None

    return follow_signature


def changing_signatures(
    analysis: Callable[[Module], Redefinitions], callers: Callable[[Redefinitions], RuleSet]
) -> Strategy:
    """Put in the functions that `analysis` gives, then run rules that leave no stale call."""

    def plan(module: Module) -> Strategy:
        if not (new := analysis(module)):
            return sequence()
        functions = {name: redefinition.function for name, redefinition in new.items()}
        return module_pass(lambda old: old.updated(functions), "change_signatures") >> callers(new)

    return staged(plan, callers({}))
