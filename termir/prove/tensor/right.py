"""What a rule's guard and right side make of the stand-ins for its wildcards."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from termir.ir import CallPattern, ScalarPattern
from termir.passes import Together
from termir.rewrite import (
    Computed,
    Exact,
    Formula,
    ListPattern,
    Named,
    NodePattern,
    Pattern,
    Refinement,
    Rest,
    Rule,
    Wildcard,
    parameters_of,
    pattern_of,
)
from termir.term import find_hole

from ..errors import Unmodelled
from ..symbolic.paths import path
from ..tracing import tracer
from ..tracing.standins import Unknown
from ..tracing.tracer import outcome
from . import formulas
from .calls import as_term, is_scalar, scalar
from .graph import Group, Symbolic, tensor_of
from .left import insist
from .terms import Site


def require_guard(rule: Rule, bound: Mapping[str, object]) -> None:
    if isinstance(rule.when, Formula):
        for condition in rule.when.conjuncts():
            path().insist(formulas.holds(condition, bound))
    elif rule.when is not None:
        insist(_called(rule.when, bound))


def right_side(rule: Rule, left: Symbolic, bound: Mapping[str, object]) -> Symbolic:
    """What takes the place of the left side, in one of the cases in which the rule fires."""
    answer = _built(rule.rhs, bound) if isinstance(rule.rhs, Pattern) else _called(rule.rhs, bound)
    if answer is None:
        path().abandon()
    if not isinstance(rule.lhs, Together):
        return _replacement(left, answer)
    roots = left.fields if isinstance(left, Group) else ()
    if not isinstance(answer, (tuple, list)) or len(answer) != len(roots):
        raise Unmodelled("it does not answer with a list that has a term for each root")
    return Group(tuple(map(_replacement, roots, answer)))


def _called(function: Callable[..., object], bound: Mapping[str, object]) -> object:
    given = {**bound, "ctx": Site()}
    return outcome(
        function, **{name: given[name] for name in parameters_of(function) if name in given}
    )


def _replacement(old: Symbolic, answer: object) -> Symbolic:
    if isinstance(answer, Unknown):
        raise Unmodelled(answer.reason_)
    if answer is None:
        return old
    return scalar(answer, tensor_of(old).dtype) if is_scalar(answer) else as_term(answer)


def _built(pattern: Pattern, bound: Mapping[str, object]) -> object:
    match pattern:
        case Wildcard(name=name) | Named(wildcard=Wildcard(name=name)):
            return bound[name]
        case Refinement():
            return _built(pattern.inner, bound)
        case Exact(value=value) | ScalarPattern(value=value):
            return value
        case Computed():
            return formulas.known_value(pattern.formula, bound)
        case ListPattern(items=items) | Together(roots=items):
            parts = [
                _built(i.wildcard, bound) if isinstance(i, Rest) else [_built(i, bound)]
                for i in items
            ]
            return tracer.spliced(False, *parts)
        case NodePattern():
            return outcome(pattern.kind, *[_built(field, bound) for field in pattern.fields])
        case CallPattern():
            op = pattern.only_op if pattern.family is None else bound[pattern.family.name]
            args = [
                _built(pattern_of(arg), bound) if find_hole(arg) is not None else arg
                for arg in pattern.written
            ]
            named = {**pattern.attrs, "attrs": pattern.other_attrs, "ty_args": pattern.ty_args}
            spread = [
                part
                for arg, own in zip(args, pattern.written)
                for part in (arg if isinstance(own, Rest) else [arg])
            ]
            return outcome(
                op, *spread, **{k: _built(p, bound) for k, p in named.items() if p is not None}
            )
        case Rest():
            return bound[pattern.wildcard.name]
    raise Unmodelled(f"the pattern {pattern!r} is not modelled")
