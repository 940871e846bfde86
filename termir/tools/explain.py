"""Why rules fire or do not: nearest misses, a trace of firings, and counts and time by rule."""

from __future__ import annotations

import difflib
import linecache
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import perf_counter
from typing import NamedTuple

from termir.analysis import Place, occurrences
from termir.ir import Module, Tuple
from termir.passes import DROP, Alias, Define, Nested, Rebind, Result, Roots
from termir.rewrite import (
    Context,
    Firing,
    Formula,
    LoopError,
    Match,
    Observer,
    Pattern,
    ReversedFiring,
    Rule,
    Step,
    as_strategy,
)
from termir.rewrite.index import Index
from termir.rewrite.rule import Matcher, Miss
from termir.term import Term, TermirError, brief

NEAREST = 3
_TRACED_BEFORE_A_LOOP = 20
_MATCHED = 10**9
"""How far a rule got where every test passed."""


class NearMiss(NamedTuple):
    """A term with the root of a rule's pattern, on which the rule did not fire."""

    term: Term
    passed: int
    """How many of the rule's tests came before the one that failed."""
    describe: Callable[[], str]
    """Gives the reason. Printing terms is slow, so it waits until the miss is among the nearest."""

    @property
    def reason(self) -> str:
        return self.describe()


@dataclass
class Record:
    """What one rule did in a run."""

    tried: int = 0
    fired: int = 0
    seconds: float = 0.0
    misses: dict[Term, NearMiss] = field(default_factory=dict)

    def nearest(self, count: int = NEAREST) -> list[NearMiss]:
        return sorted(self.misses.values(), key=lambda miss: -miss.passed)[:count]


class Explanation(Observer):
    """The record of a run; `explain` makes one. `result` is None if the run ended in `loop`."""

    def __init__(
        self, subject: Module | Term, rules: Iterable[Rule], focus: Iterable[Rule]
    ) -> None:
        self.subject = subject
        self.result: Module | Term | None = None
        self.loop: LoopError | None = None
        self.firings: list[Firing] = []
        self.steps: list[str] = []
        """What each step that is no rule did."""
        self.records = {rule: Record() for rule in rules}
        self.focus = dict.fromkeys(focus)
        """The rules whose misses are kept."""
        self._rivals: dict[Rule, list[Rule]] = {}
        self._ctx = Context(Tuple())
        """Where a rule was last tried."""

    def index(self, rules: list[Rule]) -> Index:
        for position, rule in enumerate(rules):
            self._rivals[rule] = [later for later in rules[position + 1 :] if later in self.focus]
        return Index(rules, self.matcher, by_root_only=self.focus)

    def matcher(self, rule: Rule) -> Matcher:
        record, match = self.records.setdefault(rule, Record()), rule.matcher

        def attempt(term: Term, ctx: Context) -> object:
            self._ctx = ctx
            start = perf_counter()
            result = match(term, ctx)
            record.seconds += perf_counter() - start
            record.tried += 1
            if rule in self.focus:
                record.misses[term] = _near_miss(rule, term, ctx, result)
            return result

        return attempt

    def fired(self, firing: Firing) -> None:
        self.firings.append(firing)
        rule, term, _ = firing
        record = self.records.setdefault(rule, Record())
        record.fired += 1
        record.misses.pop(term, None)
        for rival in self._rivals.get(rule, ()):
            applies = rival.lhs.names_a_kind() and rival.lhs.admits(term)
            if applies and next(rival.matches(term, self._ctx), None) is not None:
                miss = NearMiss(term, _MATCHED, lambda: f"it matches, but {rule.name} comes first")
                self.records.setdefault(rival, Record()).misses[term] = miss

    def translated(self, step: str, before: object, after: object) -> None:
        changed = []
        if isinstance(before, Module) and isinstance(after, Module):
            changed = [f"@{n}" for n in {**before, **after} if before.get(n) is not after.get(n)]
        what = ", ".join(changed[:10]) + (", ..." if changed[10:] else "") or "the program"
        self.steps.append(
            f"step {step}, after {_count(len(self.firings), 'firing')}: changed {what}"
        )

    @cached_property
    def _places(self) -> dict[Term, Place]:
        places: dict[Term, Place] = {}
        for program in (self.subject, self.result):
            for term, place in occurrences(program) if program is not None else ():
                span = place.span if place.var is None else place.var.span
                places.setdefault(term, place._replace(span=span))
        return places

    def _at(self, term: Term) -> str:
        place = str(self._places.get(term.values[0] if type(term) is Roots else term, ""))
        return f" at {place}" if place else ""

    def report(self, trace: bool = False, stats: bool = False) -> str:
        """What each rule in focus did and its nearest misses; then the loop, if there is one.

        With no rule in focus, it is about those that fired.
        """
        sections = [self._trace()] if trace else []
        fired = {firing.rule: None for firing in self.firings}
        sections += [self._about(rule) for rule in self.focus or ({} if stats else fired)]
        if stats:
            sections.append(self._stats())
        sections += [iter(self.steps), self._ending()]
        return "\n\n".join(filter(None, ["\n".join(section) for section in sections]))

    def _about(self, rule: Rule) -> Iterator[str]:
        record = self.records[rule]
        outcome = f"fired {_count(record.fired, 'time')}" if record.fired else "never fired"
        where = f" ({rule.span.source}:{rule.span.line})" if rule.span else ""
        yield f"rule {rule.name}{where}: {outcome}"
        yield f"  pattern: {rule.lhs!r}"
        if self._rivals and not record.fired and not record.misses:
            yield "  nothing that the rules reached has the root of this pattern"
        for miss in record.nearest():
            yield f"  missed{self._at(miss.term)}: {brief(_shown(miss.term))}"
            yield f"    {miss.reason}"
        if len(record.misses) > NEAREST:
            yield f"  and {len(record.misses) - NEAREST} more, none nearer"

    def _trace(self) -> Iterator[str]:
        shown = self.firings[:_TRACED_BEFORE_A_LOOP] if self.loop else self.firings
        for number, firing in enumerate(shown, 1):
            rule, before, after = firing
            old, new, name = _text(before).splitlines(), _text(after).splitlines(), rule.name
            if isinstance(firing, ReversedFiring):
                old, new, name = new, old, f"{name}, from right to left"
            yield f"{number}. {name}{self._at(before)}"
            lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:]
            # Two terms print alike if they differ only in which variables they use.
            for line in lines or [f"-{brief(before)}", f"+{brief(after)}"]:
                yield "  ..." if line.startswith("@@") else f"  {line[0]} {line[1:]}"
        if len(shown) < len(self.firings):
            yield "..."

    def _stats(self) -> Iterator[str]:
        used = [
            (rule, r)
            for rule, r in self.records.items()
            if r.tried or r.fired or rule in self.focus
        ]
        width = max([len("rule"), *[len(rule.name) for rule, _ in used]])
        yield f"{'rule':{width}}  {'fired':>7}  {'tried':>7}  {'ms':>8}"
        for rule, r in sorted(used, key=lambda pair: -pair[1].fired):
            yield f"{rule.name:{width}}  {r.fired:7}  {r.tried:7}  {r.seconds * 1000:8.2f}"

    def _ending(self) -> Iterator[str]:
        if self.loop is not None:
            yield self.loop.message
        else:
            outcome = "unchanged" if self.result is self.subject else "changed"
            yield f"{_count(len(self.firings), 'firing')}; the program is {outcome}"

    def __str__(self) -> str:
        return self.report()


