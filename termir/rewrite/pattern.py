"""The patterns that are the same in every language. Each writes its own part of a matcher."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from inspect import Parameter, signature
from typing import ClassVar, NoReturn, Self

from termir.term import Role, Term, Variable, brief, constructor, freeze, payload_key, refresh
from termir.term.payload import Hole, find_hole
from termir.term.walk import KindTest

from .code import Code
from .context import Context
from .errors import RuleError
from .syntax import Syntax

Guard = Callable[..., object]
"""A condition, which takes the wildcards that it names and perhaps `ctx`."""


class Pattern(Syntax):
    """A term with holes. Python's operators mean on it what they mean on its language's terms.

    A new sort of pattern defines `match`; `parts` if it has any; `build` if it can be on a right
    side; and `admits`, `operands` and `covers` where it can say more than the defaults.
    """

    looks = True
    """Whether it looks at its subject, and does not only name it or hand it to its parts."""

    def match(self, code: Code, subject: str) -> None:
        """Write the tests that the value named `subject` must pass."""
        raise RuleError(f"{self!r} cannot stand here")

    def build(self, code: Code) -> str:
        """The Python expression that makes this term from the wildcards."""
        raise RuleError(f"{self!r} cannot be on the right side of an equation")

    def parts(self) -> tuple[Pattern, ...]:
        return ()

    def operand_names(self) -> list[str]:
        """The wildcards for data that this pattern itself has where a term goes."""
        return []

    def subpatterns(self) -> Iterator[Pattern]:
        """This pattern and all those inside it."""
        yield self
        for part in self.parts():
            yield from part.subpatterns()

    def depth(self) -> int:
        """How many levels of a term it may look at, or more."""
        return int(self.looks) + max([part.depth() for part in self.parts()], default=0)

    def names(self) -> dict[str, bool]:
        """The wildcards in order, each with whether every match binds it."""
        found: dict[str, bool] = {}
        for part in self.parts():
            found |= {name: sure or found.get(name, False) for name, sure in part.names().items()}
        return found

    def admits(self, term: Term) -> bool:
        """False only if no term with the same `head` as this one can match."""
        return True

    def numbers(self) -> set[Hashable]:
        """The heads that are numbers and that `admits` tells from other numbers, here or below."""
        return {number for part in self.parts() for number in part.numbers()}

    def operands(self) -> Sequence[Sequence[Pattern]]:
        """The patterns for a match's first children, in each order that they may take."""
        return [()]

    def admits_children(self, children: tuple[Term, ...]) -> bool:
        """False only if no match has first children with the same heads as these."""
        return any(all(p.admits(c) for p, c in zip(order, children)) for order in self.operands())

    def distance(self, term: Term, ctx: Context) -> int:
        """How much of the pattern has no counterpart in the term. It is 0 for every match."""
        value = ctx.value(term)
        if not self.admits(value):
            return sum(1 for _ in self.subpatterns())
        pairings = [zip(order, value.children()) for order in self.operands()]
        return min(sum(p.distance(child, ctx) for p, child in pairs) for pairs in pairings)

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        """True only if this matches whatever `other` does; `seen` is for repeated wildcards."""
        return False

    def against(self, rhs: Pattern) -> Pattern:
        """What to match where this is the left side of an unguarded equation."""
        return self

    def names_a_kind(self) -> bool:
        """Whether the root says what kind of node it takes."""
        return True

    def plain(self) -> Pattern:
        """The pattern without the names and conditions around its root."""
        return self

    def where(self, condition: Guard) -> Pattern:
        """Match only if `condition(matched)` holds. It may also take `ctx`."""
        return Guarded(self, condition)

    def named(self, name: str | Wildcard | DataHole) -> Pattern:
        """Also bind what is matched to a name."""
        wildcard = Wildcard(name) if isinstance(name, str) else pattern_of(name)
        if not isinstance(wildcard, Wildcard):
            raise RuleError(f"expected a name or a wildcard, found {name!r}")
        return Named(self, wildcard)

    def is_a(self, *kinds: type) -> Pattern:
        """Match only a node of these kinds, looking through variables unless asked for one."""
        return OfKind(self, kinds)

    def single_use(self) -> Pattern:
        """Match only a value that nothing else uses."""
        return Guarded(self, used_once)

    def enclose(self, kind: type[Term], fields: tuple[object, ...]) -> Pattern:
        return NodePattern(kind, fields)

    def __or__(self, other: object) -> Pattern:
        return Alternatives(self, pattern_of(other))

    def __ror__(self, other: object) -> Pattern:
        return Alternatives(pattern_of(other), self)

    def __bool__(self) -> NoReturn:
        raise RuleError(f"the pattern {self!r} has no truth value: put conditions in `when=`")

    def __iter__(self) -> Iterator[Pattern]:
        raise RuleError(f"only a wildcard can stand for several operands, not {self!r}")


