"""`propagate_sharding`: a few annotations decide how every tensor is spread over a device mesh.

    h = annotate(x @ v, "S[1]"); y = h @ w   ==>   x: R, v: S[1], h: S[1], w: S[0], y: R

The analysis unifies the axes that an operator labels alike, and gives each class what is demanded
of it. An axis that is both split and needed whole, or split in two ways, is a conflict. The
translation writes the placements into types, and an annotation on a tensor that is placed
otherwise becomes a `redistribute`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from termir import Strategy, innermost, ops, rule, wildcards
from termir.ir import AxisLabels, Call, DataflowVar, Expr, Module, TensorType, Var, VarBinding
from termir.passes import Alias, Site, module_pass
from termir.term import UnionFind

from .flow import Flow, Slot, Step, placing

v, x, _ = wildcards("v x _")

_PLACING = (ops.dist.annotate_sharding, ops.dist.redistribute)

Meshes = Mapping[str, Sequence[int]]
"""The shape of each device mesh, by name."""
Unknown = tuple[Slot, int | None]
"""How an axis of a slot is split; or, with None for the axis, which mesh the slot is on."""


class Demand(NamedTuple):
    """The value that a step needs an unknown to have."""

    slot: Slot
    axis: int | None
    step: Step
    mesh: str | None = None
    split: tuple[int, ...] = ()
    """The axes of the mesh that the slot's axis is split over."""

    def __str__(self) -> str:
        if self.mesh is not None:
            return f"on {self.mesh}"
        axes = " and ".join(map(str, self.split))
        return f"split over axis {axes} of the mesh" if self.split else "whole"


class Shardings:
    """Classes of unknowns that must agree, and the demand that decided each."""

    def __init__(self) -> None:
        self.classes: UnionFind[Unknown] = UnionFind()
        self._decided: dict[Unknown, Demand] = {}

    def decided(self, slot: Slot, axis: int | None) -> Demand | None:
        return self._decided.get(self.classes.find((slot, axis)))

    def allows(self, new: Demand) -> bool:
        old = self.decided(new.slot, new.axis) or new
        return (old.mesh, old.split) == (new.mesh, new.split)

    def require(self, new: Demand) -> None:
        old = self._decided.setdefault(self.classes.find((new.slot, new.axis)), new)
        if (old.mesh, old.split) != (new.mesh, new.split):
            what = str(new.slot) if new.axis is None else f"axis {new.axis} of {new.slot}"
            raise new.step.error(
                f"sharding conflict: {what} must be {new}, but {old.slot} makes it {old}; "
                "redistribute one of them"
            )

    def mesh(self, slot: Slot) -> str | None:
        demand = self.decided(slot, None)
        return None if demand is None else demand.mesh

    def splits(self, slot: Slot) -> list[tuple[int, ...]]:
        demands = [self.decided(slot, axis) for axis in _axes(slot)]
        return [() if demand is None else demand.split for demand in demands]


def _axes(slot: Slot) -> range:
    return range(slot.ty.ndim or 0)


def infer_shardings(every: Sequence[Step], meshes: Meshes) -> Shardings:
    shardings = Shardings()
    wholes = [demand for step in every for demand in _unify(step, shardings.classes)]
    for demand in [*(demand for step in every for demand in _stated(step, meshes)), *wholes]:
        shardings.require(demand)
    for step in every:  # an annotation holds of its operand too, unless that is placed otherwise
        if step.call is not None and step.call.op is ops.dist.annotate_sharding:
            demands = list(_annotated(step.operands[0], step.call, step, meshes))
            for demand in demands if all(map(shardings.allows, demands)) else ():
                shardings.require(demand)
    return shardings


def _unify(step: Step, classes: UnionFind[Unknown]) -> list[Demand]:
    """Unify what the step ties together, and give the axes that it needs whole."""
    wholes, slots = [], [*step.operands, *step.results]
    if step.call is None:
        for source, target in zip(step.operands, step.results):
            for axis in (None, *_axes(source)):
                classes.union((source, axis), (target, axis))
    elif step.call.op not in _PLACING:
        first: dict[Hashable, Unknown] = {}
        for slot, labels in zip(slots, _labels(step.call, step)):
            classes.union((slots[0], None), (slot, None))
            for axis, label in enumerate(labels):
                if label is None:
                    wholes.append(Demand(slot, axis, step))
                else:
                    classes.union(first.setdefault(label, (slot, axis)), (slot, axis))
    return wholes


