"""The two sides of a rule as symbolic terms, each of which stands for many of the IR's.

Operands and attributes that are no tensors are integers, vectors, elements of dtype float64 for
Python's floats, unknown names, or plain data.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial, reduce
from typing import NamedTuple

from termir.ir import Constant, Op, OpKind, dtypes

from ..errors import Unmodelled
from ..symbolic.logic import Int, Integer, Ints, Vector, both, inside, less, same
from ..symbolic.nodes import Node, digest_of
from ..symbolic.paths import path
from ..symbolic.vectors import last, ravel, updated
from .elements import (
    Attributes,
    Element,
    Intermediate,
    Kernel,
    Literal,
    Read,
    Rounded,
    literal,
    select,
)
from .tensors import AnyRank, Elementwise, Pieces, Result, Tensor, Value, items, ranging

_MAX_TABLE = 64


class Symbolic(Node):
    """A term."""


class Input(Symbolic):
    """Any tensor, or any constant."""

    name: str
    dtype: str
    shape: Ints
    is_constant: bool

    def scope(self, inside: frozenset[str]) -> frozenset[str]:
        return inside | {self.name}


class Shared(Symbolic):
    """A part that the two sides have in common. Over the reals its elements may be undefined."""

    name: str
    dtype: str
    shape: Ints


class Filled(Symbolic):
    """A constant that holds one number."""

    element: Element
    shape: Ints


class Table(Symbolic):
    """One particular constant."""

    constant: Constant

    @cached_property
    def digest(self) -> str:
        """The text of a large constant leaves its data out."""
        return digest_of((str(self.constant.ty), self.constant.data.tobytes()))


class Data(Symbolic):
    """A shape, or a primitive value or a tuple of them."""

    value: Int | Ints | Element
    is_shape: bool


class Group(Symbolic):
    fields: tuple[Symbolic, ...]


class Field(Symbolic):
    value: Symbolic
    index: int


class Patched(Symbolic):
    """A tensor with `part` in the place of its slice `[..., start::step]`, as far as that goes."""

    whole: Symbolic
    part: Symbolic
    start: Int
    step: int


class Applied(Symbolic):
    """A call. For an operator that is not the prover's own, `follow` runs its Python."""

    op: Op
    operands: tuple[Symbolic, ...]
    attrs: Attributes
    follow: Callable[[Applied, bool], Followed | None] | None


class Followed(NamedTuple):
    """What an operator's Python says of a call that it accepts."""

    expansion: Symbolic | None
    ty: tuple[Ints, str] | None
    """The shape and dtype of the result, for an operator that has a meaning of the user's."""


def value_of(term: Symbolic, is_given: bool = False) -> Value:
    """What a term computes. If it `is_given`, that it can be computed is assumed from here on;
    otherwise the cases in which it may fail raise `Undefined`."""
    value = result_of(term, is_given)
    if isinstance(value, Pieces):
        return tuple(map(value.at, range(path().fix(value.length))))
    return value


def result_of(term: Symbolic, is_given: bool = False) -> Value | Pieces:
    """`value_of`, with no case for each length that a tuple may have."""
    known = path().state.memo.get(term)
    if isinstance(known, _Known):
        return known.value
    with nullcontext() if is_given else path().deriving():
        value = _computed(term, is_given)
    path().remember(term, _Known(value, _height(term)))
    return value


def tensor_of(term: Symbolic, is_given: bool = False) -> Tensor:
    value = value_of(term, is_given)
    if not isinstance(value, Tensor):
        raise Unmodelled("a value that is no tensor stands where one is expected")
    return value


def expansion_of(term: Symbolic) -> Symbolic | None:
    """Of a call whose value has been asked for."""
    found = path().state.memo.get((Followed, term))
    return found.expansion if isinstance(found, Followed) else None


def evaluated() -> list[Applied]:
    """The calls whose values have been asked for, also those inside expansions."""
    return [term for term in path().state.memo if isinstance(term, Applied)]


class _Known(NamedTuple):
    value: Value | Pieces
    height: int


def _height(term: Symbolic) -> int:
    """It is greater than that of all that a term is computed from, which has been evaluated."""
    known = [path().state.memo.get(part) for part in (*term.children, expansion_of(term))]
    return 1 + max([part.height for part in known if isinstance(part, _Known)], default=0)


def _computed(term: Symbolic, is_given: bool) -> Value | Pieces:
    match term:
        case Input(name, dtype, shape):
            return Tensor(shape, dtype, partial(Read, path().leader(dtype), name))
        case Shared(name, dtype, shape):
            return Tensor(shape, dtype, partial(Intermediate, path().leader(dtype), name))
        case Filled(element, shape):
            return Tensor(shape, element.dtype, lambda _: element)
        case Table(constant):
            return Tensor(constant.data.shape, constant.data.dtype.name, _lookup(constant))
        case Data(value):
            return value
        case Group(fields):
            return tuple([value_of(field, is_given) for field in fields])
        case Field(whole, index):
            values, out = result_of(whole, is_given), Result("", is_given, None)
            if isinstance(values, Pieces):
                out.require(less(index, values.length))
                return values.at(index)
            out.require(isinstance(values, tuple) and index < len(values))
            return values[index] if isinstance(values, tuple) else values
        case Patched(whole, part, start, step):
            return _patched(tensor_of(whole, is_given), tensor_of(part, is_given), start, step)
        case Applied():
            return _call(term, is_given)
    raise Unmodelled(f"{term!r} is not modelled")


