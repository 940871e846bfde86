"""The most general term that a left side matches, on each branch, and what the rule makes of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from termir.language import Language, Sort
from termir.language.declaration import binders_over
from termir.rewrite import (
    Alternatives,
    Exact,
    Formula,
    Guarded,
    Named,
    Pattern,
    Rule,
    Wildcard,
    parameters_of,
)
from termir.rewrite.formula import Computed
from termir.rewrite.pattern import ListPattern, NodePattern, OfKind, Refinement
from termir.term import Field, Role, Symbol, Term, Variable, postorder

from ..errors import Unmodelled
from .branches import Raised, branch
from .standins import Node, StandIn, Unknown, Var, are_same, fresh_value, is_instance
from .tracer import Tracer

_FORMULAS = {"+": "add", "-": "sub", "*": "mul", "//": "floordiv", "%": "mod", "==": "eq"}
_FORMULAS |= {"!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


class Declined(Exception):
    """On this branch the rule does not fire."""


def _binders(pattern: Pattern) -> Iterator[Pattern]:
    for part in pattern.subpatterns():
        if isinstance(part, NodePattern):
            yield from (p for f, p in zip(part.kind.parameters, part.fields) if f.over is not None)


class Firing:
    """`commutes` says of a kind whether its operands' order is known not to matter."""

    def __init__(self, language: Language, rule: Rule, commutes: Callable[[type[Term]], bool]):
        self.language, self.rule, self.commutes = language, rule, commutes
        self.tracer = Tracer(language)
        self.match: dict[str, object] = {}
        self.doubt: Unmodelled | None = None
        """Why a condition was taken to hold without being followed."""
        self._serial = count()
        self._conditions: list[Callable[[], object]] = []
        self._unknowns: list[Unknown] = []
        self._bound: list[Var] = []
        binders = list(_binders(rule.lhs))
        self._binder_names = {name for binder in binders for name in binder.names()}
        are_named = all(isinstance(each, Wildcard) and each.name != "_" for each in binders)
        self._are_apart = rule.hygiene.is_needed and are_named and not self._named_variables()
        """Whether the engine first renames the binders apart from each other and the free ones."""

    def _named_variables(self) -> list[Term]:
        exact = [part.value for part in self.rule.lhs.subpatterns() if isinstance(part, Exact)]
        terms = postorder(*[value for value in exact if isinstance(value, Term)])
        return [term for term in terms if isinstance(term, Variable)]

    def left(self, sort: Sort) -> StandIn:
        """Raises `Declined` on a branch where no term of the sort matches."""
        term = self._part(self.rule.lhs, None, sort, [])
        for unknown in () if self._are_apart else self._unknowns:
            unknown.uses_ = [*self._bound, *self.tracer.variables.values()]
        if not isinstance(term, StandIn):
            raise Declined
        return term

    def right(self) -> object:
        when, rhs = self.rule.when, self.rule.rhs
        guards: list[Callable[[], object]] = [] if when is None else [partial(self._called, when)]
        for condition in (*self._conditions, *guards):
            try:
                holds = bool(condition())
            except Unmodelled as error:
                holds, self.doubt = True, error
            if not holds:
                raise Declined
        result = self._built(rhs) if isinstance(rhs, Pattern) else self._called(rhs)
        if result is None:
            raise Declined
        return self.tracer.stand_in(result)

    def _called(self, function: Callable[..., object]) -> object:
        if isinstance(function, Formula):
            return self._computed(function)
        names = parameters_of(function)
        if "ctx" in names:
            raise Unmodelled("it asks about its context")
        known = dict.fromkeys(self.rule.lhs.names()) | self.match
        return self.tracer.call(function, **{name: known[name] for name in names if name in known})

    def _computed(self, formula: object) -> object:
        if not isinstance(formula, Formula):
            return formula
        if formula.op == "wildcard":
            return self.match.get(repr(formula))
        args = list(map(self._computed, formula.args))
        if formula.op in ("&", "|", "~"):
            return (
                all(args) if formula.op == "&" else any(args) if formula.op == "|" else not args[0]
            )
        if formula.op == "is_in":
            return self.tracer.operate("contains", *args[::-1])
        if formula.op in ("minimum", "maximum"):
            return self.tracer.call(min if formula.op == "minimum" else max, *args)
        if formula.op not in _FORMULAS:
            raise Unmodelled(f"its formula uses `{formula.op}`")
        try:
            return self.tracer.operate(_FORMULAS[formula.op], *args)
        except Raised:
            raise Unmodelled("its formula may divide by zero") from None

    def _built(self, pattern: Pattern) -> object:
        match pattern:
            case Wildcard(name=name) | Named(wildcard=Wildcard(name=name)):
                return self.match[name]
            case Refinement():
                return self._built(pattern.inner)
            case Exact():
                return self._written(pattern.value)
            case Computed():
                return self._computed(pattern.formula)
            case ListPattern():
                return tuple(map(self._built, pattern.items))
            case NodePattern():
                return self.tracer.node(pattern.kind, *map(self._built, pattern.fields))
        raise Unmodelled(f"its right side has the pattern {pattern!r}")

    def _written(self, value: object) -> object:
        """The engine keeps a right side's own binders from capturing anything."""
        return self.tracer.stand_in(value, may_name=True)

    def _part(self, pattern: Pattern, field: Field | None, sort: Sort, scope: list[Var]) -> object:
        match pattern:
            case Wildcard(name=name) if name in self.match:
                return self._again(self.match[name], sort, scope)
            case Wildcard(name=name):
                value = self._anything(name, field, sort, scope)
                return value if name == "_" else self.match.setdefault(name, value)
            case Named(wildcard=Wildcard(name=name)):
                value = self._part(pattern.inner, field, sort, scope)
                earlier = self.match.setdefault(name, value)
                self._conditions.append(lambda: are_same(earlier, value))
                return value
            case OfKind():
                value = self._part(pattern.inner, field, sort, scope)
                self._conditions.append(lambda: is_instance(value, pattern.kinds))
                return value
            case Guarded():
                value = self._part(pattern.inner, field, sort, scope)
                self._conditions.append(lambda: self._holds(pattern.condition, value))
                return value
            case Alternatives():
                return self._part(branch().choose(pattern.options), field, sort, scope)
            case Exact(value=None) if field is not None and field.role is Role.CHILD:
                return self._anything("_", field, sort, scope)
            case Exact(value=Term() as term) if term.interned and self._sort_of(type(term)) != sort:
                raise Declined
            case Exact():
                return self._written(pattern.value)
            case ListPattern():
                return tuple(self._part(item, None, sort, scope) for item in pattern.items)
            case NodePattern() if not issubclass(pattern.kind, Variable):
                return self._node(pattern, sort, scope)
        raise Unmodelled(f"its left side has the pattern {pattern!r}")

    def _sort_of(self, kind: type[Term]) -> Sort:
        return self.language.signature(kind).result

    def _holds(self, condition: Callable[..., object], value: object) -> object:
        if "ctx" in parameters_of(condition):
            raise Unmodelled("it asks about its context")
        return self.tracer.call(condition, value)

    def _node(self, pattern: NodePattern, sort: Sort, scope: list[Var]) -> Node:
        kinds = [k for k in self.language.kinds_under(pattern.kind) if self._sort_of(k) == sort]
        if not kinds:
            raise Declined
        kind, parts = branch().choose(kinds), pattern.fields
        if pattern.swaps and not self.commutes(kind):
            parts = branch().choose([parts, parts[::-1]])
        given = {own.name: part for own, part in zip(pattern.kind.parameters, parts)}
        sorts, values = dict(self.language.fields(kind)), dict[str, object]()
        for field in kind.scoping or kind.parameters:
            bound = [values[binder.name] for binder in binders_over(kind, field)]
            inner = [*scope, *[each for each in bound if isinstance(each, Var)]]
            part = given.get(field.name, Wildcard("_"))
            values[field.name] = self._part(part, field, sorts[field], inner)
        return Node(kind, {field.name: values[field.name] for field in kind.parameters})

    def _again(self, value: object, sort: Sort, scope: list[Var]) -> object:
        """A term that also stands outside a binder cannot use its variable, which is bound only."""
        if isinstance(value, Unknown):
            if value.sort_ != sort:
                raise Declined
            value.uses_ = [each for each in value.uses_ if any(each is v for v in scope)]
        return value

    def _anything(self, name: str, field: Field | None, sort: Sort, scope: list[Var]) -> object:
        unique = f"{name}!{next(self._serial)}"
        if name in self._binder_names or (field is not None and field.over is not None):
            named = [self._written(variable) for variable in self._named_variables()]
            others = [] if self._are_apart else [*self._bound, *named]
            variable = branch().choose([Var(Symbol(name)), *others])
            if isinstance(variable, Var) and not any(variable is other for other in others):
                self._bound.append(variable)
            return variable
        if field is not None and field.role is Role.DATA:
            return fresh_value(unique, sort)
        if field is not None and field.role is Role.CHILDREN:
            raise Unmodelled(f"its wildcard {name} stands for any number of terms")
        self._unknowns.append(Unknown(unique, sort, list(scope), self.language))
        return self._unknowns[-1]
