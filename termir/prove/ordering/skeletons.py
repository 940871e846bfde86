"""Patterns as first-order terms, without their attributes and guards, for orders and overlaps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from numbers import Number
from typing import NamedTuple, TypeAlias

from pyrsistent import PMap, pmap

from termir.ir import Call, Constant, Op, PrimValue, ShapeExpr, Tuple, TupleGetItem
from termir.ir.patterns import CallPattern, ScalarPattern
from termir.rewrite import Alternatives, Exact, Named, Pattern, Rule, Wildcard
from termir.rewrite.formula import Computed
from termir.rewrite.pattern import ListPattern, NodePattern, OfKind, Refinement, Rest
from termir.term import Kind, Role, Term, Variable

from ..errors import Unmodelled

_LEAVES = Constant, PrimValue, ShapeExpr, Variable
"""Each of these kinds is one symbol, since patterns compare their contents loosely."""


def is_leaf(kind: type[Term]) -> bool:
    """So is a user's literal that changes its data as it is made."""
    is_literal = all(field.plain for field in kind.parameters)
    return issubclass(kind, _LEAVES) or (is_literal and hasattr(kind, "_prepare"))


class Node(NamedTuple):
    """`head` is an operator, a kind of node, `tuple` for a list, or the text of a piece of data."""

    head: object
    args: tuple[Skeleton, ...] = ()
    source: object = None
    """The pattern or the term that it stands for."""

    @property
    def commutes(self) -> bool:
        return isinstance(self.head, (Op, Kind)) and getattr(self.head, "commutative", None) is True


Skeleton: TypeAlias = Node | str
"""A string is a variable."""


def variables(term: Skeleton) -> list[str]:
    return [part for part in subterms(term) if isinstance(part, str)]


def subterms(term: Skeleton) -> list[Skeleton]:
    found = [term]
    for part in found:
        found += () if isinstance(part, str) else part.args
    return found


def left_sides(rule: Rule, suffix: str = "") -> list[Skeleton]:
    """One for each choice of operators, kinds and alternatives. `suffix` ends each variable."""
    return [left for left, _ in matches(rule, suffix)]


class Binding(NamedTuple):
    value: Skeleton
    is_term: bool


_Bindings: TypeAlias = PMap[str, Binding]


def matches(rule: Rule, suffix: str) -> Iterator[tuple[Skeleton, _Bindings]]:
    serial = count()

    def bind(name: str, value: Skeleton, is_term: bool, bound: _Bindings) -> _Bindings:
        return bound if name == "_" or name in bound else bound.set(name, Binding(value, is_term))

    def fresh(name: str = "_") -> str:
        return (f"_{next(serial)}" if name == "_" else name) + suffix

    def each(
        items: Sequence[tuple[Pattern, bool]], bound: _Bindings
    ) -> Iterator[tuple[tuple[Skeleton, ...], _Bindings]]:
        if not items:
            yield (), bound
            return
        for first, after in one(*items[0], bound):
            yield from (((first, *rest), last) for rest, last in each(items[1:], after))

    def one(
        pattern: Pattern, is_term: bool, bound: _Bindings
    ) -> Iterator[tuple[Skeleton, _Bindings]]:
        match pattern:
            case Wildcard(name=name):
                value = bound[name].value if name in bound else fresh(name)
                yield value, bind(name, value, is_term, bound)
            case Rest(wildcard=Wildcard(name=name)):
                rest = Node(Rest, (fresh(name),))
                yield rest, bind(name, Node(tuple, (rest,)), False, bound)
            case Named():
                for value, after in one(pattern.inner, is_term, bound):
                    yield value, bind(pattern.wildcard.name, value, is_term, after)
            case OfKind(inner=inner) if pattern.kinds == (Constant,):
                leaf = Node(Constant, (), pattern)
                name = root.name if isinstance(root := inner.plain(), Wildcard) else "_"
                yield leaf, bind(name, leaf, True, bound)
            case Refinement():
                yield from one(pattern.inner, is_term, bound)
            case Alternatives():
                for option in pattern.options:
                    yield from one(option, is_term, bound)
            case ScalarPattern():
                yield Node(Constant, (), pattern), bound
            case Exact():
                yield of_value(pattern.value), bound
            case ListPattern():
                for items, after in each([(item, True) for item in pattern.items], bound):
                    yield Node(tuple, items), after
            case NodePattern() if not issubclass(Call, pattern.kind):
                for kind in _kinds_under(pattern.kind):
                    if is_leaf(kind):
                        yield Node(kind, (), pattern), bound
                        continue
                    for args, after in each(_fields(pattern, kind), bound):
                        yield Node(kind, args, pattern), after
            case CallPattern():
                family = "_" if pattern.family is None else pattern.family.name
                for op in pattern.ops:
                    if family not in bound or bound[family].value == Node(op):
                        start = bind(family, Node(op), False, bound)
                        for args, after in each([(a, True) for a in pattern.args.items], start):
                            yield Node(op, args, pattern), after
            case _:
                raise Unmodelled(f"the pattern {pattern!r} is not first-order")

    return one(rule.lhs, True, pmap())


