"""Stand-ins for the data of constants, and for Python's floats.

NumPy's arithmetic on them builds symbolic terms, so a folded weight is an expression in the old
ones. A test of their values forks the path, and is kept as a `Fact` for the proof to use.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from termir import ops
from termir.ir import Op, const, dtypes

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.logic import Bool, Int, Ints, at_most, both, less, same, variable, vector
from ..symbolic.paths import NotUniform, path
from ..tracing import sequences
from ..tracing.builtins import numbers_in
from ..tracing.standins import Name, Number, Raised, StandIn, Unknown, integer, number
from .elements import RELATIONS, Counted, Element, Literal, counted, literal
from .graph import Applied, Data, Filled, Input, Symbolic, Table, tensor_of
from .meanings.reshapes import filled_in
from .meanings.selection import as_integer, at_every_index
from .reals import IS_IDEAL
from .tensors import Tensor, element_count

ARITHMETIC: dict[Op, tuple[object, object]] = {
    ops.add: (operator.add, np.add),
    ops.subtract: (operator.sub, np.subtract),
    ops.multiply: (operator.mul, np.multiply),
    ops.divide: (operator.truediv, np.divide),
    ops.power: (operator.pow, np.power),
}
COMPARISONS: dict[Op, tuple[object, object]] = {
    ops.equal: (operator.eq, np.equal),
    ops.not_equal: (operator.ne, np.not_equal),
    ops.less: (operator.lt, np.less),
    ops.less_equal: (operator.le, np.less_equal),
    ops.greater: (operator.gt, np.greater),
    ops.greater_equal: (operator.ge, np.greater_equal),
}


class Fact(NamedTuple):
    """A note that every element of a mask is true. If it `is_rounded`, that says little of
    reals."""

    mask: Symbolic
    is_rounded: bool


def built(op: Op, *operands: Symbolic, **attrs: object) -> Symbolic:
    """A call that NumPy has made without an error."""
    call = Applied(op, operands, tuple(sorted(attrs.items())), None)
    tensor_of(call, is_given=True)
    return call


class Array(StandIn):
    """An array; or, if it `is_python`, one of Python's numbers as a scalar of 64 bits."""

    def __init__(self, term: Symbolic, is_python: bool = False, is_rounded: bool = False) -> None:
        self.term_, self.is_python_, self.is_rounded_ = term, is_python, is_rounded
        self.is_writable_ = not is_python
        self.holds_: Bool | None = None
        """If it compares integers, which may be positions: `at_every_index` of that."""

    @staticmethod
    def of_float(element: Element) -> Array | float:
        return element.number if isinstance(element, Literal) else Array(Filled(element, ()), True)

    @staticmethod
    def of_constant(term: Symbolic) -> Array:
        data = Array(term)
        data.is_writable_ = False
        return data

    @property
    def tensor_(self) -> Tensor:
        return tensor_of(self.term_, is_given=True)

    def classes(self) -> Sequence[tuple[Bool, type]]:
        if not self.is_python_:
            self.refuse("the class")
        return [(True, float if self.tensor_.dtype == "float64" else int)]

    def derived_(self, op: Op, *others: Symbolic, **attrs: object) -> Array:
        return Array(built(op, self.term_, *others, **attrs), self.is_python_, self.is_rounded_)

    def as_dtype_(self, dtype: str) -> Symbolic:
        is_kept = path().leader(dtype) == path().leader(self.tensor_.dtype)
        if not is_kept and path().test(dtype, "uint32".__eq__) and self.is_float_():
            raise Unmodelled("out of its range, NumPy converts to uint32 otherwise than `astype`")
        return self.term_ if is_kept else built(ops.astype, self.term_, dtype=dtype)

    def __getattr__(self, name: str) -> object:
        tensor = self.tensor_
        facts: dict[str, Callable[[], object]] = {
            "shape": lambda: sequences.of_integers(tensor.shape),
            "ndim": lambda: number(tensor.rank),
            "size": lambda: number(element_count(tensor.shape)),
            "dtype": lambda: Name(tensor.dtype).cases(dtypes.to_numpy),
            "T": lambda: self.derived_(ops.permute_dims, axes=None),
        }
        return (
            facts[name]()
            if name in facts and not self.is_python_
            else Unknown(f"`{name}` of an array is not followed", self.is_writable_, name)
        )

    def sole_(self) -> Array:
        tensor = self.tensor_
        if not path().decide(vectors.each(lambda size: same(size, 1), tensor.shape)):
            raise Raised
        element = tensor[vector(tensor.rank, lambda _: 0)]
        sole = Array(Filled(element, ()), self.is_python_, self.is_rounded_)
        sole.holds_ = self.holds_ if isinstance(tensor.shape, tuple) else None
        return sole

    def is_integer_(self) -> bool:
        return all(map(dtypes.is_integer, path().options(self.tensor_.dtype)))

    def integer_(self) -> Int:
        """The value of a Python `int`."""
        if not self.is_python_ or not self.is_integer_():
            raise Unmodelled(
                "its Python takes an integer from a constant in a way that is not followed"
            )
        return as_integer(self.tensor_[()])

    def item(self, *position: object) -> object:
        """Of a dtype that 64 bits of its sort do not hold, nothing is known."""
        if position:
            return Unknown()
        scalar = self.sole_()
        if path().test(scalar.tensor_.dtype, "bool".__eq__):
            return bool(scalar)
        wide = _widest(path().split(scalar.tensor_.dtype, _widest))
        return Unknown() if wide is None else Array(scalar.as_dtype_(wide), True, self.is_rounded_)

    def all(self, **options: object) -> object:
        if "out" in options:
            self.refuse("a change in place")
        if options or path().options(self.tensor_.dtype) != ("bool",):
            return Unknown()
        return np.bool_(self.is_true_throughout_())

    def is_true_throughout_(self) -> bool:
        if self.is_rounded_ and IS_IDEAL.get():
            return bool(Unknown())
        is_true = same(variable(f"all of {self.term_.digest}"), 1)
        is_exact = self.holds_ is not None and isinstance(self.tensor_.shape, tuple)
        if path().decide(self.holds_ if is_exact and self.holds_ is not None else is_true):
            path().assume(True if self.holds_ is None else self.holds_)
            path().note(Fact(self.term_, self.is_rounded_))
            return True
        if path().follows(vectors.each(lambda size: same(size, 1), self.tensor_.shape)):
            path().note(Fact(built(ops.logical_not, self.term_), self.is_rounded_))
        return False

    def any(self, **options: object) -> object:
        if options:
            return self.all(**options)  # which is not known either
        zeros = combined(ops.equal, self, 0)
        return np.bool_(not zeros.all()) if isinstance(zeros, Array) else Unknown()

    def __bool__(self) -> bool:
        scalar = self.sole_()
        is_mask = path().options(scalar.tensor_.dtype) == ("bool",)
        return bool(scalar.all() if is_mask else combined(ops.not_equal, scalar, 0))

    def __eq__(self, other: object) -> bool:
        return bool(combined(ops.equal, self, other))

    def __neg__(self) -> object:
        return self.derived_(ops.negative) if self.is_float_() else Unknown()

    def __abs__(self) -> object:
        return self.derived_(ops.abs) if self.is_float_() else Unknown()

    def __invert__(self) -> object:
        return self.derived_(ops.logical_not) if self.tensor_.dtype == "bool" else Unknown()

    def __and__(self, other: object) -> object:
        are_masks = isinstance(other, Array) and self.tensor_.dtype == other.tensor_.dtype == "bool"
        return combined(ops.logical_and, self, other) if are_masks else Unknown()

    def __iand__(self, other: object) -> NoReturn:
        self.refuse("a change in place")

    def is_float_(self) -> bool:
        return path().test(self.tensor_.dtype, dtypes.is_float)

    def astype(self, dtype: object) -> object:
        if not isinstance(dtype, (Name, str, type, np.dtype)):
            return Unknown()
        name = dtype.name if isinstance(dtype, Name) else np.dtype(dtype).name
        return Array(self.as_dtype_(name), False, self.is_rounded_ or name != "float64")

    def reshape(self, *shape: object) -> object:
        (listed,) = shape if len(shape) == 1 and sequences.is_listed(shape[0]) else (shape,)
        if not isinstance(listed, (sequences.Items, tuple, list)):
            return Unknown()
        sizes = filled_in(numbers_in(listed)[0], self.tensor_.shape)
        if not path().follows(vectors.each(lambda size: at_most(0, size), sizes)):
            return Unknown()
        return self.derived_(ops.reshape, Data(sizes, True))

    def tobytes(self, *order: object, **named: object) -> object:
        return Unknown() if order or named or self.is_python_ else Bytes(self)

    def ravel(self) -> Array:
        return self.derived_(ops.flatten)

    flatten = ravel

    def copy(self, *order: object, **named: object) -> object:
        if order or named:
            return Unknown()
        copy = Array(self.term_, self.is_python_, self.is_rounded_)
        copy.holds_ = self.holds_
        return copy

    def transpose(self, *axes: object) -> object:
        (listed,) = axes if len(axes) == 1 and not isinstance(axes[0], (int, Number)) else (axes,)
        order = None if not axes or listed is None else integers_in(listed)
        if order is None and axes and listed is not None:
            return Unknown("these axes of a transposition are not followed")
        return self.derived_(ops.permute_dims, axes=order)

    def __getitem__(self, index: object) -> object:
        """Only `:` and None are followed, and a slice of the last axis."""
        parts = index if type(index) is tuple else (index,)
        if len(parts) == 2 and parts[0] is ... and type(parts[1]) is slice:
            return self._features(parts[1])
        if not all(part is None or (type(part) is slice and _is_whole(part)) for part in parts):
            return Unknown("this index of an array is not followed")
        new = tuple([axis for axis, part in enumerate(parts) if part is None])
        path().insist(at_most(len(parts) - len(new), self.tensor_.rank))
        return self.derived_(ops.expand_dims, axis=new)

    def _features(self, cut: slice) -> object:
        ends = [0 if cut.start is None else cut.start, 2**63 - 1 if cut.stop is None else cut.stop]
        step = 1 if cut.step is None else cut.step
        if type(step) is not int or step < 1 or not all(isinstance(n, (int, Number)) for n in ends):
            return Unknown()
        if not all(path().decide(n.is_number) for n in ends if isinstance(n, Number)):
            return Unknown()
        bounds = [Data((n,), False) for n in (-1, *map(integer, ends), step)]
        return self.derived_(ops.strided_slice, *bounds, assume_inbound=False)


