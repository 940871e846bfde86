"""What has been covered, and the words that say so."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from .grids import OWN, Grid
from .theories import DTYPES, FLOATS, INTEGERS

_GROUPS = {"every dtype": DTYPES, "integers": INTEGERS, "floats": FLOATS}


@dataclass
class Slab:
    """A grid on which every firing of a rule was proved."""

    grid: Grid
    notes: dict[str, str]
    """The values that attributes and constants took."""
    dtypes: set[str] = field(default_factory=set)
    """Those of the grid in which the rule fired."""
    firings: int = 0
    arithmetic: bool = False


def dtype_words(dtypes: Collection[str]) -> str:
    words, left = [], set(dtypes)
    for name, group in _GROUPS.items():
        if left >= set(group):
            words.append(name)
            left -= set(group)
    return ", ".join([*(dtype for dtype in DTYPES if dtype in left), *words])


def _shape_words(grid: Grid, any_size: bool) -> str:
    if grid.rank == 0:
        words = "scalars"
    elif grid.sizes == (OWN,):
        words = f"rank <= {grid.rank} with {'all' if any_size else 'symbolic'} sizes"
    else:
        sizes = ", ".join(getattr(size, "name", str(size)) for size in grid.sizes)
        words = f"rank <= {grid.rank} with sizes {{{sizes}}}"
    return words + " (operands also repeated or constant)" * grid.mixed


def _maximal(slabs: Iterable[Slab], any_size: bool) -> list[Slab]:
    def covers(a: Slab, b: Slab) -> bool:
        is_any = b.grid.rank == 0 or (any_size and a.grid.sizes == (OWN,))
        grid = b.grid._replace(dtypes=(), sizes=() if is_any else b.grid.sizes)
        return a.dtypes >= b.dtypes and a.grid.covers(grid)

    kept: list[Slab] = []
    for slab in slabs:
        if not any(covers(other, slab) for other in kept):
            kept = [other for other in kept if not covers(slab, other)] + [slab]
    return kept


def value_words(slabs: Iterable[Slab], omit: Collection[str] = ()) -> list[str]:
    """The values of attributes and constants; then those that differ in the wide grids."""
    notes: list[dict[str, str]] = [{}, {}]
    for slab in slabs:
        notes[slab.grid.wide] |= slab.notes
    lean, wide = ({k: v for k, v in sorted(found.items()) if k not in omit} for found in notes)
    wider = [f"*{name} {words}" for name, words in wide.items() if lean.get(name) != words]
    return [*(f"{name} {words}" for name, words in lean.items()), *wider]


def slab_words(slabs: list[Slab], any_size: bool) -> list[str]:
    """A clause for each set of dtypes, and for each list of values. `*` marks what is wide."""
    if not any(clause.startswith("*") for clause in value_words(slabs)):
        slabs = [replace(slab, grid=slab.grid._replace(wide=False)) for slab in slabs]
    kept = _maximal(slabs, any_size)
    clauses: dict[str, list[str]] = {}
    for slab in kept:
        words = _shape_words(slab.grid, any_size) + "*" * slab.grid.wide
        clauses.setdefault(dtype_words(slab.dtypes), []).append(words)
    return [f"{dtypes}: {', '.join(shapes)}" for dtypes, shapes in clauses.items()] + value_words(
        kept
    )
