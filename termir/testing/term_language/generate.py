"""Well-sorted, well-scoped terms of a language, and instances of patterns, from its kinds alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from termir.language import Integer, Language, Sort, Word
from termir.language.declaration import binders_over
from termir.rewrite import Alternatives, Exact, Match, Named, Pattern, Wildcard
from termir.rewrite.pattern import ListPattern, NodePattern, OfKind, Refinement, Rest
from termir.term import Field, Role, Symbol, Task, Term, TermirError, Variable, trampoline

from ..generate.dice import Dice

_Scope = tuple[tuple[Term, Sort], ...]
"""The variables that may be used, outermost first."""
_NAMES = "xyz", "pqr", "uvw"


def draw_value(dice: Dice, sort: Sort, near: Sequence[int] = ()) -> object:
    """Numbers are often at an edge, or related to one of those `near`."""
    if not isinstance(sort, Word) and sort is not Integer:
        return dice.pick(sort.samples)
    bits = sort.bits if isinstance(sort, Word) else dice.pick((8, 16, 40))
    match dice.below(8):
        case 0 | 1:
            return dice.pick(sort.samples)
        case 2 | 3 if near:
            a, b = dice.pick(near), dice.pick(near)
            number = dice.pick((a, a, a + 1, a - 1, -a, ~a, a + b, a - b, bits - a))
        case 2 | 3 | 4:
            number = dice.between(0, bits + 1) if isinstance(sort, Word) else dice.between(-9, 9)
        case 5:
            number = (1 << dice.below(bits)) + dice.pick((0, 0, -1, 1))
            number = -number if dice.chance(0.2) else number
        case _:
            number = sum(dice.below(1 << 16) << shift for shift in range(0, bits, 16))
            number = -number if dice.chance(0.5) else number
    return number_in(sort, number)


def number_in(sort: Sort, number: int) -> int:
    """The number as a literal of the sort holds it."""
    return int(sort.wrap(number)) if isinstance(sort, Word) else number


def syntax_of(kinds: Iterable[type[Term]]) -> Language:
    """A language in which terms of these kinds can be drawn, though they have no value."""

    def no_value(*operands: object) -> object:
        raise ValueError("it has no meaning")

    found = list(kinds)
    for kind in found:
        found += kind.__subclasses__() if kind.is_abstract else ()
    concrete = [kind for kind in found if not kind.is_abstract and kind.interned]
    return Language(Integer, dict.fromkeys(concrete, no_value), register=False)


class TermGenerator:
    """Binders reuse a few variables, which are also the free ones, so that captures are likely.

    `numbers` are drawn more often than others, and `symbols` join the variables.
    """

    def __init__(
        self, language: Language, numbers: Iterable[float] = (), symbols: Iterable[Term] = ()
    ) -> None:
        self.language = language
        self.numbers = [number for number in numbers if isinstance(number, int)]
        self.variables: dict[Sort, list[Term]] = {
            sort: [Symbol(name + "'" * (n // len(_NAMES))) for name in _NAMES[n % len(_NAMES)]]
            for n, sort in enumerate(language.term_sorts)
        }
        self.variables.get(language.sort, []).extend(symbols)
        self.free: _Scope = tuple((v, s) for s, each in self.variables.items() for v in each)
        self._named: dict[tuple[str, Sort], Term] = {}

    def term(
        self,
        dice: Dice,
        size: int,
        sort: Sort | None = None,
        closed: bool = False,
        patterns: Sequence[Pattern] = (),
    ) -> Term:
        """A term of about `size` nodes with children, among which are instances of `patterns`."""
        sort = sort or dice.pick(self.language.term_sorts)
        draw = _Draw(self, dice, patterns)
        return trampoline(draw.term(sort, size, () if closed else self.free))

    def instance(self, pattern: Pattern, dice: Dice, fixed: Match | None = None) -> Term | None:
        """One try at a well-sorted term with the pattern's form. Conditions are not looked at."""
        sort = dice.pick(self.language.term_sorts)
        try:
            term = trampoline(
                _Draw(self, dice).part(pattern, None, sort, self.free, {**(fixed or {})})
            )
            return term if isinstance(term, Term) and self.language.check(term) else None
        except TermirError:
            return None

    def general_instance(self, pattern: Pattern, dice: Dice) -> Term | None:
        """As `instance`, with a variable for each wildcard that stands for a term."""
        parts = [part for part in pattern.subpatterns() if isinstance(part, NodePattern)]
        fields = [pair for part in parts for pair in zip(part.kind.parameters, part.fields)]
        names = [p.name for f, p in fields if f.role is Role.CHILD and isinstance(p, Wildcard)]
        return self.instance(pattern, dice, {name: Symbol(name) for name in names if name != "_"})

    def named(self, name: str, sort: Sort) -> Term:
        return self._named.setdefault((name, sort), Symbol(name))


