"""What an element means if nothing is rounded, and where it is then defined."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from fractions import Fraction

from termir import ops
from termir.ir import Op, dtypes

from ..symbolic.nodes import subnodes
from ..symbolic.paths import path
from .elements import (
    Apply,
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
            return _where(masked[0], apply(ops.exp, masked[1]), literal(0, element.dtype))
        case Total(dtype, ops.maximum, bound, guard, term) if masked := _masked(term):
            return Total(
                dtype, ops.maximum, bound, guard, _where(*masked, Literal(dtype, "lowest"))
            )
    return element


def _where(condition: Element, then: Element, otherwise: Element) -> Element:
    if then is otherwise or (then, otherwise) == (TRUE, FALSE):
        return then if then is otherwise else condition
    return apply(ops.where, condition, then, otherwise)


def _masked(element: Element) -> tuple[Element, Element] | None:
    """For an element that may be minus infinity: where it is not, and what it is there."""
    if isinstance(element, Literal):
        return (FALSE, literal(0, element.dtype)) if element.text == "-inf" else None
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


def definedness(is_claimed: bool, is_own: Callable[[Op], bool]) -> Callable[[Element], Element]:
    """The function that gives the condition under which each step of an element is a real number.

    A branch that `where` does not take does not count. Nothing follows from an infinity in what is
    given, but one is not accepted in what `is_claimed`.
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
                inner = defined(term)
                return (
                    inner if inner is TRUE else Total("bool", ops.logical_and, bound, guard, inner)
                )
            case Apply(op=ops.where, args=(mask, then, otherwise)):
                return _all([defined(mask), _where(mask, defined(then), defined(otherwise))])
            case Apply(op=op, args=args):
                own = _domain(op, *args) if is_own(op) else [_own_needs(element)]
                return _all([*map(defined, args), *own])
        return TRUE

    return defined


def depends_on_a_range(element: Element) -> bool:
    """Whether it takes a total or a count to tell if an element is defined, as for a mean."""
    steps = subnodes(element, lambda node: isinstance(node, (Apply, Choice)))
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
