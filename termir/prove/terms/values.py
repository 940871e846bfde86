"""The value of a stand-in in Z3, by the same meanings that evaluate terms.

A wildcard's term may use the variables that are bound around it, so its value is an uninterpreted
function of theirs. So is whether it has a value at all.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import z3

from termir.language import Sort
from termir.language.declaration import binders_over, field_values
from termir.term import Role, Term

from ..errors import Unmodelled
from .branches import Raised, explore
from .integers import Number, is_member, lifted, wrapped, z3_sort
from .standins import Node, Substituted, Unknown, Var, children, resolved
from .tracer import Body, Tracer

Environment = Mapping[Term, z3.ExprRef]


class Value(NamedTuple):
    term: z3.ExprRef
    is_defined: z3.BoolRef


class Valuation:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer, self.language = tracer, tracer.language
        self.sorts: dict[Term, Sort] = {}
        """That of each variable, by the places where it stands."""

    def obligations(self, stand_in: object, sort: Sort) -> list[z3.BoolRef]:
        """What must hold of its data for it to be well sorted. Its variables get their sorts."""
        match resolved(stand_in):
            case Var(symbol) if self.sorts.setdefault(symbol, sort) == sort:
                return []
            case Unknown(sort_=its) if its == sort:
                return []
            case Substituted(body, values):
                parts = [(value, self.sorts[variable.symbol_]) for variable, value in values]
                return [c for part in [(body, sort), *parts] for c in self.obligations(*part)]
            case Node(kind, fields) if self.language.signature(kind).result == sort:
                found = []
                for field, its in self.language.fields(kind):
                    if field.over is not None and not isinstance(resolved(fields[field.name]), Var):
                        raise Unmodelled("it binds a term that may not be a variable")
                    for item in field_values(field, fields[field.name]):
                        is_data = field.role is Role.DATA
                        found += _membership(item, its) if is_data else self.obligations(item, its)
                return found
        return [z3.BoolVal(False)]

    def value(self, stand_in: object, environment: Environment) -> Value:
        """Of one that is well sorted."""
        match resolved(stand_in):
            case Var(symbol):
                return Value(self._variable(symbol, environment), z3.BoolVal(True))
            case Unknown(name, sort, uses):
                args = [self._variable(variable.symbol_, environment) for variable in uses]
                domain = [arg.sort() for arg in args]
                value = z3.Function(name, *domain, z3_sort(sort))(*args)
                return Value(value, z3.Function(f"{name}?", *domain, z3.BoolSort())(*args))
            case Substituted(body, pairs):
                values = {var.symbol_: self.value(term, environment) for var, term in pairs}
                inner = {**environment, **{var: value.term for var, value in values.items()}}
                result = self.value(body, inner)
                needs = [each.is_defined for each in (result, *values.values())]
                return Value(result.term, z3.And(*needs))
            case Node() as node:
                return self._applied(node, environment)
        raise Unmodelled("its right side is not a term")

    def _variable(self, symbol: Term, environment: Environment) -> z3.ExprRef:
        if symbol in environment:
            return environment[symbol]
        if symbol not in self.sorts:
            raise Unmodelled("the sort of one of its variables is not known")
        return z3.Const(self.name_of(symbol), z3_sort(self.sorts[symbol]))

    def name_of(self, symbol: Term) -> str:
        return f"variable!{list(self.sorts).index(symbol)}"

    def _applied(self, node: Node, environment: Environment) -> Value:
        """The branches of a meaning are joined here, so that they do not multiply."""
        meaning, _, sort = self.language.signature(node.kind_)
        sorts = dict(self.language.fields(node.kind_))
        strict: list[z3.BoolRef] = []
        entered: list[z3.BoolRef] = []

        def number(child: object, its: Sort, scope: Environment, needs: list[z3.BoolRef]) -> Number:
            value = self.value(child, scope)
            needs.append(value.is_defined)
            return lifted(value.term, its)

        def body(child: object, its: Sort, bound: list[Var], *values: object) -> Number:
            if len(values) != len(bound):
                raise Unmodelled("a meaning calls a body with the wrong number of values")
            inner = {v.symbol_: wrapped(x, self.sorts[v.symbol_]) for v, x in zip(bound, values)}
            return number(child, its, {**environment, **inner}, entered)

        operands: list[object] = []
        for field in (field for field in sorts if field.over is None):
            binders = [resolved(node.fields_[f.name]) for f in binders_over(node.kind_, field)]
            bound = [each for each in binders if isinstance(each, Var)]
            items = [
                item
                if field.role is Role.DATA
                else Body(partial(body, item, sorts[field], bound))
                if bound
                else number(item, sorts[field], environment, strict)
                for item in field_values(field, node.fields_[field.name])
            ]
            operands.append(tuple(items) if field.role is Role.CHILDREN else items[0])

        def run() -> Value:
            entered.clear()
            try:
                result = wrapped(self.tracer.call(meaning, *operands), sort)
            except (Raised, ArithmeticError, ValueError):
                return Value(wrapped(0, sort), z3.BoolVal(False))
            return Value(result, z3.And(*entered))

        *others, (_, joined) = explore(run, prunes=False)
        for condition, value in reversed(others):
            joined = Value(*[z3.If(condition, a, b) for a, b in zip(value, joined)])
        return Value(joined.term, z3.And(joined.is_defined, *strict))


def _membership(datum: object, sort: Sort) -> list[z3.BoolRef]:
    return [is_member(datum, sort) if isinstance(datum, Number) else z3.BoolVal(datum in sort)]


def free_uses(stand_in: object) -> set[tuple[str, Term]]:
    """The variables that may be free in it: each with the wildcard that it is in, or with ""."""
    match resolved(stand_in):
        case Var(symbol):
            return {("", symbol)}
        case Unknown(name, _, uses):
            return {(name, variable.symbol_) for variable in uses}
        case Substituted(body, pairs):
            inner = _without(free_uses(body), [variable for variable, _ in pairs])
            return inner.union(*[free_uses(value) for _, value in pairs])
        case Node() as node:
            return {use for c, bound in children(node) for use in _without(free_uses(c), bound)}
    return set()


def _without(uses: set[tuple[str, Term]], bound: list[Var] | list[object]) -> set[tuple[str, Term]]:
    symbols = {each.symbol_ for each in bound if isinstance(each, Var)}
    return {use for use in uses if use[1] not in symbols}