class _Draw:
    def __init__(self, generator: TermGenerator, dice: Dice, patterns: Sequence[Pattern] = ()):
        self.generator, self.language = generator, generator.language
        self.dice, self.patterns = dice, patterns
        self.numbers = list(generator.numbers)

    def term(self, sort: Sort, size: int, scope: _Scope) -> Task[Term]:
        dice, language = self.dice, self.language
        if size > 0 and self.patterns and dice.chance(0.4):
            spliced = yield self.spliced(dice.pick(self.patterns), sort, size, scope)
            if isinstance(spliced, Term):
                return spliced
        kinds = [kind for kind, each in language.signatures.items() if each.result == sort]
        leaves = [kind for kind in kinds if all(f.role is Role.DATA for f in kind.parameters)]
        inner = [kind for kind in kinds if kind not in leaves]
        variables = [variable for variable, its in scope if its == sort]
        if not (size > 0 and inner):
            if variables and not (leaves and dice.chance(0.35)):
                return (
                    dice.recent(variables) if scope != self.generator.free else dice.pick(variables)
                )
            if not (leaves or inner) or size < -20:
                raise TermirError(f"the language has no closed term of the sort {sort}")
            inner = leaves or inner
        scopes = [kind for kind in inner if kind.is_scope]
        kind = dice.pick(scopes if scopes and dice.chance(0.3) else inner)
        return (yield from self.node(kind, {}, size - 1, scope, {}))

    def spliced(self, pattern: Pattern, sort: Sort, size: int, scope: _Scope) -> Task[Term | None]:
        try:
            term = yield self.part(pattern, None, sort, scope, {}, size // 4)
            return term if isinstance(term, Term) and self.language.check(term, sort) else None
        except TermirError:
            return None

    def node(
        self, kind: type[Term], given: dict[str, Pattern], size: int, scope: _Scope, bound: Match
    ) -> Task[Term]:
        """A node whose fields match the patterns that are `given`, and share `size` otherwise."""
        values: dict[str, object] = {}
        sorts = dict(self.language.fields(kind))
        fields = kind.scoping or kind.parameters
        left = sum(field.role is not Role.DATA and field.over is None for field in fields)
        for field in fields:
            binders = [(values[f.name], sorts[f]) for f in binders_over(kind, field)]
            inner = (*scope, *[(v, sort) for v, sort in binders if isinstance(v, Term)])
            share = size
            if not given and field.role is not Role.DATA and field.over is None:
                left -= 1
                share = self.dice.between(0, size) if left and size > 0 else size
                size -= max(share, 0)
            pattern = given.get(field.name, Wildcard("_"))
            values[field.name] = yield self.part(pattern, field, sorts[field], inner, bound, share)
        return kind(**values)

    def part(
        self,
        pattern: Pattern,
        field: Field | None,
        sort: Sort,
        scope: _Scope,
        bound: Match,
        size: int | None = None,
    ) -> Task[object]:
        """What the pattern may match in this field, or at the root."""
        dice = self.dice
        size = dice.pick((0, 0, 0, 1, 1, 2, 3, 5)) if size is None else size
        match pattern:
            case Wildcard(name=name) | Named(wildcard=Wildcard(name=name)) if name in bound:
                return bound[name]
            case Wildcard(name=name):
                value = yield self.anything(name, field, sort, scope, size)
                return value if name == "_" else bound.setdefault(name, value)
            case Named():
                value = yield self.part(pattern.inner, field, sort, scope, bound, size)
                return bound.setdefault(pattern.wildcard.name, value)
            case OfKind(inner=Wildcard(name=name)) if name not in bound:
                kinds = self.language.kinds_under(*pattern.kinds)
                if issubclass(Symbol, pattern.kinds) and not (kinds and dice.chance(0.5)):
                    value = dice.recent([v for v, its in scope if its == sort] or [Symbol("s")])
                else:
                    value = yield self.node(self.kind(kinds, sort), {}, size, scope, {})
                return value if name == "_" else bound.setdefault(name, value)
            case Refinement():
                return (yield self.part(pattern.inner, field, sort, scope, bound, size))
            case Alternatives():
                return (
                    yield self.part(dice.pick(pattern.options), field, sort, scope, bound, size)
                )
            case Exact(value=None) if field is not None and field.role is Role.CHILD:
                return (yield self.anything("_", field, sort, scope, size))
            case Exact():
                return pattern.value
            case ListPattern() if field is not None:
                items: list[object] = []
                for item in pattern.items:
                    if isinstance(item, Rest):
                        items += yield self.part(item.wildcard, field, sort, scope, bound, size)
                    else:
                        items.append((yield self.part(item, None, sort, scope, bound, size)))
                return tuple(items)
            case NodePattern(kind=kind) if issubclass(kind, Variable):
                return Symbol(str((yield self.part(pattern.fields[0], None, sort, scope, bound))))
            case NodePattern(kind=kind):
                parts = (
                    pattern.fields[::-1] if pattern.swaps and dice.chance(0.5) else pattern.fields
                )
                given = {own.name: part for own, part in zip(kind.parameters, parts)}
                kind = self.kind(self.language.kinds_under(kind), sort)
                return (yield self.node(kind, given, size, scope, bound))
        raise TermirError(f"no term can be drawn for the pattern {pattern!r}")

    def kind(self, kinds: Sequence[type[Term]], sort: Sort) -> type[Term]:
        if not kinds:
            raise TermirError("the language has no such kind")
        fitting = [kind for kind in kinds if self.language.signature(kind).result == sort]
        return self.dice.pick(fitting or kinds)

    def anything(
        self, name: str, field: Field | None, sort: Sort, scope: _Scope, size: int
    ) -> Task[object]:
        dice = self.dice
        if field is not None and field.over is not None:
            return dice.pick(self.generator.variables[sort])
        if field is not None and field.role is Role.DATA:
            value = draw_value(dice, sort, self.numbers)
            self.numbers += [value] if type(value) is int else []
            return value
        if field is not None and field.role is Role.CHILDREN:
            items = []
            for _ in range(count := dice.below(4)):
                items.append((yield self.term(sort, size // count, scope)))
            return tuple(items)
        if name != "_" and not self.patterns and dice.chance(0.3 if size else 0.6):
            return self.generator.named(name, sort)  # the most general instance
        return (
            yield self.term(sort, size and dice.between(0, size) if name != "_" else size, scope)
        )
