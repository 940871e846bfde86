"""Patterns as first-order terms, without their attributes and guards, for orders and overlaps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import Any, NamedTuple, TypeAlias

from termir.ir import Call, CallPattern, Constant, Op, ScalarPattern
from termir.rewrite import (
    Alternatives,
    Exact,
    ListPattern,
    Named,
    NodePattern,
    OfKind,
    Pattern,
    Refinement,
    Rest,
    Rule,
    Wildcard,
)
from termir.term import Term

from .reading import subpatterns
from .tensors import Unmodelled


class Node(NamedTuple):
    """`head` is an operator, a kind of node, `tuple` for a list, or the text of a piece of data."""

    head: Any
    args: tuple[Skeleton, ...] = ()
    source: Any = None
    """The pattern or the term that it stands for."""

    @property
    def commutes(self) -> bool:
        return type(self.head) is Op and self.head.commutative


Skeleton: TypeAlias = Node | str
"""A string is a variable."""


def variables(term: Skeleton) -> list[str]:
    return [part for part in subterms(term) if isinstance(part, str)]


def subterms(term: Skeleton) -> list[Skeleton]:
    found = [term]
    for part in found:
        found += () if isinstance(part, str) else part.args
    return found


def sides(rule: Rule, suffix: str = "") -> Iterator[tuple[Skeleton, Skeleton | None]]:
    """The two sides for each member of its families and each of its alternatives.

    The right one is None if it is computed. `suffix` keeps two rules' variables apart.
    """
    parts = subpatterns(rule.lhs)
    families = {_family(part): part.ops for part in parts if type(part) is CallPattern}
    forks = [part for part in parts if type(part) is Alternatives]
    for ops in product(*families.values()):
        for options in product(*[fork.options for fork in forks]):
            choices = dict(zip(families, ops)) | dict(zip(forks, options))
            translate = _Translation(choices, suffix)
            translate(rule.lhs)  # so that each name is known before any of its uses
            yield translate(rule.lhs), translate(rule.rhs) if rule.is_equation else None


def _family(call: CallPattern) -> Any:
    """Equal for calls that must have one operator."""
    return call if call.family is None or call.family.name == "_" else call.family.name


class _Translation:
    def __init__(self, choices: dict[Any, Any], suffix: str) -> None:
        self.choices, self.suffix = choices, suffix
        self.named: dict[str, Skeleton] = {}
        self.serial = count()

    def __call__(self, pattern: Pattern) -> Skeleton:
        match pattern:
            case Wildcard(name="_"):
                return f"_{next(self.serial)}{self.suffix}"
            case Wildcard():
                return self.named.get(pattern.name, pattern.name + self.suffix)
            case Rest():
                return Node(Rest, (self(pattern.wildcard),))
            case Named():
                return self.named.setdefault(pattern.wildcard.name, self(pattern.inner))
            case OfKind(kinds=(kind,)) if kind is Constant and type(pattern.plain()) is Wildcard:
                name = vars(pattern.plain())["name"]
                return self.named.setdefault(name, Node(Constant, (), pattern))
            case Refinement():
                return self(pattern.inner)
            case Alternatives():
                return self(self.choices[pattern])
            case ScalarPattern():
                return Node(Constant, (), pattern)
            case Exact():
                return of_value(pattern.value)
            case ListPattern():
                return Node(tuple, tuple(map(self, pattern.items)))
            case NodePattern() if pattern.kind is not Call:
                return Node(pattern.kind, tuple(map(self, pattern.fields)), pattern)
            case CallPattern():
                op = pattern.only_op or self.choices[_family(pattern)]
                return Node(op, tuple(map(self, pattern.args.items)), pattern)
        raise Unmodelled(f"the pattern {pattern!r} is not first-order")


def of_value(value: Any) -> Node:
    if type(value) is Call:
        return Node(value.op, tuple(map(of_value, value.args)), value)
    if type(value) is tuple:
        return Node(tuple, tuple(map(of_value, value)))
    if not isinstance(value, Term):
        return Node(repr(value), (), value)
    is_leaf = type(value) is Constant or not value.interned
    fields = () if is_leaf else type(value).parameters
    return Node(type(value), tuple(of_value(getattr(value, f.name)) for f in fields), value)


def substituted(term: Skeleton, known: dict[str, Skeleton]) -> Skeleton:
    if isinstance(term, str):
        return substituted(known[term], known) if term in known else term
    return term._replace(args=tuple(substituted(arg, known) for arg in term.args))


def unifiers(
    pairs: Sequence[tuple[Skeleton, Skeleton]], known: dict[str, Skeleton]
) -> Iterator[Any]:
    """The most general ways to make each pair equal, trying both orders where operands commute."""
    if not pairs:
        yield known
        return
    (a, b), *rest = pairs
    a, b = substituted(a, known), substituted(b, known)
    if isinstance(a, str) or isinstance(b, str):
        name, other = (a, b) if isinstance(a, str) else (str(b), a)
        if name == other:
            yield from unifiers(rest, known)
        elif name not in variables(other):
            yield from unifiers(rest, known | {name: other})
    elif a.head == b.head:
        for items in _alignments(a, b):
            yield from unifiers([*items, *rest], known)


def is_rest(term: Skeleton) -> bool:
    return isinstance(term, Node) and term.head is Rest


def _alignments(a: Node, b: Node) -> Iterator[list[tuple[Skeleton, Skeleton]]]:
    """What follows a `*xs` on either side is left to the real matchers."""
    stops = [i for node in (a, b) for i, arg in enumerate(node.args) if is_rest(arg)]
    if stops or len(a.args) == len(b.args):
        for args in (b.args, b.args[::-1])[: 1 + b.commutes]:
            yield list(zip(a.args, args))[: min(stops, default=None)]
