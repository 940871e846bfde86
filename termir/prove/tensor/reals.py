"""What an element means if nothing is rounded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import chain, permutations

from termir import ops
from termir.ir import dtypes

from ..errors import Unmodelled
from ..symbolic.nodes import replaced, subnodes
from ..symbolic.paths import path
from .domains import EXTREMA, conjunction, definedness, where
from .elements import (
    FALSE,
    TRUE,
    Apply,
    Choice,
    Element,
    Intermediate,
    Kernel,
    Literal,
    Read,
    Rounded,
    Total,
    apply,
    combined,
    has_infinity,
    is_float,
    is_outside,
    literal,
    select,
)

IS_IDEAL = ContextVar("is_ideal", default=False)
"""Whether the rule that is being followed speaks of the reals. That saves cases, and no more."""


def rebuilt(element: Element, change: Callable[[Element], Element]) -> Element:
    """The element over other elements."""
    match element:
        case Apply(dtype, op, args, attrs):
            return apply(op, *map(change, args), dtype=dtype, attrs=attrs)
        case Choice(_, condition, then, otherwise):
            return select(condition, change(then), change(otherwise))
        case Total(dtype, op, bound, guard, term):
            return Total(dtype, op, bound, guard, change(term))
        case Kernel(dtype, name, bound, guard, terms, layout):
            return Kernel(dtype, name, bound, guard, tuple(map(change, terms)), layout)
    return element


def as_claimed(is_exact: bool) -> Callable[[Element], Element]:
    """The function that gives an element as it is computed, or as it is over the reals."""
    known: dict[Element, Element] = {}

    def resolved(element: Element) -> Element:
        if element not in known:
            if isinstance(element, Rounded):
                rounds = path().test(element.dtype, lambda dtype: _rounds(dtype, is_exact))
                known[element] = resolved(element.computed if rounds else element.ideal)
            else:
                new = rebuilt(element, resolved)
                known[element] = new if is_exact else _idealised(new)
        return known[element]

    return resolved


def with_infinities(element: Element, facts: Iterable[Element]) -> Element:
    """The element with an infinity in place of each input that a fact finds to be one."""
    texts = dict(chain.from_iterable(map(_infinities, facts)))
    reads = [n for n in subnodes(element) if isinstance(n, Read) and n.source in texts]
    return replaced(element, {read: Literal(read.dtype, texts[read.source]) for read in reads})


def _infinities(fact: Element) -> Iterator[tuple[str, str]]:
    args = fact.args if isinstance(fact, Apply) and fact.op in (ops.logical_and, ops.equal) else ()
    for pair in permutations(args):
        match pair:
            case Read(source=source), Literal(text="inf" | "-inf" as text):
                yield source, text
    yield from chain.from_iterable(map(_infinities, args))


def _rounds(dtype: str, is_exact: bool) -> bool:
    return is_exact if dtypes.is_float(dtype) else not (dtypes.is_integer(dtype) or dtype == "bool")


def _idealised(element: Element) -> Element:
    """No float is narrower than another, and a score of minus infinity is a mask."""
    match element:
        case Apply(op=ops.astype, args=(operand,)) if is_float(element) and is_float(operand):
            if _has_extremum(operand) and not all(map(_holds_infinity, (operand, element))):
                raise Unmodelled("a maximum of nothing differs between floats with no infinity")
            loses_mask = _masked(operand) and not _holds_infinity(element)
            return element if loses_mask else operand
        case Apply(op=ops.exp | ops.sigmoid, args=(operand,)) if masked := _masked(operand):
            return where(masked[0], apply(element.op, masked[1]), _beneath(operand, element.dtype))
        case Total(dtype, ops.maximum, bound, guard, term) if masked := _masked(term):
            return Total(dtype, ops.maximum, bound, guard, where(*masked, Literal(dtype, "lowest")))
    return element


def _holds_infinity(element: Element) -> bool:
    return path().test(element.dtype, has_infinity)


def _has_extremum(element: Element) -> bool:
    return any(
        (isinstance(node, Total) and node.op in EXTREMA)
        or (isinstance(node, Literal) and node.text in ("lowest", "highest"))
        for node in subnodes(element, lambda node: isinstance(node, Element))
    )


def _beneath(masked: Element, dtype: str) -> Element:
    """0, but defined only where the scores are to which a mask is added."""
    steps = [node for node in subnodes(masked, is_outside) if isinstance(node, Apply)]
    if not any(step.op in (ops.add, ops.subtract) and _masked(step) for step in steps):
        return literal(0, dtype)
    masks = [n for n in subnodes(masked, is_outside) if isinstance(n, Literal) and _masked(n)]
    scores = replaced(masked, {mask: literal(0, mask.dtype) for mask in masks})
    parts = [scores]
    if definedness(scores, True, lambda _: True) is TRUE:
        parts = [
            n for n in subnodes(scores, is_outside) if isinstance(n, Total) and n.op in EXTREMA
        ]
    return combined(ops.multiply, dtype, [literal(0, dtype), *parts])


def _masked(element: Element) -> tuple[Element, Element] | None:
    """For an element that may be minus infinity: where it is not, and what it is there."""
    if isinstance(element, Literal):
        is_mask = element.text == "-inf" and path().test(element.dtype, has_infinity)
        return (FALSE, literal(0, element.dtype)) if is_mask else None
    if isinstance(element, Choice):
        element = Apply(
            element.dtype,
            ops.where,
            (select(element.condition, TRUE, FALSE), element.then, element.otherwise),
            (),
        )
    if not isinstance(element, Apply) or element.op not in (ops.where, ops.add, ops.subtract):
        return None
    *condition, a, b = element.args
    found = _masked(a), None if element.op is ops.subtract else _masked(b)
    if found == (None, None):
        return None
    (has_a, a), (has_b, b) = found[0] or (TRUE, a), found[1] or (TRUE, b)
    if not condition:
        return conjunction([has_a, has_b]), apply(element.op, a, b)
    value = b if has_a is FALSE else a if has_b is FALSE else where(condition[0], a, b)
    return where(condition[0], has_a, has_b), value


def with_guarded_quotients(element: Element) -> Element:
    """Some operators have a value where they divide by zero: attention tests for NaN, and
    quantisation saturates. Such a quotient becomes an unknown function of its dividend there."""
    steps = [node for node in subnodes(element) if isinstance(node, Apply) and _absorbs(node)]
    absorbed = set(subnodes(tuple(steps), is_outside))

    @cache
    def guarded(old: Element) -> Element:
        unknown: Element
        match new := rebuilt(old, guarded):
            case Apply(op=ops.divide, args=(dividend, divisor)) if old in absorbed:
                is_defined = apply(ops.not_equal, divisor, literal(0, new.dtype), dtype="bool")
                unknown = Kernel(new.dtype, "divided by zero", (), True, (dividend,), ())
            case Intermediate(dtype, source, index) if old in absorbed:  # it may be a quotient
                is_defined = definedness(new, False, lambda _: True)
                unknown = Read(dtype, f"{source} where it is undefined", index)
            case _:
                return new
        return where(is_defined, new, unknown) if is_float(new) else new

    return guarded(element) if steps else element


def _absorbs(step: Apply) -> bool:
    return step.op in (ops.isnan, ops.astype) and not is_float(step)
