"""The numbers, words and operators that a rule or program mentions: a fuzzer's dictionary.

A guard such as `c.data == 42` or `x.ty.dtype == "int16"` is satisfied far sooner by trying what it
names than by chance.
"""

from __future__ import annotations

from collections.abc import Iterable
from dis import get_instructions
from functools import partial
from math import isfinite
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from termir.ir import Call, Constant, Expr, GlobalVar, Module, Op, PrimValue, Type, static_value
from termir.rewrite import Formula, Pattern, Rule
from termir.term import Symbol, Term, postorder

_LIMIT = 2000
_FIELDS = ("condition", "value", "formula")
"""Where patterns keep what is not a pattern."""


class Literals(NamedTuple):
    numbers: tuple[float, ...] = ()
    words: tuple[str, ...] = ()
    operators: tuple[Op, ...] = ()
    shapes: tuple[tuple[int, ...], ...] = ()
    modules: tuple[Module, ...] = ()
    symbols: tuple[Symbol, ...] = ()


def literals_of(rule: Rule) -> Literals:
    return literals_in(rule.lhs, rule.when, rule.rhs)


def literals_in(*sources: object) -> Literals:
    """Search functions and patterns, and the helpers and tables that their own files define."""
    found: dict[int, object] = {}
    queue = list(sources)
    homes = {source.__module__ for source in sources if isinstance(source, FunctionType)}
    for item in queue:
        if id(item) not in found and len(found) < _LIMIT:
            found[id(item)] = item
            if isinstance(item, Pattern) and isinstance(vars(item).get("condition"), FunctionType):
                homes.add(vars(item)["condition"].__module__)
            queue += _mentioned(item, homes)
    items = found.values()
    numbers = [x for x in items if isinstance(x, (int, float)) and not isinstance(x, bool)]
    tuples = [x for x in items if type(x) is tuple and x]
    return Literals(
        tuple({x: None for x in numbers if abs(x) < 2.0**63}),
        tuple({x: None for x in items if type(x) is str and x.isidentifier()}),
        tuple(x for x in items if isinstance(x, Op)),
        tuple({x: None for x in tuples if all(type(n) is int and n > 0 for n in x)}),
        tuple(x for x in items if isinstance(x, Module)),
        tuple(x for x in items if isinstance(x, Symbol)),
    )


def _mentioned(item: object, homes: set[str]) -> Iterable[object]:
    match item:
        case Pattern():
            return (*item.parts(), *map(vars(item).get, _FIELDS))
        case Formula():
            return item.args
        case GlobalVar():
            return (item.name,)
        case Expr():
            return (static_value(item),)
        case Term() if item.interned and not isinstance(item, Type):
            return [getattr(item, field.name) for field in type(item).parameters]
        case FunctionType() if item.__module__ in homes:
            cells = [cell.cell_contents for cell in item.__closure__ or ()]
            return (item.__code__, item.__defaults__, *cells, *_globals_of(item))
        case CodeType():
            # From Python 3.14 a small integer is in its instruction, not among the constants.
            small = [i.argval for i in get_instructions(item) if i.opname == "LOAD_SMALL_INT"]
            return (*item.co_consts, *small)
        case partial():
            return item.func, item.args, item.keywords
        case dict():
            return (*item, *item.values())
        case tuple() | list():
            return item
        case set() | frozenset():
            return sorted(item, key=repr)
    return ()


def _globals_of(function: FunctionType) -> list[object]:
    """The globals that it names, and for `ops.nn.relu`, the operator."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    names = [name for code in codes for name in code.co_names]
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for value in values:
        if isinstance(value, ModuleType) and value.__name__.startswith("termir"):
            inside = [vars(value)[name] for name in names if name in vars(value)]
            values += [x for x in inside if not any(x is known for known in values)]
    return values


def sizes_around(numbers: Iterable[float], longest: float) -> list[int]:
    """The sizes at and just past each number, where a bound, window or tile begins to matter."""
    around = [int(abs(number)) + step for number in numbers if abs(number) > 1 for step in (0, 1)]
    return [size for size in around if size <= longest]


def numbers_in(*terms: Term) -> tuple[float, ...]:
    """The finite numbers in programs' small constants, primitive values and attributes."""
    found: list[object] = []
    for term in postorder(*terms):
        if isinstance(term, Constant) and term.data.size <= 4:
            found += term.data.ravel().tolist()
        elif isinstance(term, PrimValue):
            found.append(term.value)
        elif isinstance(term, Call):
            found += term.attrs.mapping.values()
    numbers = [x for x in found if isinstance(x, (int, float)) and not isinstance(x, bool)]
    return tuple({float(x): None for x in numbers if isfinite(x)})
