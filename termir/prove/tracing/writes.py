"""Whether a call that is not followed may write into an array, and so outdate its stand-in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from inspect import signature

import numpy as np

from .reach import can_change, holds_writable, parts
from .standins import StandIn, Unknown

_WRITERS = {
    *("copyto", "put", "place", "putmask", "fill_diagonal", "put_along_axis", "shuffle"),
    *("fill", "setfield", "setflags", "byteswap"),
}
_IN_PLACE_METHODS = {"sort", "partition", "resize"}
"""NumPy's functions with these names make a copy."""
_OPTIONS = {"out", "copy", "overwrite_input"}


def function_writes(
    function: Callable[..., object], args: Sequence[object], named: Mapping[str, object]
) -> bool:
    """Of one of NumPy's functions."""
    if getattr(function, "__name__", "") in _WRITERS or not _OPTIONS.isdisjoint(named):
        return True
    if isinstance(function, np.ufunc):
        return len(args) > function.nin
    if holds_writable(args) and any(map(_is_function, parts((args, named)))):
        return True
    try:
        return not _OPTIONS.isdisjoint(signature(function).bind(*args, **named).arguments)
    except (TypeError, ValueError):  # before NumPy 2.4, what is written in C has no signature
        return holds_writable(args[1:]) or can_change(args[1:], {})


def unknown_writes(callee: Unknown, args: Sequence[object], named: Mapping[str, object]) -> bool:
    """Of a function that is not known, but may be a method of an array."""
    method = getattr(np.ndarray, callee.name_, None)
    if not callable(method) or callee.name_ in _IN_PLACE_METHODS:
        return holds_writable((callee, args, named))
    return holds_writable((callee, args, named)) and function_writes(method, (callee, *args), named)


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, (type, StandIn))
