"""What a pattern binds: on a whole term, and while a term is being built for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from termir.ir import (
    Expr,
    Tuple,
)
from termir.passes import Site
from termir.rewrite import (
    Context,
    Exact,
    Match,
    Pattern,
    Rule,
    Wildcard,
)
from termir.rewrite.pattern import Rest
from termir.term import Term

ANYTHING = Wildcard("_")


def match_of(pattern: Pattern, value: object) -> Mapping[str, object] | None:
    """The wildcards of the first way in which a pattern matches data, or a term on its own."""
    if isinstance(pattern, Wildcard):
        return dict.fromkeys(pattern.names(), value)
    matches: Callable[..., Iterator[Match]] = _matcher(pattern).matches  # it takes data too
    try:
        return next(matches(value, Site(value if isinstance(value, Term) else Tuple())), None)
    except Exception:  # a condition in it may need a whole program, or be at fault
        return None


def parts_matched(pattern: Pattern, term: Term, context: Context) -> set[Term]:
    """The terms and variables below the root that a pattern looks into, in any way it matches."""
    ways = islice(_matcher(pattern).traces(term, context), 16)
    return {part for _, trail in ways for part in trail}


@lru_cache(maxsize=256)
def _matcher(pattern: Pattern) -> Rule:
    return Rule("match", pattern, lambda: None)


class PartialMatch(NamedTuple):
    """The wildcards that have values so far, and the leaves that were made for them."""

    bound: Mapping[str, object]
    leaves: tuple[Expr, ...]

    def binding(self, wildcard: Pattern | None, value: object) -> PartialMatch:
        if not isinstance(wildcard, Wildcard) or wildcard.name == "_":
            return self
        return PartialMatch({wildcard.name: value, **self.bound}, self.leaves)

    def binding_rests(
        self, items: Sequence[Pattern], lengths: Sequence[int], values: Sequence[object]
    ) -> PartialMatch:
        state, left = self, iter(values)
        for item, length in zip(items, lengths):
            taken = tuple(islice(left, length))
            state = state.binding(item.wildcard, taken) if type(item) is Rest else state
        return state

    def fixes(self, pattern: Pattern | None) -> bool:
        is_bound = isinstance(pattern, Wildcard) and pattern.name in self.bound
        return is_bound or isinstance(pattern, Exact)

    def value(self, pattern: Pattern | None) -> object:
        """Of a pattern that it `fixes`."""
        if isinstance(pattern, Exact):
            return pattern.value
        return self.bound.get(pattern.name) if isinstance(pattern, Wildcard) else None


def agreeing(
    parts: Sequence[tuple[Pattern, object]], state: PartialMatch
) -> Iterator[PartialMatch]:
    """The state with the wildcards of these patterns, if they match these values."""
    for pattern, value in parts:
        found = match_of(pattern, value)
        if found is None or any(state.bound.get(name, v) != v for name, v in found.items()):
            return
        state = PartialMatch({**found, **state.bound}, state.leaves)
    yield state


def splits(items: Sequence[Pattern], count: int, state: PartialMatch) -> list[tuple[int, ...]]:
    """Ways to give each item a length, which is 1 unless it is `*xs`, and about `count` in all."""
    options: list[Sequence[int]] = []
    for item in items:
        known = state.value(item.wildcard) if type(item) is Rest else (item,)
        options.append([len(known)] if isinstance(known, tuple) else range(count + 1))
    every = list(product(*options))
    least = min(abs(sum(lengths) - count) for lengths in every)
    return [lengths for lengths in every if abs(sum(lengths) - count) == least]


def spread(
    items: Sequence[Pattern], lengths: Sequence[int], state: PartialMatch
) -> Iterator[Pattern]:
    for item, length in zip(items, lengths):
        if type(item) is not Rest:
            yield item
        elif isinstance(known := state.value(item.wildcard), tuple):
            yield from map(Exact, known)
        else:
            yield from [ANYTHING] * length
