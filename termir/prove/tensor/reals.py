"""What an element means if nothing is rounded, and where it is then defined."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextvars import ContextVar
from fractions import Fraction

from termir import ops
from termir.ir import Op, dtypes

from ..symbolic.logic import Bool
from ..symbolic.nodes import replaced, subnodes
from ..symbolic.paths import path
from .elements import (
    Apply,
    Bound,
    Choice,
    Counted,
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
    is_outside,
    literal,
    select,
)

TRUE, FALSE = literal(1, "bool"), literal(0, "bool")
NEEDS = ("needs", True)
"""An attribute that turns the element of a user's operator into the condition that it is
defined."""

IS_IDEAL = ContextVar("is_ideal", default=False)
"""Whether the rule that is being followed speaks of the reals. That saves cases, and no more."""

_PARTIAL = ops.asin, ops.acos, ops.acosh, ops.atanh, ops.power


def is_float(element: Element) -> bool:
    return path().test(element.dtype, dtypes.is_float)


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


def _rounds(dtype: str, is_exact: bool) -> bool:
    return is_exact if dtypes.is_float(dtype) else not (dtypes.is_integer(dtype) or dtype == "bool")


def _idealised(element: Element) -> Element:
    """No float is narrower than another, and a score of minus infinity is a mask."""
    match element:
        case Apply(op=ops.astype, args=(operand,)) if is_float(element) and is_float(operand):
            return operand
        case Apply(op=ops.exp, args=(operand,)) if masked := _masked(operand):
            return _where(masked[0], apply(ops.exp, masked[1]), _beneath(operand, element.dtype))
        case Total(dtype, ops.maximum, bound, guard, term) if masked := _masked(term):
            return Total(
                dtype, ops.maximum, bound, guard, _where(*masked, Literal(dtype, "lowest"))
            )
    return element


def _beneath(masked: Element, dtype: str) -> Element:
    """0, but defined only where the scores are to which a mask is added."""
    steps = [node for node in subnodes(masked, is_outside) if isinstance(node, Apply)]
    if not any(step.op in (ops.add, ops.subtract) and _masked(step) for step in steps):
        return literal(0, dtype)
    masks = [n for n in subnodes(masked, is_outside) if isinstance(n, Literal) and _masked(n)]
    scores = replaced(masked, {mask: literal(0, mask.dtype) for mask in masks})
    is_total = definedness(True, lambda _: True)(scores) is TRUE
    return literal(0, dtype) if is_total else apply(ops.multiply, literal(0, dtype), scores)


def _extrema(element: Element) -> list[Total]:
    totals = [node for node in subnodes(element) if isinstance(node, Total)]
    return [total for total in totals if total.op in (ops.maximum, ops.minimum)]


def _where(condition: Element, then: Element, otherwise: Element) -> Element:
    if then is otherwise or (then, otherwise) == (TRUE, FALSE):
        return then if then is otherwise else condition
    return apply(ops.where, condition, then, otherwise)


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
        return _all([has_a, has_b]), apply(element.op, a, b)
    value = b if has_a is FALSE else a if has_b is FALSE else _where(condition[0], a, b)
    return _where(condition[0], has_a, has_b), value


def _all(conditions: list[Element]) -> Element:
    return combined(ops.logical_and, "bool", list(dict.fromkeys(conditions)))


def exponent_of(element: Element) -> Fraction | None:
    """The value of a literal that is a small multiple of one half."""
    is_small = isinstance(element, Literal) and abs(element.number) <= 16
    value = Fraction(element.number) if isinstance(element, Literal) and is_small else None
    return value if value is not None and value.denominator <= 2 else None


def loose_extrema(element: Element, needs: Element) -> list[Total]:
    """Its maxima that may be infinite, but for those in a divisor, which only steady a softmax."""
    loose = [each for each in _extrema(element) if each not in _extrema(needs)]
    return [each for each in loose if path().test(each.dtype, has_infinity)]


def definedness(
    is_claimed: bool, is_own: Callable[[Op], bool], extrema: Collection[Total] = ()
) -> Callable[[Element], Element]:
    """The function that gives the condition under which each step of an element is a real number.

    A branch that `where` does not take does not count. Nothing follows from an infinity in what is
    given, but one is not accepted in what `is_claimed`. The `extrema` must have a term.
    """
    known: dict[Element, Element] = {}

    def defined(element: Element) -> Element:
        if element not in known:
            known[element] = computed(element)
        return known[element]

    def computed(element: Element) -> Element:
        match element:
            case Literal() if element.text in ("inf", "-inf", "nan") and is_claimed:
                return FALSE
            case Intermediate(_, source, index):
                return Read("bool", f"{source} is defined", index)
            case Choice(_, condition, then, otherwise):
                return select(condition, defined(then), defined(otherwise))
            case Total(bound=bound, guard=guard, term=term):
                own = [_has_a_term(element)] if element in extrema else []
                return _all([_throughout(bound, guard, defined(term)), *own])
            case Kernel(bound=bound, guard=guard, terms=terms):
                return _throughout(bound, guard, _all(list(map(defined, terms))))
            case Apply(op=ops.where, args=(mask, then, otherwise)):
                return _all([defined(mask), _where(mask, defined(then), defined(otherwise))])
            case Apply(op=op, args=args):
                own = _domain(op, *args) if is_own(op) else [_own_needs(element)]
                return _all([*map(defined, args), *own])
        return TRUE

    return defined


def _throughout(bound: tuple[Bound, ...], guard: Bool, holds: Element) -> Element:
    if holds is TRUE or not bound:
        return holds
    return Total("bool", ops.logical_and, bound, guard, holds)


def _has_a_term(extremum: Total) -> Element:
    """One that is not masked."""
    is_masked: Element = FALSE
    match extremum.term:
        case Apply(op=ops.where, args=(has, _, Literal(text="lowest"))):
            is_masked = apply(ops.logical_not, has)
    return apply(ops.logical_not, _throughout(extremum.bound, extremum.guard, is_masked))


def depends_on_a_range(element: Element) -> bool:
    """Whether it takes a total or a count to tell if an element is defined, as for a mean."""
    steps = subnodes(element, lambda node: isinstance(node, Element))
    needs = [need for s in steps if isinstance(s, Apply) for need in _domain(s.op, *s.args)]
    return any(isinstance(node, (Total, Counted)) for node in subnodes(tuple(needs)))


def _own_needs(element: Apply) -> Element:
    return Apply("bool", element.op, element.args, (*element.attrs, NEEDS))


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
