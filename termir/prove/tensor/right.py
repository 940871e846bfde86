"""What a rule's guard and right side make of the stand-ins for its wildcards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from termir.ir.patterns import CallPattern, ScalarPattern
from termir.rewrite import Exact, Formula, Named, Pattern, Rule, Wildcard, parameters_of, pattern_of
from termir.rewrite.formula import Computed
from termir.rewrite.pattern import ListPattern, NodePattern, Refinement, Rest
from termir.sweep.together import Together
from termir.term.payload import find_hole

from ..errors import Unmodelled
from ..symbolic.paths import path
from ..tracing.standins import Unknown
from ..tracing.tracer import outcome
from . import formulas
from .attributes import insist
from .calls import as_term
from .graph import Group, Symbolic, tensor_of
from .terms import Site
from .values import is_scalar, scalar


def require_guard(rule: Rule, bound: Mapping[str, object]) -> None:
    """One that is a formula is part of the match."""
    if rule.when is not None and not isinstance(rule.when, Formula):
        insist(_called(rule.when, bound))


def right_side(rule: Rule, left: Symbolic, bound: Mapping[str, object]) -> Symbolic:
    """What takes the place of the left side, in one of the cases in which the rule fires."""
    answer = _built(rule.rhs, bound) if isinstance(rule.rhs, Pattern) else _called(rule.rhs, bound)
    if answer is None:
        path().abandon()
    if not isinstance(rule.lhs, Together) or isinstance(answer, Unknown):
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
            return _spread(items, bound)
        case NodePattern():
            return outcome(pattern.kind, *[_built(field, bound) for field in pattern.fields])
        case CallPattern():
            op = pattern.only_op if pattern.family is None else bound[pattern.family.name]
            args = _spread(pattern.written, bound)
            named = {**pattern.attrs, "attrs": pattern.other_attrs, "ty_args": pattern.ty_args}
            given = {name: _built(part, bound) for name, part in named.items() if part is not None}
            if isinstance(args, tuple):
                return outcome(op, *args, **given)
    raise Unmodelled(f"the pattern {pattern!r} is not modelled")


def _spread(items: Sequence[object], bound: Mapping[str, object]) -> object:
    """What was written as a list, in which only the parts that have wildcards are built."""
    lists: list[Sequence[object]] = []
    for item in items:
        if not isinstance(item, Rest):
            lists.append([item if find_hole(item) is None else _built(pattern_of(item), bound)])
        elif isinstance(values := bound[item.wildcard.name], tuple):
            lists.append(values)
        else:
            raise Unmodelled(f"{item!r} is of any length")
    return tuple(chain(*lists))
