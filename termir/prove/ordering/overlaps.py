"""Critical pairs: terms on which two rules both fire, and whether the two results meet again.

Overlaps are found by unifying left sides. The real rules then run on typed instances of each, so
guards and computed right sides count. A pair that does not join is certain; a rule set with none
is only free of them on the instances tried.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice, product
from typing import NamedTuple

from termir.ir import Call, Constant, Expr, Op, Tuple, TupleGetItem, constant
from termir.ir.patterns import CallPattern
from termir.language import NoMeaning, language_of
from termir.language.lookup import kinds_in
from termir.passes import Site
from termir.rewrite import Context, Exact, LoopError, Pattern, Rule, RuleSet, Wildcard
from termir.rewrite.pattern import ListPattern, NodePattern, Rest
from termir.sweep.law import lawful
from termir.term import Term, TermirError, alpha_equal, brief, postorder, transform
from termir.testing import Dice, Palette, grow
from termir.testing.generate.literals import literals_in
from termir.testing.term_language import TermGenerator, syntax_of

from ..errors import Unmodelled
from ..prover import STRUCTURAL, is_about_tensors
from .skeletons import Node, Skeleton, left_sides, substituted, unifiers

_DRAWS, _TRIES = 60, 12
"""How many instances of an overlap are drawn, and on how many at most both rules are run."""


class CriticalPair(NamedTuple):
    """A term that two rules rewrite, and what each leads to."""

    outer: Rule
    inner: Rule
    term: Term
    results: tuple[Term | None, Term | None]
    """The normal form after each rule's step, or None where rewriting did not end."""

    def __str__(self) -> str:
        first, second = (brief(r, 200) if r is not None else "no normal form" for r in self.results)
        return (
            f"{brief(self.term, 200)} becomes {first} by {self.outer.name}, "
            f"but {second} by {self.inner.name}"
        )


@dataclass
class Overlaps:
    """What the search for critical pairs found."""

    joined: int = 0
    """How many pairs of rules overlap, and joined on every instance tried."""
    unjoined: list[CriticalPair] = field(default_factory=list)
    out_of_reach: dict[Rule, str] = field(default_factory=dict)

    def record(self) -> dict[str, object]:
        return {
            "critical_pairs": [
                {"rules": [pair.outer.name, pair.inner.name], "example": str(pair)}
                for pair in self.unjoined
            ],
            "joined": self.joined,
            "out_of_reach": {rule.name: why for rule, why in self.out_of_reach.items()},
        }

    def __str__(self) -> str:
        head = f"critical pairs: {len(self.unjoined)} do not join; {self.joined} join where tried"
        beyond = [f"{rule.name}: out of reach: {why}" for rule, why in self.out_of_reach.items()]
        return "\n    ".join([head, *map(str, self.unjoined), *beyond])


def critical_pairs(rules: RuleSet) -> Overlaps:
    """For each two rules, the first overlap found whose results have different normal forms."""
    report = Overlaps()
    lefts: dict[Rule, list[list[Skeleton]]] = {}
    for rule in rules:
        try:
            if not (kinds_in(rule) or is_about_tensors(rule)):
                raise Unmodelled(STRUCTURAL)
            lefts[rule] = [left_sides(rule, suffix) for suffix in ("", "_")]
        except Unmodelled as error:
            report.out_of_reach[rule] = error.message
    seen = set()
    for outer, inner in product(lefts, repeat=2):
        pairs = _pairs(outer, inner, _overlaps(lefts[outer][0], lefts[inner][1]), rules)
        try:
            joined = False
            for pair in pairs:
                if not _meet(*pair.results):
                    if (inner, outer) not in seen:
                        report.unjoined.append(pair)
                    seen.add((outer, inner))
                    break
                joined = True
            else:
                report.joined += joined
        except Unmodelled as error:
            report.out_of_reach.setdefault(outer, f"with {inner.name}, {error.message}")
    return report


def _overlaps(outers: list[Skeleton], inners: list[Skeleton]) -> Iterator[Skeleton]:
    """The outer left sides, made just so special that an inner one fits at one of their nodes."""
    for outer, inner in product(outers, inners):
        for part, plug in _contexts(outer):
            for known in unifiers([(part, inner)], {}):
                yield substituted(plug(part), known)
                yield substituted(plug(inner), known)


