"""Stand-ins for lists of any length, and loops that are run once for all their positions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from types import NoneType
from typing import NoReturn, TypeAlias, TypeGuard

from ..errors import Unmodelled
from ..symbolic import logic, vectors
from ..symbolic.logic import (
    Bool,
    Int,
    Integer,
    both,
    either,
    every,
    inside,
    less,
    negated,
    pick,
    same,
)
from ..symbolic.paths import NotUniform, path, serials_after
from ..symbolic.selections import selection_of
from .standins import (
    NUMBER,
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

Listed: TypeAlias = "Items | tuple[object, ...] | list[object] | range"

ANYTHING = ...
"""An item that no one will look at."""
_NO_LISTS = NoneType, bool, int, float, str, dict, set, frozenset, Number, Truth
"""These equal no list. An array or a named tuple may."""


class Items(StandIn):
    """A tuple, a list or an iterator of numbers, of truth values, or of tuples of those.

    Making the item at a position for which `fails` holds raises an error.
    """

    def __init__(
        self,
        length: Integer,
        item: Callable[[Int], object],
        kind: type,
        fails: Callable[[Int], Bool],
    ) -> None:
        self.length_, self._kind = length, kind
        self._position = path().name("position")
        self._item = item(logic.variable(self._position))
        self._fails = fails(logic.variable(self._position))
        self._is_spent = False
        self.rows_: Items | None = None
        """If a filter made it: for each item before that, whether it is kept and what it is."""
        self.laws_: Bool = True
        """What is true of the items, and is not needed until someone goes through them."""
        self.reach_: object = None
        """For an iterator, whose items Python would make only when asked: all that they read."""
        self.is_stale_: Callable[[], bool] = lambda: False

    def classes(self) -> Sequence[tuple[Bool, type]]:
        return [(True, self._kind)]

    def identical(self, other: object) -> object:
        return other is self or (isinstance(other, (Items, tuple, Unknown)) and Unknown())

    def at(self, position: Int) -> object:
        return _instantiated(self._item, {self._position: position})

    def fails(self, position: Int) -> Bool:
        return logic.substitute(self._fails, {self._position: position})

    def spend_(self) -> None:
        """An iterator gives its items only once."""
        if self._is_spent or self.is_stale_():
            self.refuse("the rest")
        self._is_spent = self._kind is Iterator

    def taken(self) -> Integer:
        """The length, for whoever goes through the items."""
        self.spend_()
        path().assume(self.laws_)
        return self.length_

    def __iter__(self) -> Iterator[object]:
        for position in range(path().fix(count := self.taken())):
            if path().decide(self.fails(position)):
                raise Raised
            yield self.at(position)
            if self.length_ != count or self.is_stale_():
                self.refuse("the rest")

    def state_(self) -> tuple[object, ...]:
        """What a change to it, or to anything that it has yet to read, would show in."""
        return self.length_, self._item, self.reach_

    def __bool__(self) -> bool:
        return self._kind is Iterator or path().decide(less(0, self.taken()))

    def __eq__(self, other: object) -> bool:
        return path().decide(same_sequences(self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __mul__(self, count: int) -> Sequence[object]:
        return (list(self) if self._kind is list else tuple(self)) * count

    def __getattr__(self, name: str) -> object:
        if name == "count":
            return getattr(tuple(self), name)
        return self.refuse(f"`{name}`")

    def index(self, item: object, *bounds: object) -> object:
        position = logic.variable(path().name("position"))
        count, wanted, some = self.taken(), as_number(item), self.at(position)
        if isinstance(some, Number) and some.kind == NUMBER and wanted is not None and not bounds:
            items = logic.vector(count, lambda a: logic.substitute(some.value, {position.name: a}))
            found = selection_of(items) if isinstance(items, logic.Vector) else None
            if found is not None and kind_of(self) is not Iterator:
                if not path().decide(found.has(wanted.integer())):
                    raise Raised
                return number(found.position(wanted.value))
        return Unknown() if bounds else tuple(self).index(item)

    def _become(self, *parts: Listed) -> None:
        if self._kind is not list:
            raise Raised
        vars(self).update(vars(joined(list, *parts)))

    def __setitem__(self, index: object, item: object) -> None:
        position = _position(self, index)
        self._become(sequence(self.length_, lambda a: choice(same(a, position), item, self.at(a))))

    def append(self, item: object) -> None:
        self._become(self, [item])

    def insert(self, index: object, item: object) -> None:
        _, cut = vectors.sliced(self.length_, None, integer(index))

        def new(a: Int) -> object:
            return choice(less(a, cut), self.at(a), choice(same(a, cut), item, self.at(a - 1)))

        self._become(sequence(self.length_ + 1, new))


class Range(tuple[object, ...]):
    """A `range` whose length is known, but not its start."""

    def _refuse(self, other: object) -> NoReturn:
        raise Unmodelled("its Python compares or joins a range in a way that is not followed")

    __eq__ = __ne__ = __add__ = __radd__ = __mul__ = __rmul__ = _refuse
    __hash__ = tuple.__hash__


def is_listed(value: object) -> TypeGuard[Listed]:
    return type(value) in (Items, tuple, list, range, Range)


def kind_of(values: Listed) -> type:
    if isinstance(values, Range):
        return range
    return values.classes()[0][1] if isinstance(values, Items) else type(values)


def length(values: Listed) -> Int:
    return values.taken() if isinstance(values, Items) else len(values)


def at(values: Listed, position: Int) -> object:
    if isinstance(values, Items):
        return values.at(position)
    if isinstance(position, int) or not values:
        return values[position] if isinstance(position, int) and 0 <= position < len(values) else 0
    places = range(len(values) - 1)
    return reduce(lambda rest, k: choice(same(position, k), values[k], rest), places, values[-1])


def fails(values: Listed, position: Int) -> Bool:
    return isinstance(values, Items) and values.fails(position)


def sequence(
    count: Int,
    item: Callable[[Int], object],
    kind: type = tuple,
    failing: Callable[[Int], Bool] = lambda _: False,
) -> Listed:
    """A stand-in, or Python's own tuple or list if the length is known."""
    if not isinstance(count, int):
        return Items(count, item, kind, failing)
    made = [item(position) for position in range(count)]
    return made if kind is list else Range(made) if kind is range else tuple(made)