def _labels(call: Call, step: Step) -> list[Sequence[Hashable]]:
    """The labels of each tensor's axes. An operator that has none needs them all whole."""
    types = [call.ty, *(slot.ty for slot in (*step.operands, *step.results))]
    is_ranked = not any(isinstance(ty, TensorType) and ty.shape is None for ty in types)
    labels = (call.op.axes(call) if call.op.axes and is_ranked else None) or AxisLabels([], [])
    return [
        given[i] if i < len(given) else [None] * len(_axes(slot))
        for given, side in zip(labels, (step.operands, step.results))
        for i, slot in enumerate(side)
    ]


def _stated(step: Step, meshes: Meshes) -> Iterator[Demand]:
    """What the step's annotation and types say. An operator's result is inferred anew."""
    if step.call is not None and step.call.op in _PLACING:
        yield from _annotated(step.results[0], step.call, step, meshes)
    for slot in step.operands if step.call is not None else (*step.operands, *step.results):
        if slot.ty.sharding is not None:
            yield from _placement(slot, *slot.ty.sharding, step, meshes)


def _annotated(slot: Slot, call: Call, step: Step, meshes: Meshes) -> Iterator[Demand]:
    return _placement(slot, call.attrs["device_mesh"], call.attrs["placement"], step, meshes)


def _placement(slot: Slot, mesh: str, text: str, step: Step, meshes: Meshes) -> Iterator[Demand]:
    """Read a placement such as `S[1], R`: what each axis of the mesh splits, if anything."""
    if mesh not in meshes:
        raise step.error(f"the module has no device mesh {mesh!r}")
    words = [word.strip() for word in text.split(",")]
    choices = ["R", *(f"S[{axis}]" for axis in _axes(slot))]
    if len(words) != len(meshes[mesh]) or not all(word in choices for word in words):
        expected = f"one of {', '.join(choices)} for each axis of {mesh}"
        raise step.error(f"expected {expected}, found {text!r}")
    yield Demand(slot, None, step, mesh=mesh)
    for axis in _axes(slot):
        split = tuple(i for i, word in enumerate(words) if word == f"S[{axis}]")
        yield Demand(slot, axis, step, split=split)


def _placed(slot: Slot, step: Step, shardings: Shardings, meshes: Meshes) -> TensorType:
    """The slot's type with its placement, if that is possible."""
    if (mesh := shardings.mesh(slot)) is None:
        return slot.ty
    if slot.ty.shape is None:
        raise step.error(f"{slot} is on {mesh}, so its rank must be known")
    splits = shardings.splits(slot)
    words = {i: f"S[{axis}]" for axis, split in enumerate(splits) for i in split}
    if len(words) != sum(map(len, splits)):
        raise step.error(f"sharding conflict: two axes of {slot} are split over one of {mesh}")
    for axis, (size, split) in enumerate(zip(slot.ty.shape, splits)):
        if split and isinstance(size, int) and size % (n := prod(meshes[mesh][i] for i in split)):
            raise step.error(f"axis {axis} of {slot}, of size {size}, has no {n} equal parts")
    return _on(slot.ty, mesh, ", ".join([words.get(i, "R") for i in range(len(meshes[mesh]))]))


@lru_cache(maxsize=1024)
def _on(ty: TensorType, mesh: str, placement: str) -> TensorType:
    return ty.replace(sharding=(mesh, placement))


def _declared(var: Var, value: Expr) -> Expr:
    """An annotation that its operand does not meet moves it; a stated result type is placed."""
    match value, value.ty, var.ty:
        case Call(ops.dist.annotate_sharding), TensorType(sharding=old), TensorType(sharding=new):
            return value if old == new else ops.dist.redistribute(value.args[0], **value.attrs)
        case Call(ty_args=(stated,)), result, placed if stated is result:
            return value.replace(ty_args=(placed,))
    return value


@module_pass
def place_on_mesh(module: Module) -> Module:
    listed = module.global_infos.get("mesh", ())
    meshes = {f"mesh[{index}]": mesh["shape"] for index, mesh in enumerate(listed)}
    flow = Flow(module)
    shardings = infer_shardings(flow.steps, meshes)
    types: dict[Slot, TensorType] = {}
    for step in flow.steps:
        for slot in (*step.operands, *step.results):
            if slot not in types:
                types[slot] = _placed(slot, step, shardings, meshes)
    return flow.retyped(lambda slot: types.get(slot, slot.ty), _declared)


@rule(VarBinding(v, ops.dist.annotate_sharding(x, attrs=_)))
def drop_annotation(v: Var, x: Expr, ctx: Site) -> Alias | Expr:
    return x if ctx.in_dataflow and not isinstance(v, DataflowVar) else Alias(x)


_PROPAGATE = placing(
    _PLACING, lambda ty: ty.sharding, place_on_mesh, innermost(drop_annotation, keep_orphans=True)
)


def propagate_sharding() -> Strategy:
    """Turn `annotate_sharding` into a mesh and a placement for every tensor that it reaches."""
    return _PROPAGATE
