"""Models of Python's own functions, which keep lengths and numbers symbolic where they can."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from ..symbolic import logic, vectors
from ..symbolic.logic import Bool, Int, at_most, both, either, every, implies, inside, negated, same
from ..symbolic.paths import NotUniform, path
from ..symbolic.selections import are_found
from . import sequences
from .filters import row
from .hooks import attribute, uniformly
from .sequences import (
    Items,
    Listed,
    Range,
    at,
    completed,
    fails,
    is_listed,
    kind_of,
    length,
    sequence,
)
from .standins import (
    ClassOf,
    Name,
    Number,
    Raised,
    StandIn,
    Truth,
    Unknown,
    as_number,
    condition_of,
    equal,
    integer,
    number,
    truth,
)
from .tracer import call, model

_SMALL = 5


def _lists(values: Sequence[object]) -> list[Listed]:
    """The values, if they are all lists and the length of one is symbolic. Otherwise none."""
    found = [value for value in values if is_listed(value)]
    return found if len(found) == len(values) and Items in map(type, found) else []


# Identity and classes


@model(operator.is_)
def identical(a: object, b: object) -> object:
    a, b = (b, a) if isinstance(b, Unknown) or not isinstance(a, StandIn) else (a, b)
    if isinstance(a, Name):
        return isinstance(b, (str, Name)) and a == b and Unknown()
    if isinstance(a, StandIn):
        return a.identical(b)
    return a is b or (type(a) is tuple and type(b) is tuple and Unknown())


@model(operator.not_)
def _not(value: object) -> object:
    return value if isinstance(value, Unknown) else truth(negated(condition_of(value)))


model(operator.is_not)(lambda a, b: _not(identical(a, b)))
model(bool)(lambda value: value if isinstance(value, (Truth, Unknown)) else bool(value))


@model(type)
def _class(value: object) -> object:
    if isinstance(value, Unknown):
        return value
    if not isinstance(value, StandIn):
        return range if isinstance(value, Range) else type(value)
    options = [option for option in value.classes() if option[0] is not False]
    return options[0][1] if len(options) == 1 else ClassOf(options)


@model(isinstance)
def _is_instance(value: object, kinds: type) -> object:
    if isinstance(value, Unknown) or isinstance(kinds, StandIn):
        return Unknown()
    if not isinstance(value, StandIn):
        return issubclass(range, kinds) if isinstance(value, Range) else isinstance(value, kinds)
    return ClassOf(value.classes()).where(lambda kind: issubclass(kind, kinds))


@model(getattr)
def _attribute(value: object, name: str, *default: object) -> object:
    if not default:
        return attribute(value, name)
    if isinstance(value, StandIn):
        if not value.knows_names_:
            return Unknown()
        if not ClassOf(value.classes()).where(lambda kind: hasattr(kind, name)):
            return default[0]
    try:
        return attribute(value, name)
    except AttributeError:
        return default[0]


@model(hasattr)
def _(value: object, name: str) -> object:
    found = _attribute(value, name, absent := object())
    return found if isinstance(found, Unknown) else found is not absent


# Numbers and names

model(int, operator.index)(
    lambda n: number(integer(n)) if isinstance(n, (Number, Truth)) else NotImplemented
)
model(str)(lambda text: text if isinstance(text, Name) else Unknown())


def _equality(is_negated: bool, a: object, b: object) -> object:
    if isinstance(a, Unknown) or isinstance(b, Unknown):
        return Unknown()
    if any(isinstance(x, Items) and isinstance(y, np.ndarray) for x, y in ((a, b), (b, a))):
        return Unknown()
    holds: Bool
    if isinstance(a, Items) or isinstance(b, Items):
        holds = sequences.same_sequences(a, b)
    elif _are_numbers(a, b) or (type(a) is tuple and type(b) is tuple and _are_numbers(*a, *b)):
        holds = equal(a, b)
    elif isinstance(a, (Name, ClassOf)) or isinstance(b, (Name, ClassOf)):
        holds = bool(a == b if isinstance(a, (Name, ClassOf)) else b == a)
    else:
        return NotImplemented
    return truth(negated(holds) if is_negated else holds)


def _are_numbers(*values: object) -> bool:
    return all(as_number(value) is not None for value in values)


model(operator.eq)(partial(_equality, False))
model(operator.ne)(partial(_equality, True))


@model(operator.contains)
def _contains(container: object, item: object) -> object:
    if isinstance(container, Items) and kind_of(container) is not Iterator:
        if (
            (axes := _as_axes(container)) is not None
            and isinstance(item, Number)
            and item.kind == 0
        ):
            return truth(vectors.is_listed(axes, item.value))
        lacks = every(length(container), lambda a: negated(equal(container.at(a), item)))
        return truth(negated(lacks))
    if type(container) is range and isinstance(item, Number):
        gap, step = item.value - container.start, container.step
        count = -((container.start - container.stop) // step)
        return truth(both(item.is_number, same(gap % step, 0), inside(gap // step, count)))
    if type(container) in (tuple, list, set, frozenset, dict) and isinstance(container, Collection):
        if len(container) < 100 and _are_numbers(item, *container):
            return truth(either(*[equal(item, member) for member in container]))
        are_plain = (m is None or (isinstance(m, str) and m.isalpha()) for m in container)
        if isinstance(item, Name) and all(are_plain):
            return item.cases(container.__contains__, is_coarse=True)
    return NotImplemented


def _as_axes(values: Items) -> logic.Vector | None:
    """The list, if a meaning has stated where each of its items is."""
    some = values.at(logic.variable("item"))
    if not isinstance(some, Number) or some.kind != 0:
        return None
    axes = numbers_in(values)[0]
    return (
        axes if isinstance(axes, logic.Vector) and are_found(axes) in path().state.facts else None
    )


def _extremum(is_least: bool, *args: object, **named: object) -> object:
    values = args[0] if len(args) == 1 else args
    if named.keys() - {"default"} or not is_listed(values):
        return NotImplemented
    if not isinstance(values, Items):
        if not values or not _are_numbers(*values):
            return NotImplemented
        if len(values) == 1:
            return values[0]
        return number(reduce(logic.smaller if is_least else logic.larger, map(integer, values)))
    whole = completed(values, tuple)
    if not whole:
        if "default" not in named:
            raise Raised
        return named["default"]
    if _is_never_compared(whole):
        return at(whole, 0)
    numbers = _integers(whole)
    position = path().fresh("extremum")
    best = vectors.at(numbers, position)
    bounds = vectors.each(lambda n: at_most(best, n) if is_least else at_most(n, best), numbers)
    path().assume(both(inside(position, vectors.length(numbers)), bounds))
    return number(best)


model(min)(partial(_extremum, True))
model(max)(partial(_extremum, False))


def numbers_in(values: Listed) -> tuple[logic.Ints, logic.Ints]:
    """The values of a list of numbers, and their kinds."""

    def item(position: Int) -> Number:
        found = as_number(at(values, position))
        if found is None:
            raise NotUniform
        return found

    count = length(values)
    return logic.vector(count, lambda a: item(a).value), logic.vector(count, lambda a: item(a).kind)


def _is_never_compared(values: Listed) -> bool:
    """A size that is no number cannot be compared, but in a list of one it need not be."""
    are_numbers = vectors.each(lambda kind: same(kind, 0), numbers_in(values)[1])
    return path().decide(both(negated(are_numbers), same(length(values), 1)))


def _integers(values: Listed) -> logic.Ints:
    numbers, kinds = numbers_in(values)
    path().insist(vectors.each(lambda kind: same(kind, 0), kinds))
    return numbers


def product(values: object) -> object:
    if not isinstance(values, Items):
        return NotImplemented
    numbers, kinds = numbers_in(completed(values, tuple))
    is_static = vectors.each(lambda kind: same(kind, 0), kinds)
    is_known = vectors.each(lambda kind: at_most(0, kind), kinds)
    kind = logic.pick(is_known, logic.larger(path().fresh("kind"), 0), -1)
    return number(vectors.product(numbers), logic.pick(is_static, 0, kind))


model(math.prod)(product)


# Lists


@model(len)
def _length(values: object) -> object:
    is_sized = isinstance(values, Items) and kind_of(values) is not Iterator
    return number(length(values)) if isinstance(values, Items) and is_sized else NotImplemented


@model(operator.getitem)
def _item(values: object, index: object) -> object:
    is_symbolic = isinstance(values, (Items, Range)) or isinstance(index, Number)
    is_followed = is_symbolic and is_listed(values) and not isinstance(index, Unknown)
    return sequences.indexed(values, index) if is_followed and is_listed(values) else NotImplemented


def _copy(kind: type, values: object) -> object:
    return completed(values, kind) if isinstance(values, Items) else NotImplemented


model(tuple)(partial(_copy, tuple))
model(list)(partial(_copy, list))


@model(sorted)
def _sorted(values: object, **named: object) -> object:
    if named or not isinstance(values, Items) or as_number(values.at(0)) is None:
        return NotImplemented
    whole = completed(values, list)
    if _is_never_compared(whole):
        return whole
    numbers = _integers(whole)
    is_sorted = _is_sorted(numbers) if values.rows_ is None else _is_kept_sorted(values.rows_)
    return whole if path().decide(is_sorted) else _rearranged(numbers)


def _is_kept_sorted(rows: Items) -> Bool:
    def are_in_order(j: Int, k: Int) -> Bool:
        (has_a, a), (has_b, b) = row(rows, j), row(rows, k)
        m, n = as_number(a), as_number(b)
        return m is None or n is None or implies(both(has_a, has_b), at_most(m.value, n.value))

    return every(length(rows), lambda k: every(k, lambda j: are_in_order(j, k)))


def _rearranged(numbers: logic.Ints) -> Listed:
    """The sorted copy of a list that is not in order, by the position that each item had."""
    count, name = vectors.length(numbers), path().name("sorted")

    def source(a: Int) -> Int:
        return logic.variable(name, *path().state.positions, a)

    def target(a: Int) -> Int:
        return logic.variable(f"{name}.inverse", *path().state.positions, a)

    def are_inverse(a: Int) -> Bool:
        within = both(inside(source(a), count), inside(target(a), count))
        return both(within, same(target(source(a)), a), same(source(target(a)), a))

    result = logic.vector(count, lambda a: vectors.at(numbers, source(a)))
    differs = negated(vectors.same_items(result, numbers))
    path().assume(both(every(count, are_inverse), _is_sorted(result), differs))
    return sequence(count, lambda a: number(vectors.at(result, a)), list)


def _is_sorted(numbers: logic.Ints) -> Bool:
    pairs = vectors.length(numbers) - 1
    return every(pairs, lambda a: at_most(vectors.at(numbers, a), vectors.at(numbers, a + 1)))


@model(operator.add)
def _joined(a: object, b: object) -> object:
    lists = _lists((a, b))
    if not lists:
        return NotImplemented
    if kind_of(lists[0]) is not kind_of(lists[1]) or kind_of(lists[0]) not in (tuple, list):
        raise Raised
    return sequences.joined(kind_of(lists[0]), *lists)


@model(operator.mul)
def _repeated(a: object, b: object) -> object:
    items, count = (b, a) if isinstance(a, Number) else (a, b)
    if not (isinstance(items, (tuple, list)) and len(items) == 1 and isinstance(count, Number)):
        return NotImplemented
    if not _are_numbers(*items):
        return NotImplemented
    return sequence(_clipped(count.integer()), lambda _: items[0], type(items))


def _clipped(count: Int) -> Int:
    """A length. One that is sure to be small is tried case by case, which is quicker."""
    if not path().decide(at_most(0, count)):
        return 0
    is_small = not path().state.positions and path().follows(at_most(count, _SMALL))
    return path().fix(count) if is_small else count


@model(range)
def _range(*bounds: object) -> object:
    if len(bounds) > 2 or not _are_numbers(*bounds):
        return NotImplemented
    start, stop = map(integer, (0, *bounds)[-2:])
    if isinstance(count := _clipped(stop - start), int) and isinstance(start, int):
        return range(start, start + count)
    return sequence(count, lambda a: number(start + a), range)


@model(zip)
def _zip(*values: object, strict: bool = False) -> object:
    if not (lists := _lists(values)):
        return NotImplemented
    shortest, *others = sorted(map(length, lists), key=lambda count: not isinstance(count, int))
    for other in others:
        if strict and not path().decide(same(shortest, other)):
            raise Raised
        shortest = shortest if path().decide(at_most(shortest, other)) else other
    rows = sequence(
        shortest,
        lambda a: tuple([at(each, a) for each in lists]),
        Iterator,
        lambda a: either(*[fails(each, a) for each in lists]),
    )
    return rows if isinstance(rows, Items) else iter(rows)


@model(enumerate)
def _enumerate(values: object, start: object = 0) -> object:
    if not isinstance(values, Items):
        return NotImplemented
    first = integer(start)
    return sequence(
        length(values), lambda a: (number(first + a), values.at(a)), Iterator, values.fails
    )


@model(reversed)
def _reversed(values: object) -> object:
    if not isinstance(values, Items) or kind_of(values) is Iterator:
        return NotImplemented
    count = length(values)
    return sequence(count, lambda a: values.at(count - 1 - a), Iterator)


@model(map)
def _map(function: Callable[..., object], *values: object) -> object:
    if not _lists(values):
        return NotImplemented
    rows = _zip(*values)

    def body(row: object) -> object:
        return call(function, *row) if isinstance(row, tuple) else None

    try:
        if isinstance(rows, Items):
            return uniformly(rows, body, Iterator, function)
    except NotUniform:
        pass
    return map(body, rows) if isinstance(rows, (Items, Iterator)) else NotImplemented


def _quantified(wanted: bool, values: object) -> object:
    """Python stops at the first item that decides, so one that raises an error may count as
    such."""
    if not isinstance(values, Items):
        return NotImplemented

    rows = values.rows_ if values.rows_ is not None else values

    def agrees(position: Int) -> Bool:
        is_kept, item = (True, values.at(position)) if rows is values else row(rows, position)
        holds = item.is_true if isinstance(item, Number) else condition_of(item)
        is_right = implies(is_kept, holds if wanted else negated(holds))
        return both(negated(rows.fails(position)), is_right)

    values.spend_()
    holds = every(rows.length_, agrees)
    return truth(holds if wanted else negated(holds))


model(all)(partial(_quantified, True))
model(any)(partial(_quantified, False))
