"""Patterns that follow the structure of terms: nodes, lists, and fixed values."""

from __future__ import annotations

from typing import Any

from termir.term import Role, Term, brief, constructor, find_hole, freeze, payload_key

from .code import Code
from .errors import RuleError
from .pattern import KindTest, Pattern, Rest


def pattern_of(value: Any) -> Pattern:
    """A pattern as it is; a list that holds patterns, item by item; anything else, exactly."""
    if isinstance(value, Pattern):
        return value
    if find_hole(value) is not None:
        return ListPattern(tuple(map(pattern_of, value)))
    return Exact(freeze(value))


class Exact(Pattern):
    """Matches one term or one piece of data."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def match(self, code: Code, subject: str) -> None:
        if isinstance(self.value, Term):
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

    def numbers(self) -> set[Any]:
        return {self.value.head} if isinstance(self.value, Term) else set()

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        return type(other) is Exact and bool(payload_key(other.value) == payload_key(self.value))

    def __repr__(self) -> str:
        return brief(self.value)


class ListPattern(Pattern):
    """Matches a tuple. With several `*xs`, every split is tried, shortest first."""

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
        code.require(test, self, f"{'at least ' * bool(rests)}{fixed} items", subject)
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


class NodePattern(Pattern):
    """What a kind's constructor returns when it is given a pattern. It matches sub-kinds too."""

    def __init__(self, kind: Any, values: tuple[Any, ...]) -> None:
        self.kind = self.language = kind
        self.fields = tuple(map(pattern_of, values))
        for field, pattern in zip(kind.parameters, self.fields):
            wrong = type(pattern) is Exact and not isinstance(pattern.value, (Term, type(None)))
            if wrong and field.role is Role.CHILD:
                raise RuleError(f"{kind.__name__}.{field.name} takes a term, found {pattern!r}")

    def parts(self) -> tuple[Pattern, ...]:
        return self.fields

    def match(self, code: Code, subject: str) -> None:
        node = code.look(subject)
        test = f"{code.constant(KindTest(self.kind))}[type({node})]"
        code.require(test, self, f"a {self.kind.__name__}", node)
        for field, pattern in zip(self.kind.parameters, self.fields):
            left_out = type(pattern) is Exact and pattern.value is None and field.role is Role.CHILD
            if not left_out:
                pattern.match(code, code.let(f"{node}.{field.name}"))

    def build(self, code: Code) -> str:
        fields = ", ".join(pattern.build(code) for pattern in self.fields)
        return f"{code.constant(constructor(self.kind))}({fields})"

    def admits(self, term: Term) -> bool:
        return isinstance(term, self.kind)

    def admits_children(self, children: tuple[Term, ...]) -> bool:
        leading: list[Pattern] = []
        for field, pattern in zip(self.kind.parameters, self.fields):
            if field.role is Role.CHILD:
                leading.append(pattern)
            elif field.role is Role.CHILDREN or field.may_nest_terms:
                if field.role is Role.CHILDREN and type(pattern) is ListPattern:
                    leading += pattern.leading()
                break
        return all(pattern.admits(child) for pattern, child in zip(leading, children))

    def covers(self, other: Pattern, seen: dict[str, Pattern]) -> bool:
        other = other.plain()
        if type(other) is Exact and type(other.value) is self.kind:
            values = [getattr(other.value, field.name) for field in self.kind.parameters]
            other = NodePattern(self.kind, tuple(values))
        return (
            type(other) is NodePattern
            and issubclass(other.kind, self.kind)
            and all(mine.covers(its, seen) for mine, its in zip(self.fields, other.fields))
        )

    def __repr__(self) -> str:
        return f"{self.kind.__name__}({', '.join(map(repr, self.fields))})"