def used_once(term: Term, ctx: Context) -> bool:
    return ctx.uses(term) == 1


class Wildcard(Pattern):
    """Matches anything. Where it is repeated, the values must be the same."""

    looks = False
    readers: ClassVar[dict[type[Term], Mapping[str, Callable[[Wildcard], DataHole]]]] = {}
    """For each language, what makes the formula for a property of a term, by its name."""

    def __init__(self, name: str, language: type[Term] | None = None) -> None:
        if not name.isidentifier() or name == "ctx":
            raise RuleError(f"a wildcard needs a Python name other than 'ctx', found {name!r}")
        self.name = name
        self.language = language

    def match(self, code: Code, subject: str) -> None:
        if self.name != "_":
            code.bind(self.name, subject, self)

    def build(self, code: Code) -> str:
        return code.names[self.name] if self.name != "_" else super().build(code)

    def names(self) -> dict[str, bool]:
        return {} if self.name == "_" else {self.name: True}

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        if isinstance(other, Rest):
            return False
        if self.name in seen:
            return repr(seen[self.name]) == repr(other) != "_"
        seen |= dict.fromkeys(self.names(), other)
        return True

    def names_a_kind(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Pattern]:
        yield Rest(self)

    def __getattr__(self, name: str) -> DataHole:
        """A formula for what the language lets a rule read of a term, such as `x.shape`."""
        readers = self.readers.get(vars(self).get("language") or self.default_language, {})
        if name not in readers:
            raise AttributeError(f"a wildcard has no {name!r}: pass it to an operator or a kind")
        return readers[name](self)

    def __repr__(self) -> str:
        return self.name


def wildcards(names: str, of: type[Term] | None = None) -> tuple[Wildcard, ...]:
    """One wildcard for each name; `_` binds nothing. `of` is the kind whose operators they take."""
    return tuple(Wildcard(name, of) for name in names.replace(",", " ").split())


class Rest(Pattern):
    """`*xs` in a list of patterns: any number of items, bound as a tuple."""

    looks = False

    def __init__(self, wildcard: Wildcard) -> None:
        self.wildcard = wildcard

    def parts(self) -> tuple[Pattern, ...]:
        return (self.wildcard,)

    def build(self, code: Code) -> str:
        return f"*{self.wildcard.build(code)}"

    def __repr__(self) -> str:
        return f"*{self.wildcard!r}"


class Refinement(Pattern):
    """A pattern that adds a name or a condition to another."""

    looks = False

    def __init__(self, inner: Pattern) -> None:
        self.inner = inner
        self.language = inner.language

    def parts(self) -> tuple[Pattern, ...]:
        return (self.inner,)

    def build(self, code: Code) -> str:
        return self.inner.build(code)

    def admits(self, term: Term) -> bool:
        return self.inner.admits(term)

    def operands(self) -> Sequence[Sequence[Pattern]]:
        return self.inner.operands()

    def names_a_kind(self) -> bool:
        return self.inner.names_a_kind()

    def plain(self) -> Pattern:
        return self.inner.plain()