def _contexts(term: Skeleton) -> Iterator[tuple[Node, Callable[..., Skeleton]]]:
    """Each node, with the function that puts another in its place."""
    if isinstance(term, Node) and term.head is not Rest:
        yield term, lambda new: new
        for i, arg in enumerate(term.args):
            for part, plug in _contexts(arg):
                before, after = term.args[:i], term.args[i + 1 :]
                yield (
                    part,
                    lambda new, p=plug, b=before, a=after: term._replace(args=(*b, p(new), *a)),
                )


def _pattern(term: Skeleton) -> Pattern:
    """The attributes that are not fixed are left open, for the real matchers to tie together."""
    if isinstance(term, str):
        return Wildcard(term)
    args, source = [_pattern(arg) for arg in term.args], term.source
    if type(source) is CallPattern and isinstance(term.head, Op):
        fixed = source.fixed_attrs(term.head)
        return CallPattern.of(term.head, args, {**fixed, "attrs": Wildcard("_")})
    if term.head is Constant and isinstance(source, Pattern):
        return constant(Wildcard("_")) if source.names() else source
    if term.head in (Rest, tuple):
        return Rest(Wildcard(str(term.args[0]))) if term.head is Rest else ListPattern(tuple(args))
    if type(source) is NodePattern:
        return NodePattern(source.kind, tuple(args)) if args else source
    return Exact(source)


def _pairs(
    outer: Rule, inner: Rule, overlaps: Iterator[Skeleton], rules: RuleSet
) -> Iterator[CriticalPair]:
    patterns = {repr(pattern): pattern for pattern in map(_pattern, overlaps)}
    for pattern in patterns.values():
        terms = _instances(pattern, outer, inner)
        steps = ((t, pair) for t in terms if t is not None for pair in _steps(outer, inner, t))
        for term, pair in islice(steps, _TRIES):
            first, second = (_normal_form(rules, step) for step in pair)
            yield CriticalPair(outer, inner, term, (first, second))


def _instances(pattern: Pattern, *rules: Rule) -> Iterator[Term | None]:
    """Critical pairs are a matter of syntax, so a user's kinds need no meaning."""
    literals = literals_in(*[side for rule in rules for side in (rule.lhs, rule.rhs, rule.when)])
    dice = Dice(repr(pattern))
    if kinds := kinds_in(*rules):
        try:
            language = language_of(*rules) or syntax_of(kinds)
        except NoMeaning:
            try:
                language = syntax_of(kinds)
            except TermirError as error:
                raise Unmodelled(error.message) from None
        generator = TermGenerator(language, literals.numbers)
        yield generator.general_instance(pattern, dice)
        yield from (generator.instance(pattern, dice) for _ in range(_DRAWS))
        return
    for draw in range(_DRAWS):
        dtype = ("float32", "int32", "bool")[draw % 3]
        palette = Palette([2, 2, 1] if draw % 2 else [2], [dtype], hostile=False, literals=literals)
        yield grow(pattern, dice, palette)


def _fired(rule: Rule, term: Term, ctx: Context) -> Term | None:
    try:
        answer = rule.matcher(term, ctx)
        if answer is not None and isinstance(term, Expr):
            answer = lawful(term, answer)
    except Exception:
        return None  # a rule that raises is for the tests and the prover to report
    return answer if isinstance(answer, Term) else None


def _steps(outer: Rule, inner: Rule, term: Term) -> Iterator[tuple[Term, Term]]:
    is_tensor = isinstance(term, Expr)
    ctx = Site(term, None) if is_tensor else Context(term)
    if (first := _fired(outer, term, ctx)) is None:
        return
    for part in postorder(term):
        is_step = isinstance(part, (Call, Tuple, TupleGetItem)) if is_tensor else part.interned
        is_other = part is not term or outer is not inner
        if is_step and is_other and (new := _fired(inner, part, ctx)) is not None:
            yield first, transform(term, lambda kept: kept, {part: new})


def _normal_form(rules: RuleSet, term: Term) -> Term | None:
    try:
        return rules(term)
    except LoopError:
        return None
    except TermirError as error:
        raise Unmodelled(error.message) from error


def _meet(a: Term | None, b: Term | None) -> bool:
    """Whether two normal forms are equal but for the order of operands that commute."""
    numbers: dict[Term | None, int] = {}
    keys: dict[object, int] = {}
    for part in postorder(a, b) if a is not None and b is not None else ():
        children = [numbers[child] for child in part.children()]
        if children and part.commutative:
            children.sort()
        numbers[part] = keys.setdefault(
            (part.label(), *children) if part.interned else part, len(keys)
        )
    return a is not None and b is not None and (numbers[a] == numbers[b] or alpha_equal(a, b))
