"""The finite sets that instances are drawn from, in full: dtypes, shapes, attributes, constants."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations, permutations, product
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from termir.ir import Constant, Op, SizeVar, TensorType, const, dtypes, sizes
from termir.testing.generate.arrays import cast, float_info
from termir.testing.generate.literals import Literals

from .tensors import Unmodelled

OWN = SizeVar("own")
"""As a grid's only size: each axis of each operand has a symbolic size of its own."""

END = 2**63 - 1
_MAX_CLUES = 6


class Grid(NamedTuple):
    dtypes: tuple[str, ...]
    rank: int
    """The largest."""
    sizes: tuple[Any, ...]
    wide: bool = False
    """Whether attributes and constants take their longer lists of values."""
    mixed: bool = False
    """Whether an operand may also be a constant, or the same as another."""

    @property
    def is_symbolic(self) -> bool:
        return any(type(size) is not int for size in self.sizes)

    def covers(self, other: Grid) -> bool:
        has_values = set(self.dtypes) >= set(other.dtypes) and set(self.sizes) >= set(other.sizes)
        is_as_rich = self.wide >= other.wide and self.mixed >= other.mixed
        return has_values and is_as_rich and self.rank >= other.rank

    def shapes(self, name: str, static: bool = False) -> list[tuple[Any, ...]]:
        """The shapes of the operand with this name."""
        if self.sizes == (OWN,) and not static:
            return [_own(name, rank) for rank in range(self.rank + 1)]
        options = (1, 2) if static and self.is_symbolic else self.sizes
        return [shape for rank in range(self.rank + 1) for shape in product(options, repeat=rank)]


@cache
def _own(name: str, rank: int) -> tuple[SizeVar, ...]:
    return tuple(SizeVar(f"{name}_{axis}") for axis in range(rank))


class Domain(NamedTuple):
    values: Sequence[Any]
    words: str
    """How a scope names them. Empty if they are all that there can be."""


def listed(values: Iterable[Any]) -> Domain:
    distinct = {repr(value): value for value in values}
    return Domain(list(distinct.values()), f"{{{', '.join(distinct)}}}".replace(str(END), "end"))


def named_numbers(clues: Literals) -> list[Any]:
    """The numbers in a rule's code that are not tried anyway."""
    return [number for number in clues.numbers if number not in (-1, 0, 1, 2, END)][:_MAX_CLUES]


def _subsets(rank: int) -> list[tuple[int, ...]]:
    return [axes for count in range(rank + 1) for axes in combinations(range(rank), count)]


def _shape_of(operand: Any) -> tuple[Any, ...]:
    ty = operand.ty
    shape: tuple[Any, ...] | None = (ty if type(ty) is TensorType else ty.fields[0]).shape
    if shape is None:
        raise Unmodelled("an operand has an unknown rank")
    return shape


def _reshapes(shape: tuple[Any, ...], grid: Grid) -> Domain:
    count = sizes.product(shape)
    joins = [
        (*shape[:a], sizes.product(shape[a : a + 2]), *shape[a + 2 :]) for a in range(len(shape))
    ]
    others = [] if grid.is_symbolic else [s for s in grid.shapes("") if sizes.product(s) == count]
    found = dict.fromkeys([shape, (count,), shape[::-1], *joins, *others])
    words = "any static one in scope, or the operand's: same, flat, reversed, two axes joined"
    return Domain([s for s in found if None not in s], words)


def _pads(rank: int, widths: Domain) -> Domain:
    found = [
        (0,) * 2 * axis + pair + (0,) * 2 * (rank - axis - 1)
        for axis in range(rank)
        for pair in widths.values
    ]
    return Domain([(0,) * 2 * rank, *found], f"none, or {widths.words} on one axis")


def _tiles(rank: int, counts: Domain) -> Domain:
    """Fewer counts than axes look to a rule like leading ones, but more counts add axes."""
    adding = [(2, *[1] * rank), (1, *[2] * rank)]
    found = [*product(counts.values, repeat=rank), *adding]
    return Domain(
        found, f"{counts.words} on each axis, or [2, 1, ..., 1] or [1, 2, ..., 2] on one more"
    )


def _axes(op: Op, name: str, rank: int, wide: bool) -> Domain:
    if op.name == "permute_dims":
        return Domain([*permutations(range(rank)), None], "any permutation")
    if op.name == "strided_slice":
        return Domain([(axis,) for axis in range(rank)], "any one axis")
    if op.name == "expand_dims":
        found = [axes for n in (1, 2) for axes in combinations(range(rank + n), n)]
        return Domain([*found, (-1,)], "any one or two axes")
    if name == "axes" or "Axes" in str(op.infer.__annotations__.get(name)):
        return Domain([*_subsets(rank), *[(-1,)] * wide, None], "any set of axes")
    rank += op.name == "stack"
    default = [None] * (op.defaults.get(name, 0) is None)
    return Domain([*range(-rank * wide, rank), *default], "any axis")


