"""A call whose operands and attributes are being chosen, from left to right."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from termir.ir import Expr, Op, Size, TensorType, TupleType

from .dice import Dice
from .palette import Palette, tensor_type


@dataclass
class Draft:
    """What a hint in `op.facets["examples"]` is given.

    That facet maps the name of an operand or attribute to a function of a draft. For an operand
    it returns a type, which any value may fill; the operand itself; or None to leave it out.
    """

    op: Op
    dice: Dice
    palette: Palette
    args: list[Expr] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    """Where an operand's hint leaves the value that an attribute must then have."""

    def tensors(self) -> list[TensorType]:
        """The types of the tensors among the operands so far, inside tuples too."""
        types = [arg.ty for arg in self.args]
        flat = [part for ty in types for part in (ty.fields if type(ty) is TupleType else [ty])]
        return [ty for ty in flat if type(ty) is TensorType]

    @property
    def shape(self) -> tuple[Any, ...]:
        """That of the first tensor."""
        return next((ty.shape or () for ty in self.tensors()), ())

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        """That of the first tensor that is no mask."""
        known = [ty.dtype for ty in self.tensors() if ty.dtype is not None]
        return min(known, key="bool".__eq__, default=self.palette.dtypes[0])

    def like(self, *shape: Size) -> TensorType:
        """A type with this shape and the operands' dtype."""
        return tensor_type(shape, self.dtype)

    def size(self) -> Size:
        return self.palette.size(self.dice)

    def axis(self, rank: int | None = None) -> int:
        """An axis of the first tensor, now and then counted from the end."""
        rank = self.rank if rank is None else rank
        return self.dice.below(rank) - rank * self.dice.chance(0.25)

    def axes(self, rank: int | None = None, least: int = 1) -> tuple[int, ...]:
        """Distinct axes, now and then out of order."""
        rank = self.rank if rank is None else rank
        chosen = self.dice.shuffled(range(rank))[: self.dice.between(least, max(rank, least))]
        chosen = chosen if self.dice.chance(0.3) else sorted(chosen)
        return tuple(axis - rank * self.dice.chance(0.15) for axis in chosen)

    def note(self, **values: Any) -> Any:
        """Settle attributes ahead of their turn; returns the first value."""
        return next(iter([self.notes.setdefault(name, value) for name, value in values.items()]))

    def narrower(self, shape: tuple[Size, ...]) -> tuple[Size, ...]:
        """A shape that broadcasts to this one."""
        return tuple(1 if self.dice.chance(0.3) else s for s in shape[self.dice.below(2) :])

    def wider(self, shape: tuple[Size, ...]) -> tuple[Size, ...]:
        """A shape that this one broadcasts to."""
        more = self.palette.shape(self.dice, self.dice.below(2) if len(shape) < 4 else 0)
        return (*more, *(self.size() if size == 1 else size for size in shape))
