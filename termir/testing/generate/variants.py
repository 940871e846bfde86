"""Mutation of a term: one size, attribute, dtype or constant changes, and the rest is made to fit.

The type functions are the constraints. Where a change leaves a call ill typed, the same change is
tried on the sizes below it, and failing that its other parameters are drawn again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import inf

import numpy as np

from termir.analysis import work
from termir.ir import (
    ANY,
    Call,
    Constant,
    Expr,
    Function,
    FuncType,
    Module,
    OpKind,
    TensorType,
    Var,
    dtypes,
    static_value,
)
from termir.ir.domains import MAX_RANK
from termir.passes import Translation
from termir.term import postorder

from ..coverage import Comparison
from .arrays import TAME, cast, draw_array, next_to
from .calls import BAD_GUESS, attribute_names, guess_attribute, guess_operand, is_bounded
from .dice import Dice
from .draft import Draft
from .instances import RandomSpace
from .literals import sizes_around
from .palette import Palette, is_small
from .slots import MAX_ELEMENTS, Edit, Misfit, Parts, Site, Slot, is_inner, is_literal

_MAX_WORK = 1 << 22
_USUAL_SIZE = 12
"""Axes get this long without being steered there."""


class Variants:
    """The terms near one. Each mutation gives an edit, or fails as a bad guess does."""

    def __init__(self, term: Expr, dice: Dice, palette: Palette, library: Module | None) -> None:
        self.parts, self.dice, self.palette = Parts(term), dice, palette
        self.space = RandomSpace(dice, palette, library=library)
        self.renumbered: tuple[int, int] | None = None
        """The number that the mutation replaced, and what by."""

    def variant(self, comparison: Comparison | None = None) -> Expr | None:
        """If a comparison is given, one in which its two sides are equal or just apart."""
        mutations: Sequence[Callable[[], Edit]] = (
            *[self.resize] * 5,
            *[self.lengthen] * 12 * bool(self.unreached()),
            *[self.change_attribute] * min(2 * len(self.parts.attributes), 8),
            *[self.redraw, self.renumber, self.refill] * 3,
            *[self.retype, self.rerank, self.replace_leaf, self.scale] * 2,
            *[self.generalise] * 2,
            self.swap_items,
        )
        for _ in range(4):
            with suppress(*BAD_GUESS):
                edit = self.toward(comparison) if comparison else self.dice.pick(mutations)()
                found = self.solved(edit)
                if found is not self.parts.term:
                    if found is not None and not comparison and self.dice.chance(0.25):
                        found = self.with_distinct_elements(found)
                    return found if found is not None and self.is_affordable(found) else None
        return None

    def with_distinct_elements(self, term: Expr) -> Expr | None:
        """A constant that is one number throughout hides where each element goes."""
        parts, flavour = Parts(term), self.dice.pick(TAME)
        small = [c for c in parts.constants if c.data.size > 1 and is_small(c.ty)]
        arrays = [draw_array(self.dice, c.data.shape, c.data.dtype.name, flavour) for c in small]
        result = parts.rebuilt({Slot(c, "data"): array for c, array in zip(small, arrays)})
        return term if isinstance(result, Misfit) else result

    def without_empty_axes(self) -> Expr | None:
        sites = [site for site, n in self.parts.sites({}) if n == 0 and site.slot.field == "shape"]
        return self.solved(self.numbered(sites, 0, 2)) if sites else None

    def with_input_for(self, part: object) -> Expr | None:
        """Not for what may be indices, since few values would then do."""
        if not isinstance(part, Expr) or part is self.parts.term:
            return None
        others = [c.args[1:] for c in self.parts.calls if c.op.kind > OpKind.BROADCAST]
        if not isinstance(part.ty, TensorType) or (
            part.ty.dtype in ("int32", "int64") and any(part in args for args in others)
        ):
            return None
        with suppress(*BAD_GUESS):
            general = Translation({part: Var("v", part.ty)})(self.parts.term)
            return general if _work(general) < inf else None
        return None

    def is_affordable(self, variant: Expr) -> bool:
        """A term out of a real model may have to shrink in several steps."""
        cost = _work(variant)
        return cost < _MAX_WORK or cost < _work(self.parts.term) / 4

    def solved(self, edit: Edit) -> Expr | None:
        result = self.parts.rebuilt(edit)
        while isinstance(misfit := result, Misfit):
            for repaired in self.repairs(edit, misfit):
                result = self.parts.rebuilt(repaired)
                if not isinstance(result, Misfit) or result.position > misfit.position:
                    edit = repaired
                    break
            else:
                return None
        return misfit

    def repairs(self, edit: Edit, misfit: Misfit) -> Iterator[Edit]:
        """The fewest changes first, so that sizes which need not be equal come apart."""
        parts, call = self.parts, misfit.node
        if self.renumbered is not None:
            old, new = self.renumbered
            same = [site for site, number in parts.sites(edit) if number == old]
            below = [set(postorder(root, enter=is_inner)) for root in (*call.children(), call)]
            groups = [[site for site in same if site.slot.node in nodes] for nodes in below]
            sizes = [[site for site in group if site.slot.field == "shape"] for group in groups]
            singles = [[site] for site in self.dice.shuffled(groups[-1])[:8]]
            for sites in filter(None, (*singles, *sizes, groups[-1])):
                yield parts.with_number(edit, sites, new)
        if isinstance(call, Call):
            args = [arg for arg in misfit.children if isinstance(arg, Expr)]
            fixed = {slot.field: value for slot, value in edit.items() if slot.node is call}
            for shares in ((1, 0), (0.6, 0.2), (0.6, 0.5)):
                with suppress(*BAD_GUESS):
                    yield edit | self.redrawn(call, args, fixed, *shares)

    def redrawn(
        self,
        call: Call,
        args: Sequence[Expr],
        fixed: dict[str | int, object],
        operands: float,
        attributes: float,
    ) -> Edit:
        """These shares of a call's operands and attributes, but the fixed, from their domains."""
        dice, edit = self.dice, Edit()
        draft = Draft(call.op, dice, self.palette, list(args[:1]))
        draft.notes = {**call.attrs, **{k: v for k, v in fixed.items() if isinstance(k, str)}}
        for position, old in list(enumerate(call.args))[1:]:
            is_free = is_literal(old) or old in self.parts.leaves
            is_drawn = is_free and position not in fixed and dice.chance(operands)
            guess = guess_operand(draft) if is_drawn else None
            if isinstance(guess, TensorType):
                edit |= {Slot(old, "shape"): guess.shape, Slot(old, "dtype"): guess.dtype}
                guess = Var("_", guess)
            elif isinstance(guess, Expr):
                edit[Slot(call, position) if is_literal(old) else Slot(old, "term")] = guess
            kept = call.op.coerce(position, fixed.get(position, args[position]))
            draft.args.append(guess if isinstance(guess, Expr) else kept)
        for name in attribute_names(draft):
            if name not in fixed and dice.chance(attributes):
                draft.notes.pop(name, None)
                edit[Slot(call, name)] = draft.notes[name] = guess_attribute(draft, name, 0.1)
        return edit

    # Mutations

    def resize(self) -> Edit:
        sizes = [pair for pair in self.parts.sites({}) if pair[0].slot.field == "shape"]
        site, old = self.dice.pick(sizes)
        others = [other for other, size in sizes if size == old and self.dice.chance(0.5)]
        new = self.palette.any_size(self.dice)
        return self.numbered([site, *others] if self.dice.chance(0.2) else [site], old, new)

    def unreached(self) -> list[int]:
        """The sizes around each large number in the calls, such as a window, that no axis has."""
        sites = list(self.parts.sites({}))
        longest = max([n for site, n in sites if site.slot.field == "shape"] + [_USUAL_SIZE])
        numbers = [n for site, n in sites if _may_be_position(site.slot) and abs(n) >= longest]
        return sizes_around(numbers, MAX_ELEMENTS)

    def lengthen(self) -> Edit:
        """One axis, of one leaf or of all that agree on it, grows to such a size."""
        sizes = [pair for pair in self.parts.sites({}) if pair[0].slot.field == "shape"]
        site, old = self.dice.pick(sizes)
        same = [other for other, size in sizes if size == old and other.item == site.item]
        new = self.dice.pick(self.unreached()) + self.dice.pick((0, 1))
        return self.numbered(self.dice.pick(([site], same)), old, new)

    def scale(self) -> Edit:
        """A size is multiplied, and with it the positions that operands and attributes name."""
        factor, sites = self.dice.pick((2, 3, 4)), list(self.parts.sites({}))
        site, size = self.dice.pick([pair for pair in sites if pair[0].slot.field == "shape"])
        edit = self.numbered([site], size, size * factor)
        positions = [pair for pair in sites if _may_be_position(pair[0].slot)]
        kept = self.dice.subset(dict.fromkeys(number for _, number in positions), 0.15)
        for other, number in positions:
            edit = self.parts.with_number(edit, [other] * (number not in kept), number * factor)
        return edit

    def renumber(self) -> Edit:
        sites = [pair for pair in self.parts.sites({}) if isinstance(pair[0].slot.node, Call)]
        site, old = self.dice.pick(sites)
        far = int(self.palette.number(self.dice)), self.dice.between(-9, 9)
        new = self.dice.pick((old + 1, old - 1, -old, 2 * old, *far))
        return self.numbered(self.alike(site), old, new)

    def alike(self, site: Site) -> list[Site]:
        """The site, and often those that a repeated wildcard may tie to it."""
        values, share = self.parts.values, self.dice.pick((0, 0.7, 1))
        twins = [s for s in values if values[s] == values[site.slot] and self.dice.chance(share)]
        kind = isinstance(site.slot.node, Call)
        return [site, *[Site(s, site.item) for s in twins if isinstance(s.node, Call) is kind]]

    def numbered(self, sites: Sequence[Site], old: int, new: int) -> Edit:
        self.renumbered = old, new
        return self.parts.with_number({}, sites, new)

    def swap_items(self, site: Site | None = None, other: int | None = None) -> Edit:
        """Two items of a tuple change places, which keeps a permutation one."""
        site = site or self.dice.pick([s for s, _ in self.parts.sites({}) if s.item is not None])
        old = self.parts.values[site.slot]
        assert isinstance(old, tuple) and site.item is not None
        items, at = list(old), self.dice.below(len(old)) if other is None else old.index(other)
        items[at], items[site.item] = items[site.item], items[at]
        return {twin.slot: tuple(items) for twin in self.alike(site)}

    def redraw(self) -> Edit:
        call = self.dice.pick([c for c in self.parts.calls if c.attrs.entries or c.args[1:]])
        return self.shared(self.redrawn(call, call.args, {}, *self.dice.pick(((0.5, 0), (1, 0.5)))))

    def change_attribute(self) -> Edit:
        slot = call, name = self.dice.pick(self.parts.attributes)
        assert isinstance(call, Call) and isinstance(name, str)
        draft = Draft(call.op, self.dice, self.palette, list(call.args))
        draft.notes = dict(call.attrs.without(name).mapping)
        values = [guess_attribute(draft, name, 0) for _ in range(4)]
        return self.shared({slot: self.dice.pick([v for v in values if v != call.attrs[name]])})

    def shared(self, edit: Edit) -> Edit:
        """The edit, often in other calls too, where a repeated wildcard may tie them together."""
        values = self.parts.values
        for slot, value in list(edit.items()) if self.dice.chance(0.5) else ():
            twins = [s for s in values if s.field == slot.field and values[s] == values.get(slot)]
            edit |= dict.fromkeys(twins if isinstance(slot.node, Call) else (), value)
        return edit

    def retype(self) -> Edit:
        values = self.parts.values
        slots = [slot for slot, v in values.items() if isinstance(v, str) and dtypes.is_dtype(v)]
        return self.replaced(values[self.dice.pick(slots)], self.dice.pick(self.palette.dtypes))

    def replaced(self, old: object, new: object) -> Edit:
        """In every slot that holds the old value, or in some."""
        values = self.parts.values
        slots = [s for s, value in values.items() if type(value) is type(old) and value == old]
        some = self.dice.pick((slots, slots, self.dice.subset(slots), [self.dice.pick(slots)]))
        return dict.fromkeys(some or slots, new)

    def rerank(self, old: int | None = None, new: int | None = None) -> Edit:
        """Leaves of one rank gain or lose leading axes."""
        dice = self.dice
        leaf = dice.pick([leaf for leaf in self.parts.leaves if old in (None, leaf.ty.ndim)])
        rank = leaf.ty.ndim or 0
        new = max(rank + dice.pick((1, -1, 1, -1, 2, -rank)), 0) if new is None else new
        if not 0 <= new <= MAX_RANK:
            raise ValueError("there is no such rank")
        more = self.palette.shape(dice, max(new - rank, 0))
        same = [other for other in self.parts.leaves if other.ty.ndim == rank]
        changed = same if dice.chance(0.5) else [leaf]
        shapes = [(*more, *(each.ty.shape or ()))[max(rank - new, 0) :] for each in changed]
        return {Slot(each, "shape"): shape for each, shape in zip(changed, shapes)}

    def refill(self) -> Edit:
        """A constant changes in one element or a few, if only in the last bit, or as a whole."""
        dice, constant = self.dice, self.dice.pick(self.parts.constants)
        data, dtype = constant.data.flatten(), str(constant.ty.dtype)
        last = data.size - 1
        first = dice.pick((last, 0, last // 2, dice.below(data.size)))
        at = slice(None) if dice.chance(0.2) else slice(first, first + 1)
        with np.errstate(all="ignore"):
            match dice.below(6):
                case 0:
                    data[at] = next_to(data[at], dice.pick((1, -1)))
                case 1:
                    data[at] = cast(-data[at].astype(np.float64), dtype)
                case 2:  # the sum stays
                    data[[0, last]] = cast(
                        data[[0, last]].astype(np.float64) + np.array([1, -1]), dtype
                    )
                case 3:
                    data = self.palette.constant(dice, constant.ty).data
                case _:
                    data[at] = cast(self.palette.number(dice), dtype)
        return {Slot(constant, "data"): data}

    def replace_leaf(self) -> Edit:
        """By a variable, a constant, a call or another leaf of its type; a function by another."""
        parts, dice = self.parts, self.dice
        functions = [node for node in parts.nodes if isinstance(node, Function)]
        leaf = dice.pick([*parts.leaves, *functions * 4])
        twins = [other for other in parts.leaves if other.ty is leaf.ty and other is not leaf]
        if twins and dice.chance(0.15):
            return {Slot(leaf, "term"): dice.pick(twins)}
        kind: type[Expr] = Constant if isinstance(leaf, Var) else Var
        if isinstance(leaf.ty, FuncType):
            kind = Expr
        elif self.palette.literals.operators and len(parts.calls) < 12 and dice.chance(0.4):
            kind = Call
        return {Slot(leaf, "term"): self.space.leaf("v", leaf.ty, kind, parts.leaves)}

    def generalise(self) -> Edit:
        """Constants become variables, or one use of a leaf does. This undoes `replace_leaf`."""
        dice, parts = self.dice, self.parts
        if parts.constants and dice.chance(0.6):
            tensors = [c for c in parts.constants if c.data.ndim and dice.chance(0.8)]
            chosen = tensors or [dice.pick(parts.constants)]
            return {Slot(constant, "term"): Var("v", constant.ty) for constant in chosen}
        uses = [(call, at, arg) for call in parts.calls for at, arg in enumerate(call.args)]
        leaves = Counter[Expr](arg for _, _, arg in uses if arg in parts.leaves)
        call, position, leaf = dice.pick([use for use in uses if leaves[use[2]] > 1])
        return {Slot(call, position): Var("v", leaf.ty)}

    def toward(self, comparison: Comparison) -> Edit:
        """Where one side is a value in the term, it becomes the other side or a neighbour."""
        dice = self.dice
        old, new = map(_plain, dice.shuffled(comparison))
        if isinstance(old, TensorType) and isinstance(new, TensorType):
            old, new = (old.dtype, new.dtype) if old.dtype != new.dtype else (old.shape, new.shape)
        if isinstance(new, tuple) and not isinstance(old, (tuple, np.ndarray)):
            new = _plain(dice.pick(new))
        elif isinstance(old, tuple) and isinstance(new, tuple) and dice.chance(0.5):
            if len(old) != len(new):
                return self.rerank(len(old), len(new))
            old, new = dice.pick([(a, b) for a, b in zip(old, new) if a != b or old == new])
        if (
            type(old) is int
            and type(new) is int
            and not (self.parts.constants and dice.chance(0.2))
        ):
            return self.toward_integer(old, new + dice.pick((1, -1, *[0] * 4 * (old != new))))
        is_attribute = isinstance(old, (float, bool)) and old in self.parts.values.values()
        if isinstance(old, (np.ndarray, int, float)) and not is_attribute:
            return self.toward_data(old, new)
        return self.replaced(old, new)

    def toward_integer(self, old: int, new: int) -> Edit:
        dice, parts = self.dice, self.parts
        sites = [site for site, number in parts.sites({}) if number == old]
        if any(leaf.ty.ndim == old for leaf in parts.leaves) and dice.chance(0.3 if sites else 1):
            return self.rerank(old, new)
        site = dice.pick(sites)
        value = parts.values[site.slot]
        if isinstance(value, tuple) and new in value and dice.chance(0.5):
            return self.swap_items(site, new)
        return self.numbered(self.alike(site), old, new)

    def toward_data(self, old: np.ndarray | float, new: object) -> Edit:
        dice, constants = self.dice, self.parts.constants
        holders = [c for c in constants if np.isin(np.ravel(old)[:1], c.data).all()]
        constant = dice.pick(holders or constants)
        data = cast(np.asarray(new, float), str(constant.ty.dtype))
        data = next_to(data, dice.pick((1, -1))) if dice.chance(0.3) else data
        shape = data.shape if data.ndim else constant.ty.shape
        return {Slot(constant, "data"): data, Slot(constant, "shape"): shape}


def _may_be_position(slot: Slot) -> bool:
    """Not a whole shape, an axis or a step."""
    call, field = slot
    if not isinstance(call, Call):
        return False
    name, sort, _ = call.op.operand(field) if isinstance(field, int) else (field, None, None)
    return sort != "ShapeType" and not name.startswith(("axes", "axis", "stride", "step", "opset"))


def _plain(value: object) -> object:
    """As a slot would hold it."""
    if isinstance(value, Constant):
        value = value.data
    if isinstance(value, (np.ndarray, np.generic)) and not value.ndim:
        return value.item()
    if isinstance(value, (set, frozenset)):
        return tuple(sorted(value, key=repr))
    if isinstance(value, range):
        return tuple(dict.fromkeys((*value[:50], *value[-50:])))
    if isinstance(value, (list, dict)) and len(value) < 100:
        return tuple(value)
    return static_value(value) if isinstance(value, Expr) else value


def _work(term: Expr) -> float:
    """A large result counts for more, since it is compared too."""
    calls = [node for node in postorder(term, enter=is_inner) if isinstance(node, Call)]
    if not all(is_small(call.ty, 1 << 28) and is_bounded(call) for call in calls):
        return inf
    if any(call.ty is ANY for call in calls):  # as an ONNX node is when `onnx` refuses it
        return inf
    large = sum(not is_small(call.ty, MAX_ELEMENTS) for call in calls)
    return sum(work(call) or 0 for call in calls) + large * _MAX_WORK