def of_integers(values: logic.Ints, kind: Callable[[Int], Int] = lambda _: 0) -> Listed:
    return sequence(vectors.length(values), lambda a: number(vectors.at(values, a), kind(a)))


def _instantiated(item: object, values: logic.Substitution) -> object:
    if isinstance(item, Number):
        return number(*logic.substitute((item.value, item.kind), values))
    if isinstance(item, Truth):
        return truth(logic.substitute(item.condition, values))
    if type(item) is tuple:
        return tuple([_instantiated(part, values) for part in item])
    if isinstance(item, (int, float, str, type(None))) or item is ANYTHING:
        return item
    raise NotUniform


def choice(condition: Bool, then: object, otherwise: object) -> object:
    """One of two items, without a fork."""
    if isinstance(condition, bool) or then is otherwise:
        return then if condition is True else otherwise
    if isinstance(then, (bool, Truth)) and isinstance(otherwise, (bool, Truth)):
        yes, no = condition_of(then), condition_of(otherwise)
        return truth(either(both(condition, yes), both(negated(condition), no)))
    if type(then) is tuple and type(otherwise) is tuple and len(then) == len(otherwise):
        return tuple([choice(condition, *pair) for pair in zip(then, otherwise)])
    a, b = as_number(then), as_number(otherwise)
    if (
        a is None
        or b is None
        or isinstance(then, (bool, Truth))
        or isinstance(otherwise, (bool, Truth))
    ):
        raise NotUniform
    return number(pick(condition, a.value, b.value), pick(condition, a.kind, b.kind))


def same_sequences(a: object, b: object) -> Bool:
    if not is_listed(a) or not is_listed(b):
        other = b if is_listed(a) else a
        return type(other) not in _NO_LISTS and condition_of(Unknown())
    if kind_of(a) is not kind_of(b) or kind_of(a) is Iterator:
        return a is b
    count, other = length(a), length(b)
    shared = other if isinstance(other, int) else count
    return both(same(count, other), every(shared, lambda k: equal(at(a, k), at(b, k))))


def _position(values: Listed, index: object) -> Int:
    count, position = length(values), integer(index)
    if not path().decide(inside(position + count, 2 * count)):
        raise Raised
    if path().follows(less(-1, position)):
        return position
    return pick(less(position, 0), position + count, position)


