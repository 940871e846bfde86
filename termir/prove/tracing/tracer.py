"""What traced code calls in place of Python's own calls and operators.

A stand-in is handed only to code that is itself traced, to a model, or to one of Python's functions
that use nothing but its methods. What any other function makes of it is `Unknown`, or is refused.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import sys
from collections import defaultdict
from collections.abc import (
    Callable,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import suppress
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Literal, NoReturn, TypeVar

import numpy as np

from ..errors import OutOfBudget, Unmodelled
from ..symbolic.joining import joined
from ..symbolic.logic import Bool, Int, at_most, either, every, negated
from ..symbolic.paths import NotUniform, path
from . import sequences
from .filters import filtered
from .sequences import Items, is_listed
from .source import TRACED, traced
from .standins import NUMBER, Name, Number, Raised, StandIn, Truth, Unknown, condition_of

F = TypeVar("F", bound=Callable[..., object])

_MODELS: defaultdict[object, list[Callable[..., object]]] = defaultdict(list)
_CONTAINERS: tuple[type, ...] = (
    tuple,
    list,
    set,
    frozenset,
    dict,
    type({}.keys()),
    type({}.values()),
    type({}.items()),
)
_HOLDERS = *_CONTAINERS, slice, partial, MethodType, BuiltinMethodType
_MUTABLE = list, set, dict, np.ndarray
_TRANSPARENT = {
    *(abs, all, any, bool, dict, divmod, enumerate, filter, frozenset, getattr, hasattr, iter),
    *(len, list, map, max, min, next, range, reversed, set, slice, sorted, sum, tuple, zip),
    *(dict.fromkeys, functools.reduce, math.prod, partial),
    *(itertools.accumulate, itertools.chain, itertools.pairwise, itertools.product),
    *(itertools.zip_longest, itertools.combinations, itertools.groupby),
}
"""These learn nothing of an argument but through its methods."""
_OPERATORS: set[object] = {
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.neg),
    *(operator.floordiv, operator.mod, operator.matmul, operator.contains, operator.getitem),
    *(operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne),
}
_WRITING = np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis


def model(*functions: object) -> Callable[[F], F]:
    """Decorate what some functions, or the instances of a class, do when they are given stand-ins.

    A model may decline by returning `NotImplemented`. That of a class gets the instance first.
    """

    def register(meaning: F) -> F:
        for function in functions:
            _MODELS[function].insert(0, meaning)
        return meaning

    return register


def parts(value: object) -> Iterator[object]:
    """A value and all that is nested in it."""
    queue, seen = [value], set[int]()
    for part in queue:
        yield part
        if isinstance(part, _HOLDERS) and id(part) not in seen:
            seen.add(id(part))
            if isinstance(part, _CONTAINERS) and isinstance(part, Iterable):
                queue += [*part, *part.values()] if isinstance(part, dict) else part
            elif isinstance(part, slice):
                queue += [part.start, part.stop, part.step]
            elif isinstance(part, partial):
                queue += [part.func, part.args, part.keywords]
            elif isinstance(part, (MethodType, BuiltinMethodType)):
                queue.append(part.__self__)


def _is_traced(function: object) -> bool:
    return isinstance(function, FunctionType) and function.__code__.co_filename == TRACED


def _is_iterator(value: object) -> bool:
    return hasattr(type(value), "__next__")


def _may_hold_stand_in(part: object) -> bool:
    return isinstance(part, StandIn) or _is_iterator(part) or _is_traced(part)


def call(function: object, /, *args: object, **named: object) -> object:
    """Call a function, so that all that it learns from the stand-ins among its arguments is
    seen."""
    if isinstance(function, partial):
        return call(function.func, *function.args, *args, **{**function.keywords, **named})
    if isinstance(function, Unknown):
        return _unknown((function, *args), named)
    if not callable(function):
        raise Raised if not isinstance(function, StandIn) else Unmodelled("a term is called")
    owner = getattr(function, "__self__", None)
    if _is_traced(function) or isinstance(owner, StandIn):
        return function(*args, **named)
    found = [part for part in parts((function, *args, *named.values())) if _may_hold_stand_in(part)]
    if not found:
        return _natively(function, args, named)
    instance = (
        ()
        if isinstance(function, type)
        else [(kind, (function, *args)) for kind in type(function).__mro__]
    )
    for key, given in ((function, args), *instance):
        for meaning in _MODELS.get(key, ()) if isinstance(key, Hashable) else ():
            if (result := meaning(*given, **named)) is not NotImplemented:
                return _lazily(result, args)
    is_pure = (
        function in _OPERATORS or not _can_change((function, *args), named) or _is_lookup(function)
    )
    if isinstance(owner, (tuple, list)) and getattr(function, "__name__", "") == "index":
        place = sequences.place_in(owner, *args)
        if place is not None:
            return place
    if is_pure and len(found) == sum(isinstance(arg, Name) for arg in args):
        return _by_cases(function, list(args), named)
    if (
        isinstance(function, type)
        and function.__bases__ == (tuple,)
        and "_fields" in vars(function)
    ):
        return function(*args, **named)  # a NamedTuple only holds its arguments
    if isinstance(function, MethodType):
        return call(function.__func__, owner, *args, **named)
    if hasattr(function, "cache_info") and hasattr(function, "__wrapped__"):
        return call(function.__wrapped__, *args, **named)
    if isinstance(owner, str):
        return Unknown()
    if _is_numerical(function):
        has_output = "out" in named or (isinstance(function, np.ufunc) and len(args) > function.nin)
        if has_output or function in _WRITING:
            refuse("write into an array")
        return _unknown_from(found, f"this call of {getattr(function, '__name__', function)}")
    if isinstance(function, FunctionType):
        return _followed(function, args, named)
    if any(isinstance(arg, Unknown) for arg in args) and not isinstance(owner, _CONTAINERS):
        return _unknown_from(args) if function in _OPERATORS else _unknown(args, named)
    if function in _TRANSPARENT or function in _OPERATORS or isinstance(owner, _CONTAINERS):
        return _transparently(function, args, named)
    return refuse(f"call of {getattr(function, '__name__', 'an object')}")


def _is_lookup(function: object) -> bool:
    is_method = isinstance(function, BuiltinMethodType) and isinstance(
        function.__self__, _CONTAINERS
    )
    return is_method and getattr(function, "__name__", "") in ("get", "index", "count")


def _can_change(args: Sequence[object], named: Mapping[str, object]) -> bool:
    """Whether a function could have an effect through these arguments."""
    return any(
        isinstance(part, _MUTABLE)
        or _is_iterator(part)
        or _is_traced(part)
        or (isinstance(part, Items) and sequences.kind_of(part) is not tuple)
        for part in parts((*args, *named.values()))
    )


def _is_numerical(function: object) -> bool:
    module = getattr(function, "__module__", None) or type(function).__module__
    return module.partition(".")[0] in ("numpy", "math") and function is not math.prod


def _natively(
    function: Callable[..., object], args: Sequence[object], named: Mapping[str, object]
) -> object:
    try:
        return function(*args, **named)
    except Unmodelled:
        raise
    except Exception as error:
        raise Raised from error


def _unknown(args: Sequence[object], named: Mapping[str, object]) -> Unknown:
    """The result of a call that is not followed, which must not be able to change its arguments."""
    if _can_change(args, named):
        refuse("call that may change its arguments")
    return _unknown_from(args)


def _unknown_from(args: Sequence[object], what: str | None = None) -> Unknown:
    """It keeps the reason of the first argument that is not known."""
    reasons = [arg.reason_ for arg in args if isinstance(arg, Unknown)]
    return Unknown(*(reasons or ([f"{what} is not followed"] if what else []))[:1])


def _by_cases(
    function: Callable[..., object], args: list[object], named: Mapping[str, object]
) -> object:
    *earlier, (last, unknown) = [(i, arg) for i, arg in enumerate(args) if isinstance(arg, Name)]
    for position, name in earlier:
        args[position] = name.cases(str)
    return unknown.cases(
        lambda option: function(*args[:last], option, *args[last + 1 :], **named),
        is_coarse=function is str.isalpha,
    )


def _followed(
    function: FunctionType, args: Sequence[object], named: Mapping[str, object]
) -> object:
    """A helper that cannot be followed may have given anything."""

    def run() -> object:
        return traced(function, sys.modules[__name__])(*args, **named)

    def run_purely() -> object:
        try:
            result = run()
        except OutOfBudget:
            raise
        except Unmodelled as error:
            return Unknown(error.message)
        if path().state.positions or not path().joins:
            return result
        if isinstance(result, tuple) and any(isinstance(part, Unknown) for part in result):
            path().update(is_joined=True)
            return Unknown()
        return bool(result) if isinstance(result, Truth) else result

    return (
        run()
        if _can_change(args, named)
        else joined(function.__code__, run_purely, _answer, _ABSORBED)
    )


_ABSORBED: Mapping[Hashable, Hashable] = {"True": Unknown}
"""A test such as `is_small(w) or ctx.uses(w) == 1` is one case."""


def _answer(result: object) -> Hashable | None:
    """What tells the answers of a test apart. None for any other result."""
    if isinstance(result, Unknown):
        return Unknown
    return repr(result) if result is None or isinstance(result, bool) else None


def _transparently(
    function: Callable[..., object], args: Sequence[object], named: Mapping[str, object]
) -> object:
    """Any function that it is given to call is called through the tracer."""
    takes_function = function in (map, filter, functools.reduce) and callable(args[0])
    given = [partial(call, args[0]), *args[1:]] if takes_function else list(args)
    if function in (itertools.accumulate, itertools.groupby) and len(args) > 1 and args[1]:
        given[1] = partial(call, args[1])
    functions = {k: partial(call, f) for k, f in named.items() if k in ("key", "func") and f}
    return function(*given, **{**named, **functions})


# The other functions that traced code calls

members = partial(call, set)


def bounds(*parts: object) -> object:
    return Unknown() if any(isinstance(part, Unknown) for part in parts) else slice(*parts)


def operate(name: str, *operands: object) -> object:
    return call(getattr(operator, name), *operands)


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


def otherwise(value: object, default: object) -> object:
    """`shape or ()` and `n or 0`. It takes no case of its own that the value is the default."""
    is_tuple = isinstance(value, Items) and sequences.kind_of(value) is type(default)
    is_int = isinstance(value, Number) and value.kind == NUMBER and type(default) is int
    return value if is_tuple or is_int or value else default


def tested(quantifier: object, test: FunctionType) -> object:
    """An item under `all` or `any`. However many ways it has to be true, they are one case."""
    if quantifier not in (all, any) or path().state.positions or _can_change(_cells(test), {}):
        return test()
    return joined(test.__code__, lambda: bool(test()), _answer, {})


def formatted(text: Callable[[], str], *values: object) -> object:
    return Unknown() if any(map(_may_hold_stand_in, parts(values))) else text()


def spliced(is_list: bool, *lists: Sequence[object]) -> object:
    """`[*a, *b]` or `(*a, *b)`."""
    kind = list if is_list else tuple
    if any(isinstance(part, Unknown) for part in lists):
        return Unknown()
    if not all(isinstance(part, Iterable) for part in lists):
        refuse("`*`")
    if any(isinstance(part, Items) for part in lists) and all(map(is_listed, lists)):
        whole = [sequences.completed(p, tuple) if isinstance(p, Items) else tuple(p) for p in lists]
        try:
            return sequences.joined(kind, *whole)
        except NotUniform:
            return kind(itertools.chain(*whole))
    return kind(itertools.chain(*lists))


def unpacked(values: Iterable[object], star: int, count: int) -> list[object]:
    """The values for `count` targets, as in `a, *b, c = values`."""
    whole = sequences.completed(values, list) if isinstance(values, Items) else list(values)
    total, after = sequences.length(whole), count - star - 1
    if not path().decide(at_most(count - 1, total)):
        raise Raised
    middle = sequences.sequence(total - count + 1, lambda a: sequences.at(whole, a + star), list)
    found = [sequences.at(whole, a) for a in (*range(star), *[total + a for a in range(-after, 0)])]
    return [*found[:star], middle, *found[star:]]


def comprehend(body: Callable[[object], Sequence[object]], source: object, is_list: bool) -> object:
    """A list comprehension or a generator expression, of which `body` takes the first source."""

    def only(item: object) -> object:
        made = list(body((item,)))
        if len(made) > 1:
            raise NotUniform
        return (True, made[0]) if made else (False, sequences.ANYTHING)

    if isinstance(source, Unknown):
        return _unknown(_cells(body), {})
    if isinstance(source, Items):
        try:
            rows = uniformly(source, only, kind := list if is_list else Iterator, body)
            return _lazily(
                filtered(rows, kind) if isinstance(rows, Items) else rows, (source, body)
            )
        except NotUniform:
            pass
    return body(source)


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
    if any(_is_iterator(part) or _is_lazy(part) for part in _reachable(reach)):
        raise NotUniform
    has_changed = _watch(reach)

    def checked(item: object) -> object:
        try:
            return body(item)
        finally:
            if has_changed():
                refuse("comprehension with a side effect")

    return sequences.for_each(source, checked, kind)


def _is_lazy(value: object) -> bool:
    return isinstance(value, Items) and sequences.kind_of(value) is Iterator


def _lazily(result: object, reach: object) -> object:
    """An iterator's items are found at once here. That is right while what they read stays."""
    if isinstance(result, Items) and _is_lazy(result):
        result.reach_, result.is_stale_ = reach, _watch(reach)
    return result