class Named(Refinement):
    """What `pattern.named(wildcard)` gives."""

    def __init__(self, inner: Pattern | Term, wildcard: Wildcard) -> None:
        super().__init__(pattern_of(inner))
        self.wildcard = wildcard

    def parts(self) -> tuple[Pattern, ...]:
        return self.inner, self.wildcard

    def match(self, code: Code, subject: str) -> None:
        self.inner.match(code, subject)
        self.wildcard.match(code, subject)

    def build(self, code: Code) -> str:
        return self.wildcard.build(code)

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        return self.inner.covers(other, seen) and self.wildcard.covers(other, seen)

    def __repr__(self) -> str:
        return f"{self.inner!r}.named({self.wildcard.name!r})"


def parameters_of(function: Guard) -> dict[str, bool]:
    """The names that a function takes, each with whether it must be given."""
    return {
        p.name: p.default is Parameter.empty
        for p in signature(function).parameters.values()
        if p.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    }


class Guarded(Refinement):
    """What `pattern.where(condition)` gives."""

    def __init__(self, inner: Pattern, condition: Guard) -> None:
        super().__init__(inner)
        self.condition = condition

    def match(self, code: Code, subject: str) -> None:
        self.inner.match(code, subject)
        context = ", ctx=ctx" if "ctx" in parameters_of(self.condition) else ""
        test = f"{code.constant(self.condition)}({subject}{context})"
        code.require(test, self.condition, "the guard to hold", subject)

    def __repr__(self) -> str:
        return f"{self.inner!r}.where({getattr(self.condition, '__name__', '...')})"


class OfKind(Refinement):
    """Its wildcard gets the node itself, not a variable that names it."""

    def __init__(self, inner: Pattern, kinds: tuple[type, ...]) -> None:
        super().__init__(inner)
        self.kinds = kinds
        self.looks = not any(issubclass(kind, Variable) for kind in kinds)

    def match(self, code: Code, subject: str) -> None:
        value = code.look(subject) if self.looks else subject
        test = f"{code.constant(KindTest(self.kinds))}[type({value})]"
        code.require(test, self, f"a {self._spelled(' or ')}", value)
        self.inner.match(code, value)

    def admits(self, term: Term) -> bool:
        return not self.looks or (isinstance(term, self.kinds) and self.inner.admits(term))

    def names_a_kind(self) -> bool:
        return self.looks

    def _spelled(self, separator: str) -> str:
        return separator.join(kind.__name__ for kind in self.kinds)

    def __repr__(self) -> str:
        return f"{self.inner!r}.is_a({self._spelled(', ')})"


class Alternatives(Pattern):
    """`a | b`. A wildcard that the matching side lacks is None."""

    looks = False

    def __init__(self, *options: Pattern) -> None:
        self.options: tuple[Pattern, ...] = tuple(
            inner for o in options for inner in (o.options if type(o) is Alternatives else (o,))
        )
        self.language = self.options[0].language

    def parts(self) -> tuple[Pattern, ...]:
        return self.options

    def names(self) -> dict[str, bool]:
        each = [option.names() for option in self.options]
        return {name: all(names.get(name) for names in each) for some in each for name in some}

    def match(self, code: Code, subject: str) -> None:
        new = [name for name in self.names() if name not in code.names]
        functions = [code.fresh() for _ in self.options]
        for function, option in zip(functions, self.options):
            with code.branch(function):
                option.match(code, subject)
                code.line(f"yield ({code.outcome(new)})")
        code.names |= {name: code.fresh() for name in new}
        code.trail = code.trail and code.fresh()
        targets = code.outcome(new)
        code.choose(f"({targets})", f"(m for f in [{', '.join(functions)}] for m in f())")

    def admits(self, term: Term) -> bool:
        return any(option.admits(term) for option in self.options)

    def distance(self, term: Term, ctx: Context) -> int:
        return min(option.distance(term, ctx) for option in self.options)

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        return not self.names() and any(option.covers(other, {}) for option in self.options)

    def __repr__(self) -> str:
        return f"({' | '.join(map(repr, self.options))})"


class DataHole(Hole, ABC):
    """A hole with operators of its own, which becomes a pattern where it is put in one."""

    @abstractmethod
    def as_pattern(self) -> Pattern: ...

    def enclose(self, kind: type[Term], fields: tuple[object, ...]) -> Pattern:
        return NodePattern(kind, fields)


