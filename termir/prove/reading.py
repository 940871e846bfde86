"""What a rule's Python can find out about the terms that it is given.

A proof for one shape says nothing of another if the rule looks at shapes. This reads the bytecode
of its functions, and of all that they name, and takes what it does not know to look at everything.
"""

from __future__ import annotations

import builtins
import dis
from collections.abc import Callable, Iterator
from enum import Flag, auto
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from termir.ir import (
    Call,
    CallPattern,
    Constant,
    Op,
    OpFamily,
    PrimValue,
    ShapeExpr,
    TensorPattern,
    Tuple,
    TupleGetItem,
    Var,
    const,
    dtypes,
)
from termir.passes import Site
from termir.rewrite import Guarded, Pattern, Rule
from termir.rewrite.pattern import used_once


class Reads(Flag):
    NOTHING = 0
    DTYPES = auto()
    RANKS = auto()
    SIZES = auto()
    CONSTANTS = auto()
    STRUCTURE = auto()
    """What kind of term an operand is, or what surrounds it."""
    SHAPES = RANKS | SIZES
    EVERYTHING = DTYPES | SHAPES | CONSTANTS | STRUCTURE


_OF_TYPE = {
    "dtype": Reads.DTYPES,
    "ndim": Reads.RANKS,
    "shape": Reads.SHAPES,
    "static_shape": Reads.SHAPES,
}
_WHOLE_TYPE = Reads.DTYPES | Reads.SHAPES
_KINDS = Call, Constant, PrimValue, ShapeExpr, Tuple, TupleGetItem, Var, Site(Tuple(), None)
_OF_TERM = {
    **{name: Reads.STRUCTURE for kind in _KINDS for name in dir(kind) if name != "index"},
    **dict.fromkeys((*dir(object), "format", "head", "index_key", "label"), Reads.EVERYTHING),
    **dict.fromkeys(("data", "raw"), Reads.CONSTANTS | _WHOLE_TYPE),
    **dict.fromkeys(("values", "canonical_attrs"), Reads.SHAPES),
    **_OF_TYPE,
}
_INCURIOUS = "abs all any bool dict divmod enumerate filter float int len list map max min range"
_HARMLESS = (
    *(
        getattr(builtins, name)
        for name in (_INCURIOUS + " reversed set sorted sum tuple zip").split()
    ),
    *(dtypes.is_float, dtypes.is_integer, dtypes.to_numpy, used_once),
)
_KIND_TESTS = isinstance, type
_DATA = type(None), bool, int, float, str, bytes, range, slice, type(...), np.generic, np.dtype
_OPAQUE_CODE = ("FORMAT_", "IMPORT_", "MATCH_", "CONVERT_VALUE", "PUSH_EXC_INFO")
_ATTRIBUTE = "LOAD_ATTR", "LOAD_METHOD"


def guards(rule: Rule) -> list[Any]:
    """The Python that decides whether a rule fires."""
    conditions = [part.condition for part in subpatterns(rule.lhs) if isinstance(part, Guarded)]
    return [*conditions, rule.when]


def subpatterns(pattern: Pattern) -> list[Any]:
    found = [pattern]
    for part in found:
        found += part.parts()
    return found


def pattern_reads(pattern: Pattern) -> Reads:
    """What a pattern asks of types, and so may hand to a guard or a right side."""
    found = Reads.NOTHING
    for part in subpatterns(pattern):
        for name in part.constraints if isinstance(part, TensorPattern) else ():
            found |= _OF_TYPE[name]
        for op in part.ops if isinstance(part, CallPattern) else ():
            if op.name == "squeeze" or any(operand.sort == "ShapeType" for operand in op.operands):
                found |= Reads.SHAPES
    return found


def reads(*sources: Any) -> Reads:
    found = Reads.NOTHING
    for item in reachable(*sources):
        found |= item if type(item) is Reads else _reads(item)
    return found


def reachable(*sources: Any, enter: Callable[[Any], bool] = lambda _: True) -> list[Any]:
    """The functions and data that these name, and a `Reads` for what their own code looks at."""
    found: dict[int, Any] = {}
    queue = list(sources)
    for item in queue:
        if id(item) not in found:
            found[id(item)] = item
            queue += _named_by(item) if enter(item) else ()
    return list(found.values())


def _is_harmless(item: Any) -> bool:
    package, _, inner = str(getattr(item, "__module__", "")).partition(".")
    is_numeric = package in ("numpy", "math") and not inner.startswith("random")
    return any(item is known for known in _HARMLESS) or (is_numeric and callable(item))


def _reads(item: Any) -> Reads:
    if item is const or isinstance(item, Constant):  # `c is const(1)` looks at a constant
        return Reads.CONSTANTS
    if any(item is known for known in (*_KIND_TESTS, *_KINDS)):
        return Reads.STRUCTURE
    walked = FunctionType, partial, dict, tuple, list, set, frozenset, Op, OpFamily, np.ufunc
    return (
        Reads.NOTHING
        if isinstance(item, (*walked, *_DATA)) or _is_harmless(item)
        else Reads.EVERYTHING
    )


def _named_by(item: Any) -> list[Any]:
    match item:
        case FunctionType() if item is not const and not _is_harmless(item):
            cells = [cell.cell_contents for cell in item.__closure__ or ()]
            used = _used_by(item.__code__, item.__globals__)
            return [item.__defaults__, item.__kwdefaults__, *cells, *used]
        case partial():
            return [item.func, item.args, item.keywords]
        case OpFamily():
            return list(item.ops)
        case dict():
            return [*item, *item.values()]
        case tuple() | list():
            return list(item)
        case set() | frozenset():
            return sorted(item, key=repr)
    return []


def _used_by(code: CodeType, names: dict[str, Any]) -> Iterator[Any]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"][::-1]

    def attribute() -> str | None:
        return steps.pop().argval if steps and steps[-1].opname in _ATTRIBUTE else None

    while steps:
        step = steps.pop()
        if step.opname == "LOAD_GLOBAL":
            value = names.get(step.argval, getattr(builtins, step.argval, None))
            while isinstance(value, ModuleType) and (name := attribute()):
                value = getattr(value, name, None)
            yield value
        elif step.opname in _ATTRIBUTE and step.argval == "ty":
            yield _OF_TYPE.get(attribute() or "", _WHOLE_TYPE)
        elif step.opname in _ATTRIBUTE:
            yield _OF_TERM.get(step.argval, Reads.NOTHING)
        elif step.opname.startswith(_OPAQUE_CODE):
            yield Reads.EVERYTHING
        elif isinstance(step.argval, CodeType):
            yield from _used_by(step.argval, names)
