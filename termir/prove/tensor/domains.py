"""Where an element is a real number. Each such condition is an element of dtype bool."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache

from termir import ops
from termir.ir import Op

from ..symbolic.logic import Bool
from ..symbolic.nodes import subnodes
from ..symbolic.paths import path
from .elements import (
    FALSE,
    TRUE,
    Apply,
    Bound,
    Choice,
    Counted,
    Element,
    Intermediate,
    Kernel,
    Literal,
    Read,
    Total,
    apply,
    combined,
    has_infinity,
    is_float,
    literal,
    select,
)

NEEDS = ("needs", True)
"""An attribute that turns the element of a user's operator into the condition that it is
defined."""

EXTREMA = ops.maximum, ops.minimum
_PARTIAL = ops.asin, ops.acos, ops.acosh, ops.atanh, ops.power


def where(condition: Element, then: Element, otherwise: Element) -> Element:
    if then is otherwise or (then, otherwise) == (TRUE, FALSE):
        return then if then is otherwise else condition
    return apply(ops.where, condition, then, otherwise)


def conjunction(conditions: Iterable[Element]) -> Element:
    return combined(ops.logical_and, "bool", list(dict.fromkeys(conditions)))


def exponent_of(element: Element) -> Fraction | None:
    """The value of a literal that is a small multiple of one half."""
    is_small = isinstance(element, Literal) and abs(element.number) <= 16
    value = Fraction(element.number) if isinstance(element, Literal) and is_small else None
    return value if value is not None and value.denominator <= 2 else None


def definedness(element: Element, is_claimed: bool, is_own: Callable[[Op], bool]) -> Element:
    """Each step has its operands in its domain.

    Nothing follows from an infinity in what is given, but one is not accepted in what `is_claimed`.
    """

    def conditions(step: Element) -> list[Element]:
        match step:
            case Literal(text="inf" | "-inf" | "nan") if is_claimed:
                return [FALSE]
            case Intermediate(_, source, index):
                return [Read("bool", f"{source} is defined", index)]
            case Apply(op=op, args=args, attrs=attrs):
                own = Apply("bool", op, args, (*attrs, NEEDS))
                return _domain(op, *args) if is_own(op) else [own]
        return []

    return _at_each_step(element, conditions)


def extrema_are_finite(element: Element) -> Element:
    """Neither it nor an operand of its arithmetic is a maximum or minimum of nothing."""

    def conditions(step: Element) -> list[Element]:
        match step:
            case Apply(op=op, args=operands) if op not in EXTREMA:
                return list(map(is_finite, operands))
            case Total(op=op, bound=bound, guard=guard, term=term) if op not in EXTREMA:
                return [_throughout(bound, guard, is_finite(term))]
            case Kernel(bound=bound, guard=guard, terms=terms):
                return [_throughout(bound, guard, conjunction(map(is_finite, terms)))]
        return []

    def is_finite(operand: Element) -> Element:
        is_void = _is_void(operand, EXTREMA)
        is_open = is_void is not FALSE and path().test(operand.dtype, has_infinity)
        return apply(ops.logical_not, is_void) if is_open else TRUE

    return conjunction([is_finite(element), _at_each_step(element, conditions)])


def divisors_have_terms(element: Element) -> Element:
    """This follows from `definedness`, since a sum of nothing is 0."""

    def conditions(step: Element) -> list[Element]:
        if isinstance(step, Apply) and step.op in (ops.divide, ops.log):
            return [apply(ops.logical_not, _is_void(step.args[-1], (ops.add,)))]
        return []

    return _at_each_step(element, conditions)


def depends_on_a_range(element: Element) -> bool:
    """Whether it takes a total or a count to tell if an element is defined, as for a mean."""
    steps = subnodes(element, lambda node: isinstance(node, Element))
    needs = [need for s in steps if isinstance(s, Apply) for need in _domain(s.op, *s.args)]
    return any(isinstance(node, (Total, Counted)) for node in subnodes(tuple(needs)))


def _at_each_step(element: Element, conditions: Callable[[Element], list[Element]]) -> Element:
    """A branch that `where` does not take does not count."""

    @cache
    def holds(step: Element) -> Element:
        parts: list[Element] = []
        match step:
            case Choice(_, condition, then, otherwise):
                return select(condition, holds(then), holds(otherwise))
            case Apply(op=ops.where, args=(mask, then, otherwise)):
                return conjunction([holds(mask), where(mask, holds(then), holds(otherwise))])
            case Apply(args=args):
                parts = list(map(holds, args))
            case Total(bound=bound, guard=guard, term=term):
                parts = [_throughout(bound, guard, holds(term))]
            case Kernel(bound=bound, guard=guard, terms=terms):
                parts = [_throughout(bound, guard, conjunction(map(holds, terms)))]
        return conjunction([*parts, *conditions(step)])

    return holds(element)


def _throughout(bound: tuple[Bound, ...], guard: Bool, holds: Element) -> Element:
    if holds is TRUE or not bound:
        return holds
    return Total("bool", ops.logical_and, bound, guard, holds)


def _is_void(element: Element, totals: tuple[Op, ...]) -> Element:
    """It is such a total with no terms, or with only those that a mask or padding fills in."""
    match element:
        case Literal(text="lowest" | "highest") if totals == EXTREMA:
            return TRUE
        case Literal(number=0) | Apply(op=ops.multiply) if ops.add in totals:
            factors = element.args if isinstance(element, Apply) else (element,)
            return TRUE if any(isinstance(f, Literal) and not f.number for f in factors) else FALSE
        case Choice(_, condition, then, otherwise):
            return select(condition, _is_void(then, totals), _is_void(otherwise, totals))
        case Apply(op=ops.where, args=(mask, then, otherwise)):
            return where(mask, _is_void(then, totals), _is_void(otherwise, totals))
        case Apply(op=op, args=args) if op in totals:
            parts = [_is_void(arg, totals) for arg in args]
            return FALSE if FALSE in parts else conjunction(parts)
        case Total(op=op, bound=bound, guard=guard, term=term) if op in totals:
            return _throughout(bound, guard, _is_void(term, totals))
    return FALSE


def _domain(op: Op, *args: Element) -> list[Element]:
    """The conditions on the operands of one step."""

    def test(comparison: Op, operand: Element) -> Element:
        return apply(comparison, operand, literal(0, operand.dtype), dtype="bool")

    x, exponent = args[0], exponent_of(args[-1]) if op is ops.power else None
    if op in (ops.sqrt, ops.rsqrt):
        exponent = Fraction(1 if op is ops.sqrt else -1, 2)
    if op in (ops.divide, ops.floor_divide, ops.mod, ops.floor_mod):
        is_plain = isinstance(args[1], Literal) and args[1].number != 0
        return [test(ops.not_equal, args[1])] if not is_plain and is_float(x) else []
    if exponent is not None:
        base = x if exponent.denominator == 1 else apply(ops.sqrt, x)
        found = [] if base is x else [test(ops.greater_equal, x)]
        found += [test(ops.not_equal, base)] if exponent < 0 else []
        return found if found and is_float(x) else []
    if op in _PARTIAL and is_float(x):
        return [Kernel("bool", f"domain of {op.name}", (), True, args, ())]
    return [test(ops.greater, x)] if op is ops.log else []