def domain(op: Op, name: str, args: Sequence[Any], grid: Grid, clues: Literals) -> Domain:
    """The values of an attribute, or of an operand that is no tensor, after these operands."""
    wide, default = grid.wide, op.defaults.get(name)
    numbers = named_numbers(clues) if wide else []
    whole = [n for n in numbers if type(n) is int and abs(n) <= 64]
    if name == "shape":
        if op.name == "reshape":
            return _reshapes(_shape_of(args[0]), grid)
        return Domain(grid.shapes(f"{op.name}{len(args) and len(args[0].children())}"), "")
    rank = len(_shape_of(args[0])) if args and op.operands[0].sort.startswith("Tensor") else 0
    if name in ("axis", "axes"):
        return _axes(op, name, rank, wide)
    if name == "dtype":
        return Domain([*grid.dtypes, *[None] * (name in op.defaults and default is None)], "")
    if op.name == "strided_slice" and name != "assume_inbound":
        few, more = {
            "begin": ((0, 1), (-1,)),
            "end": ((2, END), (-1,)),
            "strides": ((2,), (1, -1)),
        }[name]
        each = listed((*few, *more * wide, *whole * (name != "strides")))
        return each._replace(values=list(product(each.values, repeat=len(args[1].children()))))
    if name == "pad_width":
        others = [(2, 1), (-1, 0), *[(n, 0) for n in whole]]
        return _pads(rank, listed([(1, 0), (0, 1), *others * wide]))
    if op.name == "tile":
        return _tiles(rank, listed((1, 2, *[0, 3, *whole] * wide)))
    known: dict[str, tuple[Any, ...]] = {
        "pad_mode": ("constant", *("replicate", "reflect", "circular") * wide),
        "mode": ("fast", *("clip", "wrap") * wide),
        "indices_or_sections": (2, (1,), *(3, (1, 2), (2, 1), *whole) * wide),
        "groups": (1, 2),
        "assume_inbound": (False,),
        "training": (False,),
        "epsilon": (default,),
        "min": (0, -1, *(2.5, -0.0, *numbers) * wide),
        "max": (1, 6, *(0, -1.5, *numbers) * wide),
    }
    if name in known:
        return listed(known[name])
    return _by_type(op, name, numbers, clues.words, wide)


def _by_type(op: Op, name: str, numbers: list[Any], words: Sequence[str], wide: bool) -> Domain:
    default = op.defaults.get(name)
    kind = f"{type(default).__name__} {op.infer.__annotations__.get(name)}"
    start = [default] * (name in op.defaults)
    if "bool" in kind:
        return Domain([False, True], "")
    if name.endswith(("layout", "dtype")):
        return listed(start)
    if type(default) is tuple and all(type(n) is int for n in default):
        return listed([default, (default[0] + 1, *default[1:]), (*default[:-1], default[-1] + 1)])
    if "float" in kind:
        return listed([*start, 1.0, *map(float, (0, -0.0, -1, 0.5, 2, *numbers) * wide)])
    if "int" in kind or "Static" in kind:
        more = [0, -1, 3, *[n + d for n in numbers if type(n) is int for d in (0, 1)]]
        return listed([*start, 1, 2, *[n for n in more if abs(n) <= 1024] * wide])
    if type(default) is str:
        return listed([default, *words])
    if not start:
        raise Unmodelled(f"there is no list of values for {name} of {op.name}")
    return listed(start)


def generic_constant(ty: TensorType, number: int, clues: Literals) -> Constant:
    """A constant that is unlike the others of its instance, and unlikely to be special."""
    shape = ty.static_shape or ()
    unnamed = [n for n in range(3, 96, 2) if n not in clues.numbers] or [97]
    values = unnamed[number % len(unnamed)] + np.arange(np.prod(shape, dtype=int)) % 2 * 32
    return const(cast(values.reshape(shape), ty.dtype or "float32"))


def constant_values(dtype: str, grid: Grid, clues: Literals, exact: bool) -> list[Any]:
    """The numbers that a constant holds, where a rule looks at them."""
    named = named_numbers(clues)
    numbers = [0, 1, 2, -1, *named]
    if grid.wide:
        numbers += [4, -2, 0.5]
    if grid.wide and exact:
        numbers += [3, -0.0, 0.1, inf, -inf, nan, *[n + d for n in named for d in (-1, 1)]]
    if dtypes.is_float(dtype):
        info = float_info(dtypes.to_numpy(dtype))
        numbers += [float(info.max), float(info.smallest_subnormal)] * (grid.wide and exact)
        found = [x for x in cast(numbers, dtype) if exact or np.isfinite(x)]
        return list({x.tobytes(): x for x in found}.values())
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    numbers += [low, high] * grid.wide
    whole = {int(n): None for n in numbers if low <= n <= high and n == int(n)}
    return list(np.array(list(whole), dtype))


def constant_words(grid: Grid, clues: Literals, exact: bool) -> str:
    named = [f"{n}{'±{0, 1}' * (grid.wide and exact)}" for n in named_numbers(clues)]
    more = ["4, -2, 0.5", *["3, -0.0, 0.1, ±inf, nan, the dtype's extremes"] * exact] * grid.wide
    uneven = (
        "two of 0, 1 and 2, one of them in the last place only" if grid.wide else "[1, ..., 1, 0]"
    )
    return f"{{{', '.join(['0, 1, 2, -1', *named, *more])}}} throughout, or {uneven}"