def explain(
    strategy: Step, subject: Module | Term, focus: Iterable[Rule | str] | None = None
) -> Explanation:
    """Run a rule, a rule set or a pass on a module or a term, and keep a record.

    `focus` has the rules, or their names, whose misses are wanted; by default, all.
    """
    strategy = as_strategy(strategy)
    chosen: list[Rule] = []
    for wanted in strategy.rules if focus is None else [focus] if isinstance(focus, str) else focus:
        found = [rule for rule in strategy.rules if wanted in (rule, rule.name)]
        if not found:
            names = sorted({rule.name for rule in strategy.rules})
            known = ", ".join(difflib.get_close_matches(str(wanted), names) or names[:20]) or "none"
            raise TermirError(f"there is no rule {wanted!r}; among those that run are: {known}")
        chosen += found
    explanation = Explanation(subject, strategy.rules, chosen)
    try:
        explanation.result = strategy(subject, explanation)
    except LoopError as loop:
        explanation.loop = loop
    return explanation


def _near_miss(rule: Rule, term: Term, ctx: Context, result: object) -> NearMiss:
    miss = rule.miss(term, ctx) if result is None else None
    if miss is None:  # if this is a firing, the entry is taken out again
        return NearMiss(term, _MATCHED, lambda: "it matches, but its right side cannot stand here")
    matched = miss.source is rule or miss.source is rule.when or isinstance(miss.source, Formula)
    values = next(rule.unguarded.matches(term, ctx), {}) if matched else {}
    if isinstance(miss.source, Formula):
        values = {name: values[name] for name in miss.source.names()}
    if isinstance(miss.found, Term):
        miss = miss._replace(found=ctx.value(miss.found))
    return NearMiss(term, miss.passed, partial(_reason, rule, miss, values))


def _reason(rule: Rule, miss: Miss, values: Match) -> str:
    pairs = ", ".join(f"{name} = {brief(value, 40)}" for name, value in values.items())
    given = f" for {pairs}" if pairs else ""
    if miss.source is rule:
        outcome = f"declined{given}" if miss.found is None else "is the term itself"
        return f"it matches, but the right side {outcome}"
    if isinstance(miss.source, Formula):
        outcome = "not certain" if miss.source.evaluate(values) is None else "false"
        return f"the condition `{miss.source!r}` is {outcome}{given}"
    if miss.source is rule.when:
        return f"the guard {_quoted(miss.source)} is false{given}"
    found = brief(miss.found)
    if isinstance(miss.source, Pattern):
        return f"sub-pattern {brief(miss.source)}: expected {miss.expected}, found {found}"
    return f"the guard {_quoted(miss.source)} is false for {found}"


def _quoted(guard: object) -> str:
    """A guard by its name, or a lambda by its text."""
    code = getattr(guard, "__code__", None)
    if code is None or code.co_name != "<lambda>":
        return str(getattr(guard, "__name__", guard))
    line = code.co_firstlineno
    ranges = [(a, b) for first, last, a, b in code.co_positions() if first == last == line and b]
    text = linecache.getline(code.co_filename, line).encode()
    if not ranges or not text:
        return f"at {code.co_filename}:{line}"
    return f"`{text[min(a for a, _ in ranges) : max(b for _, b in ranges)].decode()}`"


def _shown(subject: object) -> object:
    """The part of the program that one of the engine's sites stands for."""
    if type(subject) is Roots:
        return Tuple(subject.values)
    return subject.children()[0] if isinstance(subject, (Define, Nested, Result)) else subject


def _text(side: object) -> str:
    """What a rule matched, or what it answered, for a diff."""
    match side:
        case Define(name, function):
            return f"@{name} = {function!r}"
        case Alias(value):
            return f"(in place of its variable) {value!r}"
        case Rebind(variables):
            return "\n".join(f"(bound anew) {new!r}: {new.ty!r}" for new in variables.values())
        case tuple():
            return "\n".join(map(repr, side))
    return "" if side is DROP else repr(_shown(side))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
