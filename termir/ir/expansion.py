"""The meaning of an operator that is defined by its expansion into simpler ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from termir.rewrite import parameters_of
from termir.term import Term, brief, postorder

from . import dtypes
from .attrs import Attrs
from .errors import UnsupportedError
from .expr import Call, Constant, Expr, Tuple, TupleGetItem, Var
from .types import TensorType
from .values import as_expr, static_value

_parameters = lru_cache(maxsize=1024)(parameters_of)


class _Step(NamedTuple):
    term: Term
    function: Callable[..., object]
    operands: tuple[Term, ...]


def run_expansion(expansion: Callable[..., Expr], /, *operands: object, **attrs: object) -> object:
    """Expand at the operands' own shapes, and run each of the calls that come of it."""
    values: dict[Term, object] = {}
    result, steps = _plan(
        expansion, tuple([_spelled(x, values) for x in operands]), Attrs.of(attrs)
    )
    for (term, function, inputs), dead in steps:
        value = function(*[values[each] for each in inputs])
        values[term] = np.asarray(value) if isinstance(value, np.generic) else value
        for each in dead:
            del values[each]
    return values[result]


def _spelled(value: object, values: dict[Term, object]) -> Expr:
    """An operand with a variable for each array, which is entered in `values`."""
    if isinstance(value, np.ndarray):
        variable = _variable(len(values), value.shape, dtypes.from_numpy(value.dtype))
        values[variable] = value
        return variable
    if isinstance(value, tuple):
        return Tuple(tuple([_spelled(field, values) for field in value]))
    return as_expr(value)


@lru_cache(maxsize=4096)
def _variable(number: int, shape: tuple[int, ...], dtype: str) -> Var:
    return Var(f"x{number}", TensorType(shape, dtype))


@lru_cache(maxsize=1024)
def _plan(
    expansion: Callable[..., Expr], operands: tuple[Expr, ...], attrs: Attrs
) -> tuple[Expr, list[tuple[_Step, list[Term]]]]:
    """The result, and the steps to it, each with the values that it is the last to use."""
    result = expansion(*operands, **attrs)
    terms = postorder(result, enter=lambda term: isinstance(term, (Call, Tuple, TupleGetItem)))
    steps = [_step(t) for t in terms if isinstance(t, Expr) and not isinstance(t, Var)]
    last = {each: step for step in steps for each in step.operands}
    return result, [(step, [t for t in {*step.operands} if last[t] is step]) for step in steps]


def _step(term: Expr) -> _Step:
    if isinstance(term, Call) and (meaning := term.op.compute) is not None:
        typed = not isinstance(meaning, np.ufunc) and "ty" in _parameters(meaning)
        extra = {"ty": term.ty} if typed else {}
        return _Step(term, partial(meaning, **term.attrs, **extra), term.args)
    if isinstance(term, Tuple):
        return _Step(term, lambda *fields: fields, term.fields)
    if isinstance(term, TupleGetItem):
        return _Step(term, itemgetter(term.index), (term.value,))
    value = term.data if isinstance(term, Constant) else static_value(term)
    if value is None:
        raise UnsupportedError(f"an expansion must be of calls that can run, found {brief(term)}")
    return _Step(term, lambda: value, ())
