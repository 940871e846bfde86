"""Identities between scalars, in each dtype that the path allows.

An identity is tried by its normal form, then by running it on every input if those are few, as for
8-bit floats and 4-bit integers, and then by Z3. Most false ones fail on a few drawn inputs first.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import z3
from numpy.typing import ArrayLike

from termir.eval import compute
from termir.ir import TensorType, Var, dtypes
from termir.testing import Dice
from termir.testing.generate.arrays import Flavour, draw_array

from ..errors import OutOfBudget, Unmodelled
from ..symbolic.nodes import subnodes
from ..symbolic.paths import path
from ..symbolic.solver import satisfy
from .approximation import are_equal
from .domains import NEEDS
from .elements import TRUE, Apply, Element, Literal, Read
from .tensors import Elementwise
from .theories import FLOATS, SMALL_FLOATS, World

_FEW, _MOST = 2**16, 2**24
"""So many inputs are run before Z3 is asked; and so many if Z3 cannot tell."""
_FLAVOURS: tuple[Flavour, ...] = "corners", "benign", "hostile"
_FIRST = "float32", "int8", "uint8", "bool", "float16", "bfloat16", "float64", "int16", "int32"


class Claim(NamedTuple):
    is_exact: bool
    within: float | None
    limit: int
    absorbs: bool = False
    """Whether an operator on the left may have a value where a step of its expansion has none."""


class Difference(NamedTuple):
    dtypes: Mapping[str, str]
    """For each unknown dtype, the one in which it shows."""
    values: Mapping[Element, ArrayLike]


class _Undecided:
    """Z3 reached its limit, or does not model the dtype exactly."""


_UNDECIDED = _Undecided()


def difference(
    claim: Claim, a: Element, b: Element, premises: Sequence[Element]
) -> Difference | None:
    """None if the two are equal where the premises hold. Undecided dtypes become a limit."""
    if a is b:
        return None
    elements = a, b, *[premise for premise in premises if premise is not TRUE]
    nodes = [node for node in subnodes(elements) if isinstance(node, Element)]
    unknowns = list(dict.fromkeys(path().leader(node.dtype) for node in nodes))
    options = [sorted(path().options(name), key=_priority) for name in unknowns]
    undecided: list[Sequence[str]] = []
    shown = 0
    for choice in product(*options):
        chosen = dict(zip(unknowns, choice))
        specialise = _specialiser(chosen, claim.is_exact)
        is_harder = any(all(map(_is_as_wide, choice, other)) for other in undecided)
        found = _decided(claim, tuple(map(specialise, elements)), not is_harder)
        if isinstance(found, _Undecided):
            undecided.append(choice)
        elif found is None:
            shown += 1
        else:
            return Difference(chosen, {n: found[s] for n in nodes if (s := specialise(n)) in found})
    if not shown:
        raise OutOfBudget(f"Z3 gave up within its limit of {claim.limit:,} steps")
    if undecided:
        varied = [i for i, each in enumerate(options) if len(each) > 1]
        path().limit(
            "dtypes", "not " + ", ".join(dict.fromkeys(c[i] for c in undecided for i in varied))
        )
    return None


def _priority(dtype: str) -> int:
    return _FIRST.index(dtype) if dtype in _FIRST else len(_FIRST) + (dtype in SMALL_FLOATS)


def _is_as_wide(dtype: str, other: str) -> bool:
    is_alike = (
        dtype == other
        or (dtype in FLOATS and other in FLOATS)
        or dtypes.is_integer(dtype) is dtypes.is_integer(other) is True
    )
    return is_alike and dtypes.to_numpy(dtype).itemsize >= dtypes.to_numpy(other).itemsize


def _specialiser(chosen: Mapping[str, str], is_exact: bool) -> Callable[[Element], Element]:
    @cache
    def specialised(element: Element) -> Element:
        dtype = chosen[path().leader(element.dtype)]
        dtype = "float64" if dtypes.is_float(dtype) and not is_exact else dtype
        if isinstance(element, Apply):
            return Apply(dtype, element.op, tuple(map(specialised, element.args)), element.attrs)
        if isinstance(element, Read):
            return Read(dtype, element.source, ())
        return Literal(dtype, element.text) if isinstance(element, Literal) else element

    return specialised


def _attributes(element: Apply) -> dict[str, object]:
    target = {"dtype": element.dtype} if "dtype" in element.op.attributes else {}
    return target | dict(pair for pair in element.attrs if pair != NEEDS)


@lru_cache(maxsize=1 << 14)
def _decided(
    claim: Claim, elements: tuple[Element, ...], asks_z3: bool
) -> Mapping[Element, ArrayLike] | _Undecided | None:
    """Inputs on which the first two differ while the others are true."""
    if are_equal(elements[0], elements[1], claim.is_exact, claim.within):
        return None
    nodes = [node for node in subnodes(elements) if isinstance(node, Element)]
    reads = [node for node in nodes if isinstance(node, Read)]
    used = {node.dtype for node in nodes}
    can_run = claim.is_exact or not any(map(dtypes.is_float, used))
    can_run = can_run and not any(isinstance(n, Apply) and NEEDS in n.attrs for n in nodes)
    count = prod(2 ** _bits(read.dtype) for read in reads) if can_run else _MOST + 1
    if count <= _FEW:
        return _by_running(elements, _every_input(reads))
    if can_run and (drawn := _by_running(elements, _some_inputs(reads))) is not None:
        return drawn
    found = _by_z3(claim, elements, reads) if asks_z3 else _UNDECIDED
    if found is not None and (isinstance(found, _Undecided) or not used.isdisjoint(SMALL_FLOATS)):
        return _by_running(elements, _every_input(reads)) if count <= _MOST else _UNDECIDED
    return found


def _bits(dtype: str) -> int:
    return {"bool": 1, "int4": 4, "uint4": 4}.get(dtype) or 8 * dtypes.to_numpy(dtype).itemsize


def _every_input(reads: Sequence[Element]) -> dict[Element, np.ndarray]:
    """Each value of each dtype, along an axis of its own."""
    inputs = {}
    for axis, read in enumerate(reads):
        kind = dtypes.to_numpy(read.dtype)
        values = np.arange(2 ** _bits(read.dtype), dtype=f"u{kind.itemsize}").view(kind)
        inputs[read] = values.reshape(-1, *[1] * axis)
    return inputs


def _some_inputs(reads: Sequence[Element]) -> dict[Element, np.ndarray]:
    dice = Dice("scalars")
    return {
        read: np.concatenate([draw_array(dice, (200,), read.dtype, each) for each in _FLAVOURS])
        for read in reads
    }


def _by_running(
    elements: Sequence[Element], inputs: Mapping[Element, np.ndarray]
) -> dict[Element, ArrayLike] | None:
    @cache
    def values(element: Element) -> np.ndarray:
        if isinstance(element, Literal):
            return element.value(element.dtype)
        if not isinstance(element, Apply):
            return inputs[element]
        arrays = [values(arg) for arg in element.args]
        operands = [
            Var("_", TensorType(x.shape, arg.dtype)) for x, arg in zip(arrays, element.args)
        ]
        return np.asarray(compute(element.op(*operands, **_attributes(element)), arrays))

    with np.errstate(all="ignore"):
        a, b, *premises = map(values, elements)
        differs = (a != b) & ((a == a) | (b == b))
        if dtypes.is_float(elements[0].dtype):
            differs = differs | ((a == b) & (np.signbit(a) != np.signbit(b)))
    for premise in premises:
        differs = differs & premise
    if not differs.any():
        return None
    differs, *arrays = np.broadcast_arrays(differs, *inputs.values())
    return {read: array.flat[np.argmax(differs)] for read, array in zip(inputs, arrays)}


def lowering(world: World) -> Callable[[Element], z3.ExprRef]:
    """The function from a scalar to its Z3 term."""

    @cache
    def lower(element: Element) -> z3.ExprRef:
        numbers = world[element.dtype]
        if isinstance(element, Literal):
            return numbers.written(element)
        if isinstance(element, Read):
            return numbers.input(element.source)
        if not isinstance(element, Apply) or not isinstance(meaning := element.op.smt, Elementwise):
            raise Unmodelled(f"{element!r} is no scalar")
        args, before = list(map(lower, element.args)), len(world.needs)
        result = meaning.meaning(world[element.args[-1].dtype], *args, **_attributes(element))
        if NEEDS in element.attrs:
            return z3.And(*world.needs[before:], True)
        return numbers.narrowed(result, element.op, args)

    return lower


def _by_z3(
    claim: Claim, elements: Sequence[Element], reads: Sequence[Element]
) -> dict[Element, ArrayLike] | _Undecided | None:
    lower = lowering(world := World(claim.is_exact))
    try:
        a, b, *premises = map(lower, elements)
    except Unmodelled:
        return _UNDECIDED
    model = satisfy(z3.And(*premises, *world.laws(), a != b), claim.limit)
    if not isinstance(model, z3.ModelRef):
        return None if model == z3.unsat else _UNDECIDED
    return {read: world[read.dtype].value(model.eval(lower(read), True)) for read in reads}
