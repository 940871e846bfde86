"""Whether a function holds what some rule needs. If it does not, no sweep need walk it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from termir.ir import Constant, Function, SeqExpr, Tuple, Var, VarBinding
from termir.ir.contents import contents
from termir.ir.patterns import CallPattern
from termir.rewrite import Alternatives, Pattern, Rule
from termir.rewrite.pattern import NodePattern, OfKind

from .answers import Define, Nested, Result, Roots

_ALWAYS_THERE = Function, Define, Nested, Result, Roots
_LIKELY = Constant, SeqExpr, Tuple, Var, VarBinding
"""Kinds that are not worth a walk to look for."""


def _kinds_under(kinds: Iterable[type]) -> set[Hashable]:
    for kind in (queue := list(kinds)):
        queue += kind.__subclasses__()
    return {*queue}


def _needs(pattern: Pattern) -> Iterator[set[Hashable]]:
    """Sets of kinds and operators, such that every match has a member of each."""
    kinds: tuple[type, ...] = ()
    match pattern:
        case Alternatives():
            return
        case CallPattern(ops=ops):
            yield set(ops)
        case NodePattern(kind=kind):
            kinds = (kind,)
        case OfKind():
            kinds = pattern.kinds
    if kinds and not any(issubclass(there, kinds) for there in _ALWAYS_THERE):
        yield _kinds_under(kinds)
    for part in pattern.parts():
        yield from _needs(part)


class Relevance:
    """Some firing must be the first, and that one finds its left side in the input."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._needs = [list(_needs(r.lhs)) for r in rules if r.lhs.language is not Define]
        self._is_likely = self._suffices(frozenset(_LIKELY))

    def _suffices(self, held: frozenset[Hashable]) -> bool:
        return any(not any(map(held.isdisjoint, needs)) for needs in self._needs)

    def __call__(self, function: Function) -> bool:
        if self._is_likely:
            return True
        if isinstance(body := function.body, SeqExpr):  # a glance mostly shows that there is work
            heads = [binding.value.head for block in body.blocks for binding in block.bindings]
            kinds = [type(block) for block in body.blocks]
            if self._suffices(frozenset([*heads, *kinds, *_LIKELY])):
                return True
        return bool(self._needs) and self._suffices(contents(function))