def _watch(value: object) -> Callable[[], bool]:
    """A test of whether anything that can be reached from a value has changed since."""
    before = _reachable(value)
    return lambda: list(map(id, before)) != list(map(id, _reachable(value)))


def _reachable(value: object) -> list[object]:
    found, queue, opened = list[object](), [value], set[int]()
    for part in itertools.chain.from_iterable(map(parts, queue)):
        found.append(part)
        if id(part) not in opened and (isinstance(part, Items) or _is_traced(part)):
            opened.add(id(part))
            queue += part.state_() if isinstance(part, Items) else _cells(part)
    return found


def _cells(function: object) -> list[object]:
    found = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # a variable that has no value yet
            found.append(cell.cell_contents)
    return found


def raises() -> NoReturn:
    raise Raised


def refuse(what: str) -> NoReturn:
    raise Unmodelled(f"its Python has a {what}, which is not followed")


def outcome(function: object, /, *args: object, **named: object) -> object:
    """`call`, from outside traced code. Only what the function itself would raise is `Raised`."""
    try:
        return call(function, *args, **named)
    except (Raised, Unmodelled, RecursionError):
        raise
    except NotUniform:
        refuse("list of mixed items")
    except (LookupError, ValueError, ArithmeticError, AssertionError) as error:
        raise Raised from error
    except Exception as error:
        if isinstance(error, (TypeError, AttributeError)) and "NoneType" in str(error):
            raise Raised from error
        raise Unmodelled(f"its Python cannot be followed: {error!r}") from error
