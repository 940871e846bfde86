"""What traced code calls in place of Python's own calls and operators.

A stand-in is handed only to code that is itself traced, to a model, or to one of Python's functions
that use nothing but its methods. What any other function makes of it is `Unknown`, or is refused.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import (
    Callable,
    Hashable,
    Mapping,
    Sequence,
)
from functools import partial
from traceback import walk_tb
from types import BuiltinMethodType, FunctionType, MethodType
from typing import NoReturn, TypeVar

import numpy as np

from ..errors import OutOfBudget, Unmodelled
from ..symbolic.joining import joined
from ..symbolic.paths import NotUniform, path
from . import sequences
from .reach import (
    CONTAINERS,
    can_change,
    has_own_operators,
    holds_writable,
    is_traced,
    lazily,
    may_hold_stand_in,
    parts,
)
from .source import TRACED, traced
from .standins import Name, Raised, StandIn, Truth, Unknown
from .writes import function_writes, unknown_writes

F = TypeVar("F", bound=Callable[..., object])


class _Hooks:
    """What traced code calls, by name. `hooks` has most of them."""


HOOKS = _Hooks()

_MODELS: defaultdict[object, list[Callable[..., object]]] = defaultdict(list)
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
_READERS = abs, all, any, bool, float, int, len, max, min, round, sum
_MAY_CHANGE = "call that may change its arguments"


def hook(function: F) -> F:
    setattr(HOOKS, function.__name__, function)
    return function


def model(*functions: object) -> Callable[[F], F]:
    """Decorate what some functions, or the instances of a class, do when they are given stand-ins.

    A model may decline by returning `NotImplemented`. That of a class gets the instance first.
    """

    def register(meaning: F) -> F:
        for function in functions:
            _MODELS[function].insert(0, meaning)
        return meaning

    return register


@hook
def call(function: object, /, *args: object, **named: object) -> object:
    """Call a function, so that all that it learns from the stand-ins among its arguments is
    seen."""
    result = _called(function, args, named)
    is_new = isinstance(function, np.ufunc) or any(function is kind for kind in (bool, float, int))
    return result if is_new else sharing(result, (function, args, named))


def sharing(result: object, sources: object) -> object:
    """A result that is not known may be a view of any array among its sources."""
    if isinstance(result, Unknown) and not result.is_writable_ and holds_writable(sources):
        return Unknown(result.reason_, is_writable=True)
    return result


def _called(function: object, args: tuple[object, ...], named: Mapping[str, object]) -> object:
    if isinstance(function, partial):
        return call(function.func, *function.args, *args, **{**function.keywords, **named})
    if isinstance(function, Unknown):
        if can_change(args, named) or unknown_writes(function, args, named):
            refuse(_MAY_CHANGE)
        return _unknown_from((function, *args))
    if not callable(function):
        raise Raised if not isinstance(function, StandIn) else Unmodelled("a term is called")
    owner = getattr(function, "__self__", None)
    if is_traced(function) or isinstance(owner, StandIn):
        return function(*args, **named)
    reached = list(parts((function, *args, *named.values())))
    if not (found := list(filter(may_hold_stand_in, reached))):
        return _natively(function, args, named)
    if any(map(has_own_operators, reached)) and _may_use_operators(function):
        return unfollowed((function, *args), named)
    instance = (
        ()
        if isinstance(function, type)
        else [(kind, (function, *args)) for kind in type(function).__mro__]
    )
    for key, given in ((function, args), *instance):
        for meaning in _MODELS.get(key, ()) if isinstance(key, Hashable) else ():
            if (result := meaning(*given, **named)) is not NotImplemented:
                return lazily(result, args)
    is_pure = (
        function in _OPERATORS or not can_change((function, *args), named) or _is_lookup(function)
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
        if function_writes(function, args, named):
            refuse("write into an array")
        return _unknown_from(found, f"this call of {getattr(function, '__name__', function)}")
    if isinstance(function, FunctionType):
        return _followed(function, args, named)
    if any(isinstance(arg, Unknown) for arg in args) and not isinstance(owner, CONTAINERS):
        only_reads = function in _OPERATORS or (is_pure and function in _READERS)
        return _unknown_from(args) if only_reads else unfollowed(args, named)
    if function in _TRANSPARENT or function in _OPERATORS or isinstance(owner, CONTAINERS):
        return _transparently(function, args, named)
    return refuse(f"call of {getattr(function, '__name__', 'an object')}")


def _may_use_operators(function: object) -> bool:
    is_exempt = function in (isinstance, type, getattr, hasattr, operator.is_, operator.is_not)
    return not is_exempt and not isinstance(function, (FunctionType, MethodType))


def _is_lookup(function: object) -> bool:
    is_method = isinstance(function, BuiltinMethodType) and isinstance(
        function.__self__, CONTAINERS
    )
    return is_method and getattr(function, "__name__", "") in ("get", "index", "count")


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


def unfollowed(args: Sequence[object], named: Mapping[str, object]) -> Unknown:
    """The result of a call that is not followed, which must not be able to change its arguments."""
    if can_change(args, named) or holds_writable((args, named)):
        refuse(_MAY_CHANGE)
    return _unknown_from(args)


def _unknown_from(args: Sequence[object], what: str | None = None) -> Unknown:
    """It keeps the reason of the first argument that is not known."""
    reasons = [arg.reason_ for arg in args if isinstance(arg, Unknown)]
    reasons += [f"{what} is not followed"] if what else []
    return Unknown(reasons[0]) if reasons else Unknown()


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
    """A helper that cannot be followed may have given anything, and changed any array."""

    def run() -> object:
        return traced(function, HOOKS)(*args, **named)

    def run_purely() -> object:
        try:
            result = run()
        except OutOfBudget:
            raise
        except Unmodelled as error:
            if holds_writable((args, named)):
                raise
            return Unknown(error.message)
        if path().state.positions or not path().joins:
            return result
        if isinstance(result, tuple) and any(isinstance(part, Unknown) for part in result):
            path().update(is_joined=True)
            return Unknown()
        return bool(result) if isinstance(result, Truth) else result

    return (
        run()
        if can_change(args, named)
        else joined(function.__code__, run_purely, answer_of, _ABSORBED)
    )


_ABSORBED: Mapping[Hashable, Hashable] = {"True": Unknown, repr(np.True_): Unknown}
"""A test such as `is_small(w) or ctx.uses(w) == 1` is one case."""


def answer_of(result: object) -> Hashable | None:
    """What tells the answers of a test apart. None for any other result."""
    if isinstance(result, Unknown):
        return Unknown
    return repr(result) if result is None or isinstance(result, (bool, np.bool_)) else None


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


@hook
def operate(name: str, *operands: object) -> object:
    return call(getattr(operator, name), *operands)


@hook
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
    except Exception as error:
        is_usual = isinstance(error, (LookupError, ValueError, ArithmeticError, AssertionError))
        meets_none = isinstance(error, (TypeError, AttributeError)) and "NoneType" in str(error)
        if (is_usual or meets_none) and not _is_from_a_model(error):
            raise Raised from error
        raise Unmodelled(f"its Python cannot be followed: {error!r}") from error


def _is_from_a_model(error: Exception) -> bool:
    """Whether the prover's own code failed, and not an operation that the rule asked for."""
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_code.co_filename == TRACED:
            return False
        if frame.f_globals.get("__name__", "").startswith("termir.prove."):
            return frame.f_code.co_name not in ("_transparently", "attribute")
    return False
