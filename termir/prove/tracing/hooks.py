"""What traced code calls in place of displays, comprehensions and loops. See `source`."""

from __future__ import annotations

import itertools
from collections.abc import (
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from functools import cached_property, partial
from types import FunctionType
from typing import Literal, NoReturn

from ..symbolic.joining import joined
from ..symbolic.logic import Bool, Int, at_most, either, every, negated
from ..symbolic.paths import NotUniform, path
from . import sequences
from .filters import filtered
from .reach import (
    can_change,
    cells,
    is_iterator,
    is_lazy,
    lazily,
    may_hold_stand_in,
    parts,
    reachable,
    watch,
)
from .sequences import Items, is_listed
from .standins import NUMBER, Number, Raised, StandIn, Unknown, condition_of
from .tracer import answer_of, call, hook, refuse, sharing, unfollowed


@hook
def attribute(value: object, name: str) -> object:
    """`value.name`. A property is Python too, and a stand-in's class is not that of its value."""
    if isinstance(value, StandIn) and name.startswith("__"):
        return call(type, value) if name == "__class__" else refuse(f"`{name}`")
    found = getattr(type(value), name, None)
    if isinstance(value, StandIn) or not isinstance(found, (property, cached_property)):
        return getattr(value, name)
    return call(found.fget if isinstance(found, property) else found.func, value)


@hook
def members(items: object) -> object:
    return call(set, items)


@hook
def bounds(*parts: object) -> object:
    return Unknown() if any(isinstance(part, Unknown) for part in parts) else slice(*parts)


@hook
def chained(
    left: object, links: Sequence[Callable[..., object]], *others: Callable[[], object]
) -> object:
    """`a < b < c`, and the like."""
    result: object = True
    for link, other in zip(links, others):
        if not result:
            return False
        result = link(left, left := other())
    return result


@hook
def otherwise(value: object, default: object) -> object:
    """`shape or ()` and `n or 0`. It takes no case of its own that the value is the default."""
    is_tuple = isinstance(value, Items) and sequences.kind_of(value) is type(default)
    is_int = isinstance(value, Number) and value.kind == NUMBER and type(default) is int
    return value if is_tuple or is_int or value else default


@hook
def tested(quantifier: object, test: FunctionType) -> object:
    """An item under `all` or `any`. However many ways it has to be true, they are one case."""
    if quantifier not in (all, any) or path().state.positions or can_change(cells(test), {}):
        return test()
    return joined(test.__code__, lambda: bool(test()), answer_of, {})


@hook
def formatted(text: Callable[[], str], *values: object) -> object:
    return Unknown() if any(map(may_hold_stand_in, parts(values))) else text()


@hook
def spliced(is_list: bool, *lists: Sequence[object]) -> object:
    """`[*a, *b]` or `(*a, *b)`."""
    kind = list if is_list else tuple
    if any(isinstance(part, Unknown) for part in lists):
        return sharing(Unknown(), lists)
    if not all(isinstance(part, Iterable) for part in lists):
        refuse("`*`")
    if any(isinstance(part, Items) for part in lists) and all(map(is_listed, lists)):
        whole = [sequences.completed(p, tuple) if isinstance(p, Items) else tuple(p) for p in lists]
        try:
            return sequences.joined(kind, *whole)
        except NotUniform:
            return kind(itertools.chain(*whole))
    return kind(itertools.chain(*lists))


@hook
def unpacked(values: Iterable[object], star: int, count: int) -> list[object]:
    """The values for `count` targets, as in `a, *b, c = values`."""
    whole = sequences.completed(values, list) if isinstance(values, Items) else list(values)
    total, after = sequences.length(whole), count - star - 1
    if not path().decide(at_most(count - 1, total)):
        raise Raised
    middle = sequences.sequence(total - count + 1, lambda a: sequences.at(whole, a + star), list)
    found = [sequences.at(whole, a) for a in (*range(star), *[total + a for a in range(-after, 0)])]
    return [*found[:star], middle, *found[star:]]


@hook
def comprehend(body: Callable[[object], Sequence[object]], source: object, is_list: bool) -> object:
    """A list comprehension or a generator expression, of which `body` takes the first source."""

    def only(item: object) -> object:
        made = list(body((item,)))
        if len(made) > 1:
            raise NotUniform
        return (True, made[0]) if made else (False, sequences.ANYTHING)

    if isinstance(source, Unknown):
        return unfollowed((source, *cells(body)), {})
    if isinstance(source, Items):
        try:
            rows = uniformly(source, only, kind := list if is_list else Iterator, body)
            return lazily(filtered(rows, kind) if isinstance(rows, Items) else rows, (source, body))
        except NotUniform:
            pass
    return body(source)


@hook
def looped(
    step: Callable[[object, list[tuple[int, object]]], object], source: object, count: int
) -> list[object] | Literal[False] | None:
    """What a loop adds to each of `count` lists; False if it ends early, by `return` or an error;
    None if it must be run item by item. See `loops`."""

    def outcome_of(item: object) -> object:
        added: list[tuple[int, object]] = []
        stops = step(item, added)
        if len(found := dict(added)) < len(added):
            raise NotUniform
        return bool(stops), *[(n in found, found.get(n, sequences.ANYTHING)) for n in range(count)]

    try:
        rows = uniformly(source, outcome_of, Iterator, step) if isinstance(source, Items) else None
    except NotUniform:
        return None
    if not isinstance(rows, Items):
        return None

    def column(number: int, position: Int) -> object:
        found = rows.at(position)
        return found[number] if isinstance(found, tuple) else False  # each item raises an error

    def goes_on(position: Int) -> Bool:
        return negated(either(rows.fails(position), condition_of(column(0, position))))

    if not path().decide(every(total := rows.length_, goes_on)):
        return False
    columns = [Items(total, partial(column, 1 + n), list, lambda _: False) for n in range(count)]
    return [filtered(each, list) for each in columns]


def uniformly(
    source: Items, body: Callable[[object], object], kind: type, *reach: object
) -> object:
    """`for_each`, for a body that changes none of the values that it can `reach`."""
    if any(is_iterator(part) or is_lazy(part) for part in reachable(reach)):
        raise NotUniform
    has_changed = watch(reach)

    def checked(item: object) -> object:
        try:
            return body(item)
        finally:
            if has_changed():
                refuse("comprehension with a side effect")

    return sequences.for_each(source, checked, kind)


@hook
def raises() -> NoReturn:
    raise Raised