def _patched(whole: Tensor, part: Tensor, start: Int, step: int) -> Tensor:
    def element(index: Ints) -> Element:
        offset = last(index) - start
        is_in_part = both(same(offset % step, 0), inside(offset // step, last(part.shape)))
        return select(
            is_in_part, part[updated(index, whole.rank - 1, offset // step)], whole[index]
        )

    return Tensor(whole.shape, whole.dtype, element)


def _lookup(constant: Constant) -> Callable[[Ints], Element]:
    data, dtype = constant.data, constant.data.dtype.name
    is_uniform = constant.raw == constant.raw[: data.itemsize] * data.size

    def element(index: Ints) -> Element:
        place = 0 if is_uniform else ravel(index, data.shape)
        if isinstance(place, int):
            return literal(data.flat[place] if 0 <= place < data.size else 0, dtype)
        if data.size > _MAX_TABLE:
            raise Unmodelled("a large constant is read at a symbolic place")
        first: Element = literal(data.flat[0], dtype)
        entries = [(same(place, k), literal(data.flat[k], dtype)) for k in range(1, data.size)]
        return reduce(lambda rest, entry: select(entry[0], entry[1], rest), entries, first)

    return element


def _call(call: Applied, is_given: bool) -> Value | Pieces:
    operands = [value_of(operand, is_given) for operand in call.operands]
    found = Followed(None, None) if call.follow is None else call.follow(call, is_given)
    out, meaning = Result(f"k@{_height(call)}", is_given, found and found.ty), call.op.smt
    out.require(found is not None)
    if found is not None and found.expansion is not None:
        path().remember((Followed, call), found)
        expanded = value_of(found.expansion, is_given)
        return expanded if call.op.expands_exactly else _roughly(call, operands, expanded)
    if isinstance(meaning, AnyRank):
        return meaning(out, *operands, **dict(call.attrs))
    attrs = tuple([(name, _sampled(name, value)) for name, value in call.attrs])
    if isinstance(meaning, Elementwise):
        return meaning(call.op, out, [tensor_of(operand) for operand in call.operands], attrs)
    if meaning is None:
        raise Unmodelled(f"the operator {call.op.name} has no SMT meaning")
    result = meaning(out, *map(_ranked, operands), **dict(attrs))
    if not isinstance(result, (Tensor, tuple)):
        raise Unmodelled(f"the SMT meaning of {call.op.name} gave {result!r}, and no tensor")
    return result


def _ranked(value: Value) -> Value:
    """An operand for a meaning that goes through shapes and indices axis by axis."""
    if isinstance(value, Tensor):
        return Tensor(items(value.shape), value.dtype, value.__getitem__)
    if isinstance(value, Vector):
        return items(value)
    return tuple(map(_ranked, value)) if isinstance(value, tuple) else value


def _sampled(name: str, value: object) -> object:
    """An attribute for a meaning that takes Python's own values."""
    if isinstance(value, Vector):
        value = items(value)
    if isinstance(value, tuple):
        return tuple([_sampled(name, part) for part in value])
    if isinstance(value, Integer):
        return path().fix(value)
    if isinstance(value, Literal):
        return value.number
    if isinstance(value, Element):
        raise Unmodelled(f"the attribute {name} is a float that is not known")
    is_name = isinstance(value, str) and name != "dtype"
    return path().split(str(value), lambda option: option) if is_name else value


def _roughly(call: Applied, operands: list[Value], expanded: Value) -> Tensor:
    """A call whose expansion is equal to it over the reals, but is not how it is computed."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    if not isinstance(expanded, Tensor) or len(tensors) != len(operands):
        raise Unmodelled(f"the operator {call.op.name} has no exact SMT meaning")
    ideal, attrs = expanded, [value for _, value in call.attrs]
    numbers = [v if isinstance(v, (tuple, Vector)) else (v,) for v in attrs if _is_integral(v)]
    floats = [value for value in attrs if isinstance(value, Element)]
    plain = [None if _is_integral(v) or isinstance(v, Element) else v for v in attrs]
    name, height = f"{call.op.name}{plain}", _height(call)

    def element(index: Ints) -> Element:
        if call.op.kind is OpKind.ELEMENTWISE:
            terms = (*[x[index] for x in tensors], *floats)
            computed = Kernel(ideal.dtype, name, (), True, terms, tuple(numbers))
        else:
            ranges = [ranging(f"k@{height}.{i}", x.shape) for i, x in enumerate(tensors)]
            bound = tuple(each for found, _, _ in ranges for each in found)
            terms = (*[x[place] for x, (_, place, _) in zip(tensors, ranges)], *floats)
            layout = (*numbers, *[x.shape for x in tensors], index)
            guard = both(*[guard for _, _, guard in ranges]) if len(tensors) == 1 else True
            computed = Kernel(ideal.dtype, name, bound, guard, terms, layout)
        return Rounded(ideal.dtype, computed, ideal[index]) if is_float else computed

    is_float = path().test(ideal.dtype, dtypes.is_float)
    return Tensor(ideal.shape, ideal.dtype, element)


def _is_integral(value: object) -> bool:
    return type(value) in (int, tuple) or isinstance(value, (Integer, Vector))
