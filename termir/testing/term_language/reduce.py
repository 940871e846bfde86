"""Shrinking a term of a user's language while it stays well sorted and still shows a fault."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import inf

from termir.language import Language, Sort
from termir.term import (
    NameSupply,
    Role,
    Symbol,
    Term,
    TermirError,
    Variable,
    constructor,
    free_vars,
    postorder,
    transform,
)


def simpler_values(value: object, sort: Sort) -> list[object]:
    """Simplest first."""
    if not isinstance(value, int) or isinstance(value, bool):
        known = [index for index, sample in enumerate(sort.samples) if sample is value]
        return list(sort.samples[: known[0] if known else 1])
    steps = [abs(value) >> shift for shift in range(1, value.bit_length())]
    sign = -1 if value < 0 else 1
    lower = [0, 1, 2, -value, *(sign * n for n in steps[::-1]), *(value - sign * n for n in steps)]
    return [n for n in dict.fromkeys(lower) if n in sort and _cost(n, sort) < _cost(value, sort)]


def _cost(value: object, sort: Sort) -> int:
    if isinstance(value, int):
        return 2 * abs(value) + (value < 0)
    return next((n for n, sample in enumerate(sort.samples) if sample is value), len(sort.samples))


def replaced(root: Term, old: Term, new: Term) -> Term:
    """The term with `new` at every place of `old`, whatever that captures."""
    return transform(root, lambda kept: kept, {old: new})


def reduce_term(
    language: Language,
    term: Term,
    still_fails: Callable[[Term], bool],
    may_open: bool = False,
    deadline: float = inf,
) -> Term:
    """A smaller term of which `still_fails` holds, as it must of this one.

    A closed term stays closed, unless `may_open`. It stops at `deadline`, by `time.monotonic`.
    """
    is_closed = not (may_open or free_vars(term))

    def improves(candidate: Term) -> bool:
        try:
            language.check(candidate)
        except TermirError:
            return False
        if _weight(language, candidate) >= _weight(language, term):
            return False
        return not (is_closed and free_vars(candidate)) and still_fails(candidate)

    before = None
    while before is not term:
        before = term
        tried: set[Term] = set()
        while part := next(([t] for t in postorder(term)[::-1] if t not in tried), None):
            if time.monotonic() > deadline:
                return term
            tried.update(part)
            for smaller in filter(improves, _edits(language, term, *part)):
                term = smaller
                break
    return term


def _weight(language: Language, root: Term) -> tuple[int, int, int]:
    """What reduction lowers: nodes with children, then literals and items, then their values."""
    nodes = [term for term in postorder(root) if term.interned]
    data = [
        _cost(getattr(node, field.name), sort)
        for node in nodes
        for field, sort in language.fields(type(node))
        if field.role is Role.DATA
    ]
    edges = sum(len(node.children()) for node in nodes)
    return edges, len(nodes), sum(data)


def _edits(language: Language, root: Term, part: Term) -> Iterator[Term]:
    """The term with something simpler for one part of it."""
    if not part.interned:
        return
    sorts = language.check(root)
    sort, variables = sorts[part], [term for term in sorts if isinstance(term, Variable)]
    yield part
    fresh = Symbol(NameSupply(variable.name for variable in variables).fresh("t"))
    literal = language.literal_kind(sort)
    options = [*part.children(), fresh, *[v for v in variables if sorts[v] == sort][:4]]
    options += [constructor(literal)(value) for value in sort.samples[:2]] if literal else []
    for field, its in language.fields(type(part)):
        value = getattr(part, field.name)
        others = simpler_values(value, its) if field.role is Role.DATA else []
        if field.role is Role.CHILDREN:
            others = [value[:index] + value[index + 1 :] for index in range(len(value))]
        for other in others:
            with suppress(TermirError):
                options.append(part.replace(**{field.name: other}))
    for option in options:
        with suppress(TermirError):
            yield replaced(root, part, option)