def pattern_of(value: object) -> Pattern:
    """A pattern as it is; a list that holds patterns, item by item; anything else, exactly."""
    if isinstance(value, Pattern):
        return value
    if isinstance(value, DataHole):
        return value.as_pattern()
    if isinstance(value, (list, tuple)) and find_hole(value) is not None:
        return ListPattern(tuple(map(pattern_of, value)))
    return Exact(freeze(value))


class Exact(Pattern):
    """Matches one term or one piece of data."""

    def __init__(self, value: object) -> None:
        self.value = value

    def match(self, code: Code, subject: str) -> None:
        if isinstance(self.value, Term):
            code.compares_classes()
            term = code.constant(self.value)
            test = f"{subject} is {term} or ctx.same({subject}, {term})"
        else:
            key = code.constant(payload_key(self.value))
            test = f"{code.constant(payload_key)}({subject}) == {key}"
        code.require(test, self, brief(self.value), subject)

    def build(self, code: Code) -> str:
        return code.constant(self.value)

    def admits(self, term: Term) -> bool:
        value = self.value
        return not isinstance(value, Term) or not value.interned or value.head == term.head

    def numbers(self) -> set[Hashable]:
        return {self.value.head} if isinstance(self.value, Term) else set()

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        return type(other) is Exact and payload_key(other.value) == payload_key(self.value)

    def __repr__(self) -> str:
        return brief(self.value)


class ListPattern(Pattern):
    """Matches a tuple. With several `*xs`, every split is tried, shortest first."""

    looks = False

    def __init__(self, items: tuple[Pattern, ...]) -> None:
        self.items = items

    def parts(self) -> tuple[Pattern, ...]:
        return self.items

    def match(self, code: Code, subject: str) -> None:
        code.require(f"type({subject}) is tuple", self, "a list", subject)
        self.match_items(code, subject)

    def match_items(self, code: Code, subject: str) -> None:
        rests = sum(type(item) is Rest for item in self.items)
        fixed = len(self.items) - rests
        test = f"len({subject}) {'>=' if rests else '=='} {fixed}"
        code.require(test, self, f"at least {fixed} items" if rests else f"{fixed} items", subject)
        start, offset = "0", 0
        slices = []
        for item in self.items:
            here = f"{start} + {offset}"
            if type(item) is Rest:
                rests -= 1
                last = f"len({subject}) - {fixed}"
                start, offset = code.fresh() if rests else code.let(last), 0
                if rests:
                    code.choose(start, f"range({here}, {last} + 1)")
                slices.append((item.wildcard, f"{subject}[{here}:{start}]"))
            else:
                item.match(code, code.let(f"{subject}[{here}]"))
                fixed, offset = fixed - 1, offset + 1
        for wildcard, part in slices:  # last, so that a failed split copies nothing
            wildcard.match(code, code.let(part))

    def build(self, code: Code) -> str:
        return f"({''.join(f'{item.build(code)}, ' for item in self.items)})"

    def nearest(self, orders: Sequence[tuple[Term, ...]], ctx: Context) -> list[tuple[Term, ...]]:
        """The tuples that come nearest to matching."""
        distances = [sum(p.distance(t, ctx) for p, t in zip(self.items, terms)) for terms in orders]
        return [terms for terms, distance in zip(orders, distances) if distance == min(distances)]

    def leading(self) -> list[Pattern]:
        """The items whose position is fixed."""
        stop = next((i for i, item in enumerate(self.items) if type(item) is Rest), None)
        return list(self.items[:stop])

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        return (
            type(other) is ListPattern
            and len(self.items) == len(other.items)
            and all(mine.covers(its, seen) for mine, its in zip(self.items, other.items))
        )

    def __repr__(self) -> str:
        return repr(list(self.items))