def integers_in(listed: object) -> Ints | None:
    """A list of sizes or axes that NumPy is given, if they are all numbers."""
    if isinstance(listed, Positions):
        listed = listed.tolist()
    if not isinstance(listed, (sequences.Items, tuple, list)) or not sequences.is_listed(listed):
        return None
    if sequences.kind_of(listed) is Iterator:
        return None
    with suppress(NotUniform):
        values, kinds = numbers_in(listed)
        return values if path().decide(vectors.each(partial(same, 0), kinds)) else None
    return None


class Positions(StandIn):
    """A vector of integers that NumPy has made of a list, and that is only used as one again."""

    is_writable_ = True

    def __init__(self, values: Ints) -> None:
        self.values_ = values

    def tolist(self) -> sequences.Listed:
        values = self.values_
        return sequences.sequence(
            vectors.length(values), lambda a: number(vectors.at(values, a)), list
        )

    def __getattr__(self, name: str) -> object:
        return Unknown(f"`{name}` of an array of positions is not followed", True, name)


class Bytes(StandIn):
    def __init__(self, array: Array) -> None:
        self.array_ = array


def _is_whole(part: slice) -> bool:
    return part.start is part.stop is part.step is None


def _widest(dtype: str) -> str | None:
    if dtypes.is_float(dtype):
        return "float64"
    if dtype == "uint64":
        return dtype
    return "int64" if dtypes.is_integer(dtype) else None


