"""What a guard or a right side is given in place of terms, and all that it may ask of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

import z3

from termir.language import Language, Sort
from termir.language.declaration import binders_over, field_values
from termir.term import Role, Symbol, Term, Variable

from ..errors import Unmodelled
from .branches import branch
from .integers import Number, lifted, z3_sort


class StandIn:
    """A term that is partly known. Its own attributes end in `_`, to leave room for fields."""

    def __bool__(self) -> NoReturn:
        raise Unmodelled("it asks for the truth of a term")

    def __hash__(self) -> int:
        raise Unmodelled("it hashes a term")

    def __eq__(self, other: object) -> bool:
        return are_same(self, other)

    def __getattr__(self, name: str) -> object:
        node = resolved(self)
        if not isinstance(node, Node) or name not in node.fields_:
            raise Unmodelled(f"it uses `{name}` of a term")
        return node.fields_[name]


@dataclass(eq=False, repr=False)
class Var(StandIn):
    """A variable that is bound, or that a pattern names. It differs from every other `Var`."""

    symbol_: Term
    __hash__ = object.__hash__


@dataclass(eq=False, repr=False)
class Node(StandIn):
    kind_: type[Term]
    fields_: Mapping[str, object]


@dataclass(eq=False, repr=False)
class Unknown(StandIn):
    """Any term of a sort, which may use any free variables, and of the `Var`s those in `uses_`."""

    name_: str
    sort_: Sort
    uses_: list[Var]
    language_: Language
    known_: StandIn | None = None
    """What it has turned out to be on this branch."""
    is_not_: list[type] = field(default_factory=list)
    is_variable_: bool = False


@dataclass(eq=False, repr=False)
class Substituted(StandIn):
    body_: StandIn
    values_: list[tuple[Var, StandIn]]


def resolved(value: object) -> object:
    while isinstance(value, Unknown) and value.known_ is not None:
        value = value.known_
    return value


def children(node: Node) -> Iterator[tuple[StandIn, list[object]]]:
    """Each child that is no binder, with the variables that the node binds in it."""
    for own in node.kind_.parameters:
        bound = [resolved(node.fields_[f.name]) for f in binders_over(node.kind_, own)]
        for child in field_values(own, node.fields_[own.name]) if own.over is None else ():
            if isinstance(child, StandIn):
                yield child, bound


def fresh_value(name: str, sort: Sort) -> Number:
    """Any value. The name is the same each time that this branch is run."""
    return lifted(z3.Const(name, z3_sort(sort)), sort)


def become(unknown: Unknown, kind: type[Term]) -> None:
    if kind.is_scope or any(each.role is Role.CHILDREN for each in kind.parameters):
        raise Unmodelled(f"it looks into a {kind.__name__} that its pattern does not spell")
    fields: dict[str, object] = {}
    for each, sort in unknown.language_.fields(kind):
        name = f"{unknown.name_}.{each.name}"
        is_data = each.role is Role.DATA
        fields[each.name] = (
            fresh_value(name, sort)
            if is_data
            else Unknown(name, sort, list(unknown.uses_), unknown.language_)
        )
    unknown.known_ = Node(kind, fields)


def is_instance(value: object, group: type | tuple[type, ...]) -> bool:
    match resolved(value):
        case Var(symbol):
            return isinstance(symbol, group)
        case Node(kind):
            return issubclass(kind, group)
        case Unknown() as unknown:
            return _turns_out(unknown, group)
        case Number() | StandIn():
            raise Unmodelled("it asks for the class of a computed value")
    return isinstance(value, group)


def _turns_out(unknown: Unknown, group: type | tuple[type, ...]) -> bool:
    """A branch for each kind of the group that the term may have, and one for none of them."""
    signatures = unknown.language_.signatures
    kinds: list[type[Term]] = [k for k, each in signatures.items() if each.result == unknown.sort_]
    kinds = [Symbol, *([] if unknown.is_variable_ else kinds)]
    possible = [kind for kind in kinds if kind not in unknown.is_not_]
    inside = [kind for kind in possible if issubclass(kind, group)]
    if len(inside) == len(possible) > 1:
        return True
    kind = branch().choose([*inside, *[None] * (len(inside) < len(possible))])
    if kind is None:
        unknown.is_not_ += inside
    elif issubclass(kind, Variable):
        unknown.is_variable_ = True
    else:
        become(unknown, kind)
    return kind is not None


def are_same(a: object, b: object) -> bool:
    """`a is b`, of two terms or of their fields."""
    a, b = resolved(a), resolved(b)
    if a is b:
        return True
    if isinstance(a, (Term, Substituted)) or isinstance(b, (Term, Substituted)):
        raise Unmodelled("it compares a term that cannot be followed")
    if not (isinstance(a, StandIn) and isinstance(b, StandIn)):
        if isinstance(a, tuple) and isinstance(b, tuple):
            return len(a) == len(b) and all(map(are_same, a, b))
        return not isinstance(a, StandIn) and not isinstance(b, StandIn) and bool(a == b)
    if isinstance(a, Node) and isinstance(b, Node):
        return a.kind_ is b.kind_ and are_same((*a.fields_.values(),), (*b.fields_.values(),))
    unknown, other = (a, b) if isinstance(a, Unknown) else (b, a)
    if not isinstance(unknown, Unknown):
        return False
    if isinstance(other, Node):
        return is_instance(unknown, other.kind_) and are_same(unknown, other)
    if branch().choose((False, True)):
        if not isinstance(other, Unknown) or other.sort_ == unknown.sort_:
            unknown.known_ = other
            return True
        raise Unmodelled("it compares terms of different sorts")
    return False


@dataclass(eq=False)
class KindOf:
    """`type(term)`, which one may only compare with a kind."""

    term: StandIn
    language: Language

    def __eq__(self, kind: object) -> bool:
        if not isinstance(kind, type) or self.language.kinds_under(kind) not in ([], [kind]):
            raise Unmodelled("it compares the kind of a term with a group of kinds")
        return kind in (Symbol, *self.language.signatures) and is_instance(self.term, kind)

    def __getattr__(self, name: str) -> NoReturn:
        raise Unmodelled(f"it uses `{name}` of a term's kind")


@dataclass
class FreeVariables:
    """`free_vars(term)`, of which one may ask only whether it holds a variable."""

    term: object

    def __contains__(self, variable: object) -> bool:
        variable = resolved(variable)
        if not isinstance(variable, Var):
            return branch().choose((False, True))
        match resolved(self.term):
            case Var() as other:
                return other is variable
            case Node() as node:
                parts = [c for c, bound in children(node) if all(v is not variable for v in bound)]
                return any(variable in FreeVariables(part) for part in parts)
            case Unknown() as unknown:
                others = [each for each in unknown.uses_ if each is not variable]
                if len(others) < len(unknown.uses_) and branch().choose((False, True)):
                    return True
                unknown.uses_ = others
                return False
        raise Unmodelled("it asks for the free variables of a term that cannot be followed")

    def __bool__(self) -> NoReturn:
        raise Unmodelled("it asks whether a term has any free variables")

    def __eq__(self, other: object) -> NoReturn:
        raise Unmodelled("it compares the free variables of a term")