class Commuting(Pattern):
    """A pattern for a node whose two operands, if it `swaps`, may match in either order."""

    swaps = False

    def in_order(self) -> Self:
        """Match the operands only as written, though the operator is commutative."""
        result = copy(self)
        result.swaps = False
        return result

    def against(self, rhs: Pattern) -> Pattern:
        """Swapped, `(x + y) + z` would match its own right side `x + (y + z)` without end."""
        if not (self.swaps and isinstance(rhs, Commuting) and self.covers(rhs, {})):
            return self
        return self if self.in_order().covers(rhs.in_order(), {}) else self.in_order()

    def match_either_order(self, code: Code, operands: ListPattern, orders: str) -> None:
        """Try each of the `orders`. Only the nearest to matching are worth explaining."""
        if code.explaining:
            orders = f"{code.constant(operands.nearest)}({orders}, ctx)"
        code.choose(order := code.fresh(), orders)
        operands.match_items(code, order)

    def covers_in_some_order(
        self, mine: ListPattern, its: ListPattern, seen: dict[str, Pattern], it_swaps: bool
    ) -> bool:
        if it_swaps and not self.swaps:
            return False
        for items in (its.items, its.items[::-1]) if self.swaps else (its.items,):
            if mine.covers(ListPattern(items), attempt := dict(seen)):
                seen |= attempt
                return True
        return False


def list_for_term(place: str, found: object) -> RuleError:
    """The error for a list of patterns where one term goes, which would never match."""
    hint = 'one wildcard is made by `(x,) = wildcards("x")`'
    return RuleError(f"{place} takes a term, found the list {found!r}; {hint}")


class NodePattern(Commuting):
    """What a kind's constructor returns when it is given a pattern. It matches sub-kinds too."""

    def __init__(self, kind: type[Term], values: tuple[object, ...]) -> None:
        self.kind = kind
        self.language = kind
        self.fields = tuple(map(pattern_of, values))
        self.swaps = kind.commutative is True and len(values) == 2
        for field, pattern in zip(kind.parameters, self.fields):
            wrong = type(pattern) is Exact and not isinstance(pattern.value, (Term, type(None)))
            if wrong and field.role is Role.CHILD:
                raise RuleError(f"{kind.__name__}.{field.name} takes a term, found {pattern!r}")
            if type(pattern) is ListPattern and field.role is Role.CHILD:
                raise list_for_term(f"{kind.__name__}.{field.name}", pattern)

    def parts(self) -> tuple[Pattern, ...]:
        return self.fields

    def match(self, code: Code, subject: str) -> None:
        node = code.look(subject)
        test = f"{code.constant(KindTest(self.kind))}[type({node})]"
        code.require(test, self, f"a {self.kind.__name__}", node)
        if code.renames_binders and self.kind.is_scope:
            node = code.let(f"{code.constant(refresh)}({node})")
        if self.swaps:
            both = code.let(f"{node}.children()")
            self.match_either_order(code, ListPattern(self.fields), f"({both}, {both}[::-1])")
            return
        for field, pattern in zip(self.kind.parameters, self.fields):
            left_out = type(pattern) is Exact and pattern.value is None and field.role is Role.CHILD
            if not left_out:
                pattern.match(code, code.let(f"{node}.{field.name}"))

    def build(self, code: Code) -> str:
        fields = ", ".join(pattern.build(code) for pattern in self.fields)
        return code.made(f"{code.constant(constructor(self.kind))}({fields})")

    def admits(self, term: Term) -> bool:
        return isinstance(term, self.kind)

    def operands(self) -> Sequence[Sequence[Pattern]]:
        leading: list[Pattern] = []
        for field, pattern in zip(self.kind.parameters, self.fields):
            if field.role is Role.CHILD:
                leading.append(pattern)
            elif field.role is Role.CHILDREN or field.may_nest_terms:
                if field.role is Role.CHILDREN and type(pattern) is ListPattern:
                    leading += pattern.leading()
                break
        return [leading, leading[::-1]] if self.swaps else [leading]

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        if type(other) is Exact and type(other.value) is self.kind:
            values = [getattr(other.value, field.name) for field in self.kind.parameters]
            other = NodePattern(self.kind, tuple(values))
        if type(other) is not NodePattern or not issubclass(other.kind, self.kind):
            return False
        mine, its = ListPattern(self.fields), ListPattern(other.fields[: len(self.fields)])
        return self.covers_in_some_order(mine, its, seen, other.swaps)

    def __repr__(self) -> str:
        return f"{self.kind.__name__}({', '.join(map(repr, self.fields))})"