def as_array(value: object) -> Array | None:
    if isinstance(value, (np.ndarray, np.generic)):
        return Array(Table(const(value)))
    if isinstance(value, Number):
        return Array(Filled(counted("int64", value.integer()), ()), True)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53):
        return Array(
            Filled(literal(value, "float64" if isinstance(value, float) else "int64"), ()), True
        )
    return value if isinstance(value, Array) else None


def _common(op: Op, a: Array, b: Array) -> str | None:
    """The dtype in which NumPy computes, if that is as one of our operators would."""
    if any(x.is_python_ and x.tensor_.dtype == "uint64" for x in (a, b)):
        return None
    if a.is_python_ and b.is_python_:
        if a.tensor_.dtype == b.tensor_.dtype == "int64" and op is not ops.divide:
            return "int64" if op in COMPARISONS else None
        # Python compares an integer with a float exactly.
        is_mixed = op in COMPARISONS and a.tensor_.dtype != b.tensor_.dtype
        return "float64" if not is_mixed or any(_is_small(x.tensor_[()]) for x in (a, b)) else None
    array, other = (b, a) if a.is_python_ else (a, b)
    dtype = array.tensor_.dtype
    if not other.is_python_ and not path().are_same(dtype, other.tensor_.dtype):
        return promoted(op, a, b)
    given = other.tensor_[()] if other.is_python_ else None

    def is_kept(name: str) -> bool:
        if name in ("float16", "float32", "float64"):
            return True
        if given is None:
            return op in COMPARISONS or (name != "bool" and op not in (ops.divide, ops.power))
        is_exact = (
            isinstance(given, Literal)
            and _is_small(given)
            and given.value(name).item() == given.number
        )
        return is_exact and op in COMPARISONS

    return dtype if path().test(dtype, is_kept) else promoted(op, a, b)


def _is_small(number: Element) -> bool:
    """Whether no integer near it is too long for a float. A count is taken to be so."""
    is_written = isinstance(number, Literal) and not 2**53 <= abs(number.number) < np.inf
    return is_written or isinstance(number, Counted)


