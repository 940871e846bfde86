"""Patterns with several roots: values of one block of which none is computed from another.

@rule(together(ops.sin(x), ops.cos(x)))
def sincos(x): ...   # one replacement for each root
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from termir.rewrite import Code, Context, Match, Pattern, Rule, RuleError, Wildcard, pattern_of
from termir.rewrite.pattern import ListPattern
from termir.term import Term, constructor

from .answers import Roots


class Together(Pattern):
    """See `together`."""

    def __init__(self, *roots: Pattern | Term) -> None:
        self.roots = tuple(map(pattern_of, roots))

    def parts(self) -> tuple[Pattern, ...]:
        return self.roots

    @cached_property
    def alone(self) -> tuple[Rule, ...]:
        """For each root, a rule that only serves to match it."""
        return tuple(Rule("root", root, _declines) for root in self.roots)

    def match(self, code: Code, subject: str) -> None:
        ListPattern(self.roots).match_items(code, code.let(f"{subject}.children()"))

    def build(self, code: Code) -> str:
        return f"{code.constant(constructor(Roots))}({ListPattern(self.roots).build(code)})"

    def admits(self, term: Term) -> bool:
        return type(term) is Roots

    def __repr__(self) -> str:
        return f"together({', '.join(map(repr, self.roots))})"


class Several(Together):
    """See `several`."""

    def __init__(self, root: Pattern, shared: Iterable[str]) -> None:
        super().__init__(root)
        self.shared = tuple(shared)
        for name in self.shared:
            if not self.roots[0].names().get(name):
                raise RuleError(f"the roots cannot share {name!r}: {root!r} need not bind it")

    def match(self, code: Code, subject: str) -> None:
        found = code.let(f"next({code.constant(self.matches)}({subject}.children(), ctx), None)")
        expected = f"two or more matches with the same {', '.join(self.shared) or 'form'}"
        code.require(f"{found} is not None", self, expected, subject)
        for name in self.names():
            code.bind(name, code.let(f"{found}[{code.constant(name)}]"), self)

    def matches(self, values: tuple[Term, ...], ctx: Context) -> Iterator[Match]:
        ways = self.alone[0].matches

        def agrees(way: Match, first: Match) -> bool:
            return all(ctx.same(way[name], first[name]) for name in self.shared)

        for first in ways(values[0], ctx) if len(values) > 1 else ():
            each = [next((w for w in ways(v, ctx) if agrees(w, first)), None) for v in values]
            if None not in each:
                own = {name: tuple(way[name] for way in each if way) for name in first}
                yield own | {name: first[name] for name in self.shared}

    build = Pattern.build

    def __repr__(self) -> str:
        return f"several({self.roots[0]!r}, sharing=[{', '.join(self.shared)}])"


def _declines() -> None:
    return None


def together(*roots: Pattern | Term) -> Pattern:
    """Match distinct values of one block, of which none is computed from another.

    A wildcard that several of the patterns name must be the same value in each. The right side
    gives one replacement for each root, in order; None leaves that root as it is.
    """
    if len(roots) < 2 or not all(isinstance(root, (Pattern, Term)) for root in roots):
        raise RuleError(f"together takes two or more patterns, found {roots!r}")
    return Together(*roots)


def several(root: Pattern | Term, *, sharing: Wildcard | Iterable[Wildcard]) -> Pattern:
    """As `together`, for all the matches of one pattern that agree on the wildcards `sharing`.

    Each other wildcard gets a tuple, with an item for each root. There are at least two.
    """
    shared = [sharing] if isinstance(sharing, Pattern) else list(sharing)
    names = [wildcard.name for wildcard in shared if isinstance(wildcard, Wildcard)]
    if not isinstance(root, Pattern) or len(names) != len(shared):
        raise RuleError(f"several takes a pattern and its wildcards, found {root!r}, {sharing!r}")
    return Several(root, names)
