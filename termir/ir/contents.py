"""Which kinds and operators a function holds. A pass that has no use for any need not walk it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from termir.term import Term

from .expr import Call
from .module import Module
from .operator import Op

_CONTENTS: WeakKeyDictionary[Term, frozenset[type[Term] | Op]] = WeakKeyDictionary()


def contents(term: Term) -> frozenset[type[Term] | Op]:
    """The kinds and operators strictly inside a term. The answer is kept while the term lives."""
    if term not in _CONTENTS:
        inside: set[Term] = set()
        level = set(term.children())
        while level:
            inside |= level
            level = {child for part in level for child in part.children()} - inside
        operators = {part.op for part in inside if type(part) is Call}
        _CONTENTS[term] = frozenset({*map(type, inside), *operators})
    return _CONTENTS[term]


def holds(subject: Module | Term, *wanted: type[Term] | Op) -> bool:
    """Whether one of these very kinds or operators is inside a term, or a module's definitions."""
    roots = subject.values() if isinstance(subject, Module) else [subject]
    return any(not contents(root).isdisjoint(wanted) for root in roots)