def promoted(op: Op, *operands: Array) -> str | None:
    """The float in which NumPy does arithmetic on unlike dtypes. It is asked."""
    function = np.sqrt if op is ops.sqrt else ARITHMETIC.get(op, (None, None))[1]
    if not callable(function):
        return None
    *others, last = sorted(operands, key=lambda x: not x.is_python_)
    chosen = [(x, path().split(x.tensor_.dtype, str)) for x in others]

    def result(dtype: str) -> str | None:
        samples = [np.ones(1, dtypes.to_numpy(name)) for _, name in (*chosen, (last, dtype))]
        given = [n.item() if x.is_python_ else n for x, n in zip((*others, last), samples)]
        with suppress(TypeError):
            name = function(*given).dtype.name
            return None if not dtypes.is_float(name) else "" if name == dtype else name
        return None

    found = result(path().split(last.tensor_.dtype, result))
    return path().leader(last.tensor_.dtype) if found == "" else found


def meets_no_number(op: Op, left: object, right: object) -> bool:
    """Whether one is a size that is None or symbolic, and yet Python raises no error."""
    sizes = [size for size in (left, right) if isinstance(size, Number)]
    if op in (ops.equal, ops.not_equal):
        return not all(path().decide(size.is_number) for size in sizes)
    is_ring = op in (ops.add, ops.subtract, ops.multiply)
    return is_ring and any(path().decide(less(0, size.kind)) for size in sizes)


def combined(op: Op, left: object, right: object) -> Array | Unknown | bool:
    if meets_no_number(op, left, right):
        return Unknown()
    if op is ops.power and not IS_IDEAL.get():
        return Unknown("NumPy's `**` may round otherwise than `power`")
    a, b = as_array(left), as_array(right)
    if a is None or b is None:
        return next((x for x in (left, right) if isinstance(x, Unknown)), Unknown())
    if (dtype := "bool" if op is ops.logical_and else _common(op, a, b)) is None:
        return _some_mask(op, a, b) if op in COMPARISONS else Unknown()
    are_python = a.is_python_ and b.is_python_
    if op in COMPARISONS:
        a, b = (_as_stored(x, dtype, op in (ops.equal, ops.not_equal)) for x in (a, b))
    is_python = are_python and op not in COMPARISONS
    is_rounded = a.is_rounded_ or b.is_rounded_ or op in ARITHMETIC
    result = Array(built(op, a.as_dtype_(dtype), b.as_dtype_(dtype)), is_python, is_rounded)
    if op in COMPARISONS:
        result.holds_ = between_integers(op, a, b, result.tensor_.shape)
    elif op is ops.logical_and and a.holds_ is not None and b.holds_ is not None:
        result.holds_ = both(a.holds_, b.holds_) if a.tensor_.shape == b.tensor_.shape else None
    return bool(result) if are_python and op in COMPARISONS else result


def _as_stored(threshold: Array, dtype: str, is_equation: bool) -> Array:
    """In float16, `c >= 1e-8` holds of 0. But `c == 0.1` makes `c` the number that is written."""
    written = threshold.tensor_[()] if threshold.is_python_ else None
    if not isinstance(written, Literal) or not path().test(dtype, dtypes.is_float):
        return threshold
    if is_equation and path().test(dtype, lambda name: _survives(written, name)):
        return threshold
    stored = written.value(path().split(dtype, lambda name: repr(float(written.value(name)))))
    return Array(Filled(literal(float(stored), "float64"), ()), True, threshold.is_rounded_)


def _survives(written: Literal, dtype: str) -> bool:
    """Whether rounding leaves it as it is, or at least makes it neither whole nor infinite."""
    stored = float(written.value(dtype))
    return stored == written.number or (math.isfinite(stored) and not stored.is_integer())


def _some_mask(op: Op, a: Array, b: Array) -> Array | Unknown:
    """NumPy compares integers with one of Python's exactly, though no dtype may hold both."""
    if a.is_python_ == b.is_python_:
        return Unknown()
    array = b if a.is_python_ else a
    path().test(array.tensor_.dtype, dtypes.is_integer)
    if (holds := between_integers(op, a, b, array.tensor_.shape)) is None:
        return Unknown()
    mask = Array(Input(path().name("mask"), "bool", array.tensor_.shape, True))
    mask.holds_ = holds
    return mask


def between_integers(op: Op, a: Array, b: Array, shape: Ints) -> Bool | None:
    """The condition that a comparison holds of all elements, if it can be said of positions."""
    if not (a.is_integer_() and b.is_integer_()):
        return None

    def holds(index: Ints) -> Bool:
        return RELATIONS[op](*[as_integer(x.tensor_.broadcast(index)) for x in (a, b)])

    with suppress(Unmodelled):
        return at_every_index(shape, holds)
    return None
