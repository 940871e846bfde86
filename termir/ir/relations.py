"""Relations between types: subtyping, conflict, join, and the sizes that a match binds."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from typing import TypeVar

from multipledispatch import Dispatcher

from termir.term import Task, Term, free_vars, substitute, trampoline

from . import sizes
from .sizes import Shape, Size, SizeVar
from .types import ANY, AnyType, DataType, FuncType, RefType, ShapeType, TensorType, TupleType, Type

T = TypeVar("T", bound=Type)


class Fit(IntEnum):
    """Whether a value of one type has another type too."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


_Findings = Iterator[Fit | tuple[Type, Type]]
"""Verdicts, and pairs of types on which the answer also depends."""


def _known(actual: object, expected: object) -> Fit:
    if expected is None or actual == expected:
        return Fit.ALWAYS
    return Fit.MAYBE if actual is None else Fit.NEVER


def _shapes(actual: Shape | None, expected: Shape | None) -> _Findings:
    if actual is None or expected is None:
        yield _known(actual, expected)
        return
    yield _known(len(actual), len(expected))
    for have, want in zip(actual, expected):
        if want is not None and not sizes.equal(have, want):
            yield Fit.NEVER if sizes.differ(have, want) else Fit.MAYBE


def _unrelated(actual: Type, expected: Type) -> _Findings:
    if type(expected) is not AnyType:
        yield Fit.MAYBE if type(actual) is AnyType else Fit.NEVER


def _tensors(actual: TensorType, expected: TensorType) -> _Findings:
    yield _known(actual.dtype, expected.dtype)
    yield _known(actual.vdevice, expected.vdevice)
    yield max(Fit.MAYBE, _known(actual.sharding, expected.sharding))
    if expected.shape_var not in (None, actual.shape_var) and expected.static_shape is None:
        yield Fit.MAYBE
    yield from _shapes(actual.shape, expected.shape)


def _tuples(actual: TupleType, expected: TupleType) -> _Findings:
    yield _known(len(actual.fields), len(expected.fields))
    yield from zip(actual.fields, expected.fields)


def _cells(actual: RefType, expected: RefType) -> _Findings:
    yield actual.content, expected.content
    yield expected.content, actual.content


def _data(actual: DataType, expected: DataType) -> _Findings:
    yield _known(actual.label(), expected.label())
    yield from zip(actual.args, expected.args)
    yield from zip(expected.args, actual.args)


def _functions(actual: FuncType, expected: FuncType) -> _Findings:
    if expected.pure and not actual.pure:
        yield Fit.NEVER
    if actual.params is None or expected.params is None:
        yield _known(actual.params, expected.params)
        yield actual.ret, expected.ret
        return
    yield _known(len(actual.params), len(expected.params))
    yield _known(len(actual.type_params), len(expected.type_params))
    known: dict[Term, Type | Size] = dict(zip(actual.type_params, expected.type_params))
    known.update(bind_sizes(actual.sizes, zip(actual.params, expected.params)).items())
    yield from zip(expected.params, [substitute(param, known) for param in actual.params])
    yield substitute(actual.ret, known), expected.ret


_compare = Dispatcher("compare")
_compare.add((Type, Type), _unrelated)
_compare.add((TensorType, TensorType), _tensors)
_compare.add((ShapeType, ShapeType), lambda a, b: _shapes(a.values, b.values))
_compare.add((TupleType, TupleType), _tuples)
_compare.add((RefType, RefType), _cells)
_compare.add((DataType, DataType), _data)
_compare.add((FuncType, FuncType), _functions)


@lru_cache(maxsize=1024)
def fit(actual: Type, expected: Type) -> Fit:
    """Whether a value of type `actual` always, maybe or never has type `expected`."""
    verdict = Fit.ALWAYS
    seen = set()
    stack = [(actual, expected)]
    while stack and verdict:
        pair = stack.pop()
        if pair[0] is not pair[1] and pair not in seen:
            seen.add(pair)
            for finding in _compare(*pair):
                if isinstance(finding, Fit):
                    verdict = min(verdict, finding)
                else:
                    stack.append(finding)
    return verdict