def _kinds_under(kind: type[Term]) -> list[type[Term]]:
    """All that a pattern of this kind matches. An abstract one stands for those yet to come."""
    found = [kind]
    for known in found:
        # Each kind also has a writable twin, which declares nothing and has no terms.
        found += [s for s in known.__subclasses__() if s not in found and "declared" in vars(s)]
    return found


def _fields(pattern: NodePattern, kind: type[Term]) -> list[tuple[Pattern, bool]]:
    """A child that is left out matches anything, as does a field that only a sub-kind has."""
    given = {field.name: part for field, part in zip(pattern.kind.parameters, pattern.fields)}
    fields: list[tuple[Pattern, bool]] = []
    for field in kind.parameters:
        part, is_term = given.get(field.name), field.role is Role.CHILD
        is_open = part is None or (is_term and isinstance(part, Exact) and part.value is None)
        fields.append((Wildcard("_") if part is None or is_open else part, is_term))
    return fields


def built(pattern: Pattern, bound: _Bindings, is_term: bool) -> Skeleton:
    """What a right side makes. Where a term is due, a constructor would convert data to one."""
    match pattern:
        case Wildcard(name=name) | Named(wildcard=Wildcard(name=name)):
            if name in bound and bound[name].is_term >= is_term:
                return bound[name].value
            if is_term:
                raise Unmodelled(f"its right side makes a term of the data {name}")
            return name
        case Refinement():
            return built(pattern.inner, bound, is_term)
        case ScalarPattern():
            return Node(Constant)
        case Exact(value=value):
            return Node(Constant) if is_term and isinstance(value, Number) else of_value(value)
        case ListPattern() if not is_term:
            return Node(tuple, _items(pattern, bound))
        case NodePattern(kind=kind) if is_leaf(kind):
            return Node(kind)
        case NodePattern(kind=kind) if kind is not Call:
            if hasattr(kind, "_prepare") and kind not in (Tuple, TupleGetItem):
                raise Unmodelled(f"{kind.__name__} changes its fields when it is made")
            fields = zip(kind.parameters, pattern.fields)
            return Node(kind, tuple(built(p, bound, f.role is Role.CHILD) for f, p in fields))
        case CallPattern(family=family):
            chosen = Node(pattern.only_op) if family is None else bound[family.name].value
            if isinstance(chosen, Node):
                return Node(chosen.head, _items(pattern.args, bound, chosen.head))
    raise Unmodelled(f"the pattern {pattern!r} is not first-order")


def _items(pattern: ListPattern, bound: _Bindings, op: object = None) -> tuple[Skeleton, ...]:
    def is_shape(position: int) -> bool:
        return isinstance(op, Op) and op.operand(position).sort == "ShapeType"

    items: list[Skeleton] = []
    for item in pattern.items:
        if isinstance(item, Computed) and item.formula.op != "wildcard" and is_shape(len(items)):
            items.append(Node(ShapeExpr))
        elif not isinstance(item, Rest):
            items.append(built(item, bound, is_term=True))
        elif isinstance(whole := built(item.wildcard, bound, False), Node) and whole.head is tuple:
            items += whole.args
        else:
            raise Unmodelled(f"its right side spreads {item.wildcard!r}, which is no list pattern")
    return tuple(items)


def of_value(value: object) -> Node:
    if type(value) is Call:
        return Node(value.op, tuple(map(of_value, value.args)), value)
    if type(value) is tuple:
        return Node(tuple, tuple(map(of_value, value)))
    if not isinstance(value, Term):
        return Node(repr(value), (), value)
    fields = () if is_leaf(type(value)) else type(value).parameters
    return Node(type(value), tuple(of_value(getattr(value, f.name)) for f in fields), value)


def substituted(term: Skeleton, known: dict[str, Skeleton]) -> Skeleton:
    if isinstance(term, str):
        return substituted(known[term], known) if term in known else term
    return term._replace(args=tuple(substituted(arg, known) for arg in term.args))


def unifiers(
    pairs: Sequence[tuple[Skeleton, Skeleton]], known: dict[str, Skeleton]
) -> Iterator[dict[str, Skeleton]]:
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
