"""The attributes that a left side leaves open, and how patterns see them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import GenericAlias, UnionType
from typing import Union, get_args, get_origin

from termir.ir import (
    Op,
)
from termir.ir.domains import Each

from ..errors import Unmodelled
from ..symbolic.logic import (
    Bool,
    Condition,
    same,
)
from ..symbolic.paths import NotUniform, path
from ..tracing.standins import Raised, Unknown, condition_of
from ..tracing.tracer import operate, outcome
from .graph import value_of
from .inference import as_seen
from .leaves import any_dtype, any_value
from .meanings import BUILT_IN
from .tensors import AnyRank
from .terms import Term, kind_of
from .values import as_data, as_python


def insist(value: object) -> None:
    """Go on only where a guard's value is true."""
    if not isinstance(value, Unknown):
        path().insist(condition_of(value))


def any_attribute(op: Op, name: str) -> object:
    if isinstance(op.smt, AnyRank) and op.smt.sorts.get(name) is Condition:
        return same(path().fresh(name), 0)
    sort = op.attribute_types[name]
    sort = path().choose(get_args(sort)) if get_origin(sort) in (Union, UnionType) else sort
    if isinstance(declared := op.domains.get(name), Each) and get_args(sort) == (int, ...):
        sort = GenericAlias(tuple, (int,) * len(declared.parts))
    if sort is not str:
        return any_value(f"rank:{name}" if "axis" in name or "axes" in name else name, sort)
    if name.endswith("dtype"):
        return any_dtype(name)
    domain = op.domain(name, {}) if not op.dependencies(name) or declared is None else None
    if domain is None:
        raise Unmodelled(f"the attribute {name} of {op.name} is not modelled")
    options = list(dict.fromkeys(case for case in domain.cases() if isinstance(case, str)))
    if name.endswith("layout") and op in BUILT_IN:
        layout = path().unknown_name(name, options)
        if name in path().examined:
            path().test(layout, str.isalpha)
        return layout
    if not domain.is_finite:
        path().limit("attributes", f"some values of {name}")
    return path().choose(options if domain.is_finite else options[:8])


def canonical(op: Op, terms: Sequence[Term], attrs: Mapping[str, object]) -> dict[str, object]:
    """The attributes as patterns see them."""
    complete = [Term(term.term_, kind_of(term.term_), "complete") for term in terms]
    changes = outcome(op.view, *as_seen(op, complete), **attrs)
    if not isinstance(changes, dict):
        raise Unmodelled(f"how patterns see the attributes of {op.name} is not followed")
    return {**attrs, **{name: as_python(name, as_data(value)) for name, value in changes.items()}}


def is_canonical(
    op: Op, terms: Sequence[Term], attrs: Mapping[str, object], names: Sequence[str]
) -> Bool:
    """What is known of attributes that wildcards stand for. It need not be all."""
    meaning = op.smt
    if isinstance(meaning, AnyRank) and meaning.canonical is not None:
        is_open = any(op.attribute_types[name] is not bool for name in names)
        operands = [value_of(term.term_, is_given=True) for term in terms]
        return not is_open or meaning.canonical(*operands, **attrs)
    axes = [name for name in names if "axis" in name or "axes" in name]
    given = {name: as_python(name, value) for name, value in attrs.items()}

    def is_unchanged() -> None:
        try:
            seen = canonical(op, terms, given)
        except Raised:
            path().abandon()
        for name in axes:
            insist(operate("eq", seen[name], given[name]))

    with suppress(Unmodelled, NotUniform):
        return not axes or path().summary(is_unchanged)
    return True


def respelled(op: Op, terms: Sequence[Term], attrs: Mapping[str, object]) -> dict[str, object]:
    """The attributes as a call keeps them: a pattern may write one padding for all four sides."""
    operands = dict(
        zip([operand.name for operand in op.operands], [*terms, *[None] * len(op.operands)])
    )
    given = {name: as_python(name, value) for name, value in attrs.items()}
    changes = outcome(op.respell, **operands, **given)
    if not isinstance(changes, dict):
        raise Unmodelled(f"how {op.name} reads its arguments is not followed")
    return {name: as_data(changes[name]) if name in changes else attrs[name] for name in attrs}
