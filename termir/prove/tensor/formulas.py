"""The formulas of rules that are data, evaluated on stand-ins.

As when a rule runs, None means "not known" and spreads, and a condition may be neither certainly
true nor certainly false.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import NamedTuple, TypeGuard

from termir.ir import Constant, PrimValue
from termir.rewrite import Formula

from ..errors import Unmodelled
from ..symbolic import logic, vectors
from ..symbolic.logic import (
    Bool,
    at_most,
    both,
    either,
    every,
    inside,
    less,
    negated,
    pick,
    same,
)
from ..symbolic.paths import NotUniform, path
from ..tracing import builtins, sequences, standins
from ..tracing.sequences import Items, Listed, at, length, sequence
from ..tracing.standins import NOT_KNOWN, Number, Unknown, as_number, condition_of, number
from ..tracing.tracer import operate, outcome
from .arrays import Array
from .elements import Read
from .graph import Data, Filled, Group, Input
from .terms import Alias, Term, numbers_of


class _Certainly(NamedTuple):
    true: Bool
    false: Bool


_NEITHER = _Certainly(False, False)


def holds(formula: Formula, bound: Mapping[str, object]) -> Bool:
    return _certainty(_value(formula, bound)).true


def known_value(formula: Formula, bound: Mapping[str, object]) -> object:
    """The value on a right side, where the rule declines unless it is known."""
    value = _value(formula, bound)
    if isinstance(value, _Certainly):
        path().insist(either(*value))
        return path().decide(value.true)
    path().insist(_conjunction(value, lambda item: _Certainly(negated(_is_none(item)), False)).true)
    return value


def _value(formula: object, bound: Mapping[str, object]) -> object:
    if not isinstance(formula, Formula):
        return formula
    if formula.op == "wildcard":
        return bound[str(formula.args[0])]
    args = [_value(arg, bound) for arg in formula.args]
    is_logical = formula.op in ("&", "|", "~")
    if any(isinstance(arg, Unknown if is_logical else (Unknown, _Certainly)) for arg in args):
        return Unknown()
    try:
        return _OPERATIONS.get(formula.op, partial(outcome, formula.function))(*args)
    except NotUniform:
        raise Unmodelled(f"the formula {formula!r} is not modelled") from None


def _is_tuple(value: object) -> TypeGuard[Listed]:
    return type(value) in (tuple, Items)


def _is_none(value: object) -> Bool:
    return value.is_none if isinstance(value, Number) else value is None


def _certainty(value: object) -> _Certainly:
    if isinstance(value, _Certainly):
        return value
    if isinstance(value, Unknown):
        return _Certainly(condition_of(value), condition_of(value))
    if isinstance(value, (bool, standins.Truth)):
        return _Certainly(condition_of(value), negated(condition_of(value)))
    if value is None:
        return _NEITHER
    raise Unmodelled("a formula takes a number for a truth value")


def _conjunction(values: object, judge: Callable[[object], _Certainly]) -> _Certainly:
    """Of the items of a tuple, or of a lone value."""
    if not _is_tuple(values):
        return judge(values)
    count = length(values)
    is_true = every(count, lambda a: judge(at(values, a)).true)
    return _Certainly(is_true, negated(every(count, lambda a: negated(judge(at(values, a)).false))))


def _and(*values: object) -> _Certainly:
    parts = list(map(_certainty, values))
    return _Certainly(both(*[p.true for p in parts]), either(*[p.false for p in parts]))


def _not(value: object) -> _Certainly:
    return _Certainly(*_certainty(value)[::-1])


def _pairs(a: object, b: object) -> Listed | None:
    """The two values axis by axis, if either is a tuple."""
    first, *others = [value for value in (a, b) if _is_tuple(value)]
    if others and not path().decide(same(length(first), length(others[0]))):
        return None
    count = min(map(length, (first, *others)), key=lambda count: not isinstance(count, int))
    return sequence(count, lambda k: tuple([at(v, k) if _is_tuple(v) else v for v in (a, b)]))


def _by_axis(operation: Callable[[object, object], object], a: object, b: object) -> object:
    if a is None or b is None:
        return None
    if not _is_tuple(a) and not _is_tuple(b):
        return operation(a, b)
    if (pairs := _pairs(a, b)) is None:
        return None
    return sequence(length(pairs), lambda k: operation(*_pair(at(pairs, k))))


def _pair(value: object) -> tuple[object, ...]:
    return value if isinstance(value, tuple) else ()


def _arithmetic(name: str, a: object, b: object) -> object:
    m, n = as_number(a), as_number(b)
    if m is None or n is None or name == "truediv":
        if path().decide(either(_is_none(a), _is_none(b))) or (
            name == "truediv" and operate("eq", b, 0)
        ):
            return None
        return operate(name, a, b) if hasattr(operator, name) else Unknown()
    are_numbers = both(m.is_number, n.is_number)
    if not hasattr(operator, name):
        return number(getattr(logic, name)(m.value, n.value), pick(are_numbers, 0, NOT_KNOWN))
    is_open = either(
        m.is_none, n.is_none, name in ("floordiv", "mod") and both(n.is_number, same(n.value, 0))
    )
    symbolic = logic.larger(logic.variable(f"kind of {name}", m.kind, m.value, n.kind, n.value), 0)
    return number(
        standins.computed(getattr(operator, name), m, n),
        pick(is_open, NOT_KNOWN, pick(are_numbers, 0, symbolic)),
    )


def _compared(name: str, a: object, b: object) -> _Certainly:
    """Two symbolic sizes are certainly equal if they are one, and never certainly differ."""
    if a is None or b is None:
        return _NEITHER
    if _is_tuple(a) or _is_tuple(b):
        if (pairs := _pairs(a, b)) is None:
            return _Certainly(False, name == "eq")
        return _conjunction(pairs, lambda pair: _compared(name, *_pair(pair)))
    if isinstance(a, Term) or isinstance(b, Term):
        return _Certainly(name == "eq" and condition_of(operate("is_", a, b)), False)
    m, n = (as_number(int(x) if isinstance(x, float) and x.is_integer() else x) for x in (a, b))
    if m is None or n is None:
        if any(isinstance(x, Number) and not path().decide(x.is_number) for x in (a, b)):
            return _NEITHER
        return _certainty(bool(operate(name, a, b)))
    x, y = (n.value, m.value) if name in ("gt", "ge") else (m.value, n.value)
    relation = same(x, y) if name == "eq" else less(x, y) if name in ("lt", "gt") else at_most(x, y)
    are_numbers = both(m.is_number, n.is_number)
    is_told = both(same(m.kind, n.kind), negated(m.is_none)) if name == "eq" else are_numbers
    return _Certainly(both(is_told, relation), both(are_numbers, negated(relation)))


def _is_in(value: object, options: object) -> _Certainly:
    if not _is_tuple(options):
        return _NEITHER
    if isinstance(value, standins.Name):
        return _certainty(bool(operate("contains", options, value)))

    def is_listed(item: object) -> _Certainly:
        return _not(_conjunction(options, lambda option: _not(_compared("eq", item, option))))

    return _conjunction(value, is_listed)


def _index(values: object, index: object) -> object:
    if not _is_tuple(values):
        return None
    if _is_tuple(index):
        return sequence(length(index), lambda k: _index(values, at(index, k)))
    if (place := as_number(index)) is None:
        return Unknown()
    count = length(values)
    is_valid = both(place.is_number, inside(place.value + count, 2 * count))
    position = pick(less(place.value, 0), place.value + count, place.value)
    item = at(values, position)
    if (found := as_number(item)) is None or isinstance(item, (bool, standins.Truth)):
        return sequences.choice(is_valid, item, None)
    return number(found.value, pick(is_valid, found.kind, NOT_KNOWN))


def _slice(values: object, start: object, stop: object, step: object) -> object:
    if not _is_tuple(values) or path().decide(either(_is_none(start), _is_none(stop))):
        return None
    first, last = (
        None if isinstance(end, int) and abs(end) >= 2**63 else end for end in (start, stop)
    )
    return sequences.indexed(values, slice(first, last, step))


def _range(count: object) -> object:
    if (found := as_number(count)) is None:
        return Unknown()
    return outcome(tuple, outcome(range, count)) if path().decide(found.is_number) else None


def _product(values: object) -> object:
    if isinstance(values, tuple):
        one: object = 1
        return reduce(partial(_arithmetic, "mul"), values, one)
    return builtins.product(values) if isinstance(values, Items) else None


def _scalar(term: object) -> object:
    """The one number in a literal. A constant that has one is from then on filled with it."""
    if not isinstance(term, Term) or not term.is_a_(Constant, PrimValue):
        return None
    if isinstance(own := term.term_, Data):
        return numbers_of(term)
    if isinstance(own, Input):
        is_filled = vectors.each(lambda size: less(0, size), own.shape)
        if not path().decide(both(is_filled, same(logic.variable(f"uniform {own.name}"), 0))):
            return None
        filled = Filled(Read(own.dtype, f"scalar of {own.name}", ()), own.shape)
        path().note(Alias(own, filled))
        own = filled
    return Array(Filled(own.element, ())).item() if isinstance(own, Filled) else Unknown()


def _values(term: object) -> object:
    """The numbers in a shape or a list, if it is written out."""
    if not isinstance(term, Term) or isinstance(term.term_, Group):
        return Unknown()
    is_list = isinstance(term.term_, Data) and isinstance(term.term_.value, (tuple, logic.Vector))
    return numbers_of(term) if is_list and Unknown() else None


def _of_type(name: str, term: object) -> object:
    return getattr(term.ty, name) if isinstance(term, Term) else Unknown()


_OPERATIONS: dict[str, Callable[..., object]] = {
    **{
        symbol: partial(_by_axis, partial(_arithmetic, name))
        for symbol, name in (
            *(("+", "add"), ("-", "sub"), ("*", "mul"), ("/", "truediv"), ("//", "floordiv")),
            *(("%", "mod"), ("minimum", "smaller"), ("maximum", "larger")),
        )
    },
    **{
        symbol: partial(_compared, name)
        for symbol, name in (("==", "eq"), ("<", "lt"), ("<=", "le"), (">", "gt"), (">=", "ge"))
    },
    **{name: partial(_of_type, name) for name in ("shape", "ndim", "dtype")},
    "!=": lambda a, b: _not(_compared("eq", a, b)),
    "&": _and,
    "|": lambda a, b: _not(_and(_not(a), _not(b))),
    "~": _not,
    "is_in": _is_in,
    "tuple": lambda *items: items,
    "index": _index,
    "slice": _slice,
    "length": lambda values: number(length(values)) if _is_tuple(values) else None,
    "concat": lambda a, b: sequences.joined(tuple, a, b) if _is_tuple(a) and _is_tuple(b) else None,
    "product": _product,
    "range": _range,
    "scalar": _scalar,
    "values": _values,
}
