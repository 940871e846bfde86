"""The grids that a rule is tried on, from small to large. Any that is too large is left out."""

from __future__ import annotations

from collections.abc import Iterator

from termir.ir import SizeVar
from termir.testing.generate.literals import Literals

from .grids import OWN, Grid, named_numbers
from .reading import Reads

RANK = 4
_MAX_RANK, _MAX_SIZE = 8, 4096
_SHARED = 1, SizeVar("n"), SizeVar("m")


def across_dtypes(dtypes: tuple[str, ...]) -> Iterator[Grid]:
    """Few shapes in every dtype."""
    yield Grid(dtypes, 0, (2,))
    yield Grid(dtypes, 0, (2,), wide=True)
    yield Grid(dtypes, 1, (2,))
    yield Grid(dtypes, 1, (1, 2))
    yield Grid(dtypes, 2, (2,))
    yield Grid(dtypes, RANK, (2,))


def widest(dtypes: tuple[str, ...]) -> Grid:
    """Vectors that are long enough to tell the values of attributes apart."""
    return Grid(dtypes, 1, (5,), wide=True)


def across_shapes(dtypes: tuple[str, ...], reads: Reads, has_python: bool) -> Iterator[Grid]:
    """Many shapes and attributes in a few dtypes."""
    yield widest(dtypes)
    yield Grid(dtypes, 1, (0, 1, 2, 3, 5), wide=True)
    yield Grid(dtypes, 2, (2,))
    yield Grid(dtypes, 2, (1, 2))
    yield Grid(dtypes, 2, (2, 3), wide=True)
    yield Grid(dtypes, 2, (0, 1, 2, 3))
    yield Grid(dtypes, 3, (2,))
    yield Grid(dtypes, 3, (1, 2))
    yield Grid(dtypes, RANK, (2,))
    yield Grid(dtypes, RANK, (1, 2))
    if has_python or Reads.STRUCTURE in reads:
        yield Grid(dtypes, 1, (2,), mixed=True)
    for rank in range(1, RANK + 1):
        yield Grid(dtypes, rank, (OWN,))
    if Reads.SIZES in reads:
        yield Grid(dtypes, 1, _SHARED)
        yield Grid(dtypes, 2, _SHARED)


def named(dtypes: tuple[str, ...], reads: Reads, clues: Literals) -> Iterator[Grid]:
    """Around each number in a rule's code, taken as a rank and as a size."""
    for n in named_numbers(clues):
        if type(n) is int and RANK <= n <= _MAX_RANK and Reads.RANKS in reads:
            yield Grid(dtypes, n + 1, (2,))
        if type(n) is int and 2 < n <= _MAX_SIZE and Reads.SIZES in reads:
            yield Grid(dtypes, 1, (n - 1, n, n + 1))
            yield Grid(dtypes, 2, (1, 2, n))
    sizes = [n for n in named_numbers(clues) if type(n) is int and 2 < n <= _MAX_SIZE]
    if len(sizes) > 1 and Reads.SIZES in reads:
        yield from (Grid(dtypes, rank, (1, 2, *sizes)) for rank in range(2, RANK + 1))