def place_in(values: Sequence[object], *wanted: object) -> object:
    """`values.index(item)`, without a case for each answer, if all are numbers."""
    if len(wanted) != 1 or any(as_number(each) is None for each in (*values, *wanted)):
        return None
    hits = [equal(value, *wanted) for value in values]
    if not path().decide(either(*hits)):
        raise Raised
    place: Int = -1
    for position in reversed(range(len(hits))):
        place = pick(hits[position], position, place)
    return number(place)


def indexed(values: Listed, index: object) -> object:
    if kind_of(values) is Iterator:
        raise Raised
    if not isinstance(index, slice):
        position = _position(values, index)
        try:
            return at(values, position)
        except NotUniform:
            return at(values, path().fix(position))
    count, step = length(values), 1 if index.step is None else path().fix(integer(index.step))
    start, stop = (_bound(bound, count) for bound in (index.start, index.stop))
    if step < 0 and start is None and stop is None:
        backward = (count - step - 1) // -step
        return sequence(backward, lambda a: at(values, count - 1 + a * step), kind_of(values))
    if step <= 0:
        raise Unmodelled("its Python takes a slice that is not followed")
    first, end = 0 if start is None else start, count if stop is None else stop
    span = end - first if path().decide(less(first, end + 1)) else 0
    return sequence(
        (span + step - 1) // step, lambda a: at(values, first + a * step), kind_of(values)
    )


def _bound(bound: object, count: Int) -> Int | None:
    """A bound of a slice, from the front and within the list."""
    if bound is None or (isinstance(bound, Number) and path().decide(bound.is_none)):
        return None
    position = integer(bound)
    if path().decide(less(position, 0)):
        return position + count if path().decide(less(-1, position + count)) else 0
    return count if path().decide(less(count, position)) else position


def joined(kind: type, *parts: Listed) -> Listed:
    counts = list(map(length, parts))

    def item(position: Int, number: int = 0) -> object:
        own, count = at(parts[number], position), counts[number]
        if number + 1 == len(parts):
            return own
        return choice(less(position, count), own, item(position - count, number + 1))

    kept = [(part, count) for part, count in zip(parts, counts) if count != 0] or [((), 0)]
    parts, counts = tuple(part for part, _ in kept), [count for _, count in kept]
    return sequence(sum(counts), item, kind)


def for_each(values: Listed, body: Callable[[object], object], kind: type) -> Listed:
    """What a body makes of each item, found by running it on an item at an unknown position.

    Raises `NotUniform` if what it does cannot be told by a formula in the position.
    """
    before = path().state
    if not isinstance(values, Items):
        raise NotUniform
    name = path().name("position")
    position, count = logic.variable(name), values.length_

    def run() -> object:
        path().update(positions=(*before.positions, position))
        path().assume(inside(position, count))
        try:
            return _instantiated(body(values.at(position)), {})
        except Raised:
            path().abandon()

    known = {*before.facts, *logic.conjuncts(inside(position, count))}
    outcomes = path().explore(run)
    cases = [(both(*[f for f in state.facts if f not in known]), item) for item, state in outcomes]
    path().update(serials=serials_after([path().state, *[state for _, state in outcomes]]))
    merged = _merged(cases)
    raises = either(values.fails(position), negated(either(*[condition for condition, _ in cases])))
    result = Items(
        values.taken(),
        lambda a: _instantiated(merged, {name: a}),
        kind,
        lambda a: logic.substitute(raises, {name: a}),
    )
    return result if kind is Iterator else completed(result, kind)


def _merged(cases: Sequence[tuple[Bool, object]]) -> object:
    """The item of whichever case holds. A truth value is a plain disjunction of them."""
    known = [(condition, item) for condition, item in cases if item is not ANYTHING]
    if not known:
        return ANYTHING if cases else 0
    first, items = known[0][1], [item for _, item in known]
    if all(item is first for item in items):
        return first
    if all(isinstance(item, (bool, Truth)) for item in items):
        return truth(either(*[both(condition, condition_of(item)) for condition, item in known]))
    rows = [item for item in items if type(item) is tuple]
    if len(rows) == len(items) and len(set(map(len, rows))) == 1:
        conditions = [condition for condition, _ in known]
        return tuple([_merged(list(zip(conditions, column))) for column in zip(*rows)])
    return reduce(lambda rest, case: choice(case[0], case[1], rest), known[1:], first)


def completed(values: Listed, kind: type) -> Listed:
    """All the items, of which none may then fail."""
    count = length(values)
    path().assume(every(count, lambda a: negated(fails(values, a))))
    return sequence(count, lambda a: at(values, a), kind)