def is_subtype(actual: Type, expected: Type) -> bool:
    """Whether every value of type `actual` has type `expected`."""
    return actual is expected or fit(actual, expected) is Fit.ALWAYS


def same_type(a: Type, b: Type) -> bool:
    """Equal up to the names of bound variables and the spelling of sizes."""
    return is_subtype(a, b) and is_subtype(b, a)


def conflicts(actual: Type, expected: Type) -> bool:
    """Whether no value of type `actual` has type `expected`."""
    return actual is not expected and fit(actual, expected) is Fit.NEVER


def _common_shape(a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if sizes.equal(x, y) else None for x, y in zip(a, b))


def _join(a: Type, b: Type, done: dict[tuple[Type, Type], Type]) -> Task[Type]:
    if (a, b) in done:
        return done[a, b]
    result: Type = ANY
    match a, b:
        case TupleType(left), TupleType(right) if a is not b and len(left) == len(right):
            fields = []
            for x, y in zip(left, right):
                fields.append((yield _join(x, y, done)))
            result = TupleType(tuple(fields))
        case _ if is_subtype(b, a):
            result = a
        case _ if is_subtype(a, b):
            result = b
        case TensorType() as s, TensorType() as t:
            dtype = s.dtype if s.dtype == t.dtype else None
            vdevice = s.vdevice if s.vdevice == t.vdevice else None
            result = TensorType(_common_shape(s.shape, t.shape), dtype, vdevice)
        case ShapeType(left_values), ShapeType(right_values):
            result = ShapeType(_common_shape(left_values, right_values))
        case FuncType() as f, FuncType() as g if not f.sizes and not f.type_params:
            wider = f.replace(ret=(yield _join(f.ret, g.ret, done)), pure=f.pure and g.pure)
            result = wider if is_subtype(g, wider) else ANY
    done[a, b] = result
    return result


def join(a: Type, b: Type) -> Type:
    """The most precise type that values of both types have."""
    return a if a is b else trampoline(_join(a, b, {}))


def size_pairs(pairs: Iterable[tuple[Type, Type]]) -> Iterator[tuple[Size, Size]]:
    """The sizes at corresponding places in each pair of types, left to right."""
    stack = list(pairs)[::-1]
    while stack:
        match stack.pop():
            case TupleType(left) as whole, TupleType(right) if whole.is_open:
                stack += list(zip(left, right))[::-1]
            case (TensorType(a), TensorType(b)) | (ShapeType(a), ShapeType(b)):
                if a is not None and b is not None and len(a) == len(b):
                    yield from zip(a, b)


def bind_sizes(
    wanted: Collection[SizeVar], pairs: Iterable[tuple[Type, Type]]
) -> dict[SizeVar, Size]:
    """What each wanted variable is when each first type describes a value of the second."""
    found: dict[SizeVar, Size] = dict.fromkeys(wanted)
    for pattern, size in size_pairs(pairs) if wanted else ():
        if type(pattern) is SizeVar and pattern in found and found[pattern] is None:
            found[pattern] = size
    return found


def sizes_bound_by(types: Iterable[Type], known: Collection[Term] = ()) -> tuple[SizeVar, ...]:
    """The size variables, other than those `known`, that stand alone as a size in these types."""
    alone = (size for size, _ in size_pairs((ty, ty) for ty in types))
    return tuple({size: None for size in alone if type(size) is SizeVar and size not in known})


def erase(ty: T, leaving: Collection[Term]) -> T:
    """The type without what it says through variables whose scope ends."""
    if not ty.is_open:
        return ty
    return substitute(ty, {var: None for var in free_vars(ty) if var in leaving})
