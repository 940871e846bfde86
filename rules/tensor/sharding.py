"""`propagate_sharding`: a few annotations decide how every tensor is spread over a device mesh.

h = annotate(x @ v, "S[1]"); y = h @ w   ==>   x: R, v: S[1], h: S[1], w: S[0], y: R

Axes that an operator's "axes" facet labels alike are split alike. An axis that is both split and
needed whole, or split in two ways, is a conflict. An annotation on a tensor that is placed
otherwise becomes a `redistribute`.
"""

from __future__ import annotations

from collections.abc import Hashable
from math import prod
from typing import Any, NamedTuple

from termir import RuleSet, Strategy, bottom_up, ops, rule, wildcards
from termir.ir import Call, Expr, Function, Module, TensorType, Var, VarBinding
from termir.ops.placement import Axes
from termir.passes import Alias, Define, Site

from .flow import Classes, Slot, Step, retyped, steps
from .stored import in_normal_form, leaves_block

name, f, v, x, _ = wildcards("name f v x _")

_PLACING = (ops.dist.annotate_sharding, ops.dist.redistribute)


class _Demand(NamedTuple):
    value: Any
    """A mesh's name; or for an axis, the mesh's axes that it is split over."""
    slot: Slot
    step: Step


class Shardings:
    """The mesh of each slot, and the split of each of its axes."""

    def __init__(self, module: Module) -> None:
        self.meshes = {
            f"mesh[{i}]": m["shape"] for i, m in enumerate(module.global_infos.get("mesh", ()))
        }
        self.classes = Classes()
        self.demands: list[tuple[int | None, _Demand]] = []
        self.wholes: list[tuple[int, _Demand]] = []
        every = list(steps(module))
        for step in every:
            self.read(step)
        self.decided: dict[Hashable, _Demand] = {}
        for axis, demand in [*self.demands, *self.wholes] if self.demands else ():
            self.decide(axis, demand)
        for step in every:
            if step.call is not None and step.call.op is ops.dist.annotate_sharding:
                self.pass_back(step)
        for step in every if self.demands else ():
            for slot in (*step.operands, *step.results):
                self.check(slot, step)

    def read(self, step: Step) -> None:
        call, tensors = step.call, [*step.operands, *step.results]
        if call is not None and call.op in _PLACING:
            self.ask(step.results[0], call.attrs["device_mesh"], call.attrs["placement"], step)
        for slot in tensors:
            if slot.ty.sharding is not None and (call is None or slot not in step.results):
                self.ask(slot, *slot.ty.sharding, step)
        if call is None:
            for a, b in zip(step.operands, step.results):
                for axis in (None, *range(a.ty.ndim or 0)):
                    self.classes.join((a.key, axis), (b.key, axis))
        elif call.op not in _PLACING:
            first: dict[Hashable, Hashable] = {}
            for slot, labels in zip(tensors, _labels(call, step)):
                self.classes.join((tensors[0].key, None), (slot.key, None))
                for axis, label in enumerate(labels):
                    if label is None:
                        self.wholes.append((axis, _Demand((), slot, step)))
                    else:
                        self.classes.join(
                            first.setdefault(label, (slot.key, axis)), (slot.key, axis)
                        )

    def ask(self, slot: Slot, mesh: str, placement: str, step: Step) -> None:
        if mesh not in self.meshes:
            raise step.error(f"the module has no device mesh {mesh!r}")
        words = [word.strip() for word in placement.split(",")]
        choices = {"R": None} | {f"S[{axis}]": axis for axis in range(slot.ty.ndim or 0)}
        if len(words) != len(self.meshes[mesh]) or not all(word in choices for word in words):
            expected = f"one of {', '.join(choices)} for each axis of {mesh}"
            raise step.error(f"expected {expected}, found {placement!r}")
        self.demands.append((None, _Demand(mesh, slot, step)))
        for axis in range(slot.ty.ndim or 0):
            over = tuple(i for i, word in enumerate(words) if choices[word] == axis)
            self.demands.append((axis, _Demand(over, slot, step)))

    def decide(self, axis: int | None, new: _Demand) -> None:
        old = self.decided.setdefault(self.classes.find((new.slot.key, axis)), new)
        if old.value != new.value:
            what = str(new.slot) if axis is None else f"axis {axis} of {new.slot}"
            raise new.step.error(
                f"sharding conflict: {what} must be {_spelled(new.value)}, but {old.slot} "
                f"makes it {_spelled(old.value)}; redistribute one of them"
            )

    def pass_back(self, step: Step) -> None:
        """An annotation holds of its operand too, unless that is already placed otherwise."""
        (slot,), (result,) = step.operands, step.results
        wanted = {axis: self.of(result, axis) for axis in (None, *range(slot.ty.ndim or 0))}
        known = {axis: self.decided.get(self.classes.find((slot.key, axis))) for axis in wanted}
        if all(old is None or old.value == wanted[axis] for axis, old in known.items()):
            for axis, value in wanted.items():
                self.decide(axis, _Demand(value, slot, step))

    def of(self, slot: Slot, axis: int | None) -> Any:
        found = self.decided.get(self.classes.find((slot.key, axis)))
        return () if found is None else found.value

    def check(self, slot: Slot, step: Step) -> None:
        if not (mesh := self.of(slot, None)):
            return
        if slot.ty.shape is None:
            raise step.error(f"{slot} is on {mesh}, so its rank must be known")
        splits = [self.of(slot, axis) for axis in range(len(slot.ty.shape))]
        if len(used := [i for over in splits for i in over]) != len(set(used)):
            raise step.error(f"sharding conflict: two axes of {slot} are split over one of {mesh}")
        for axis, (size, over) in enumerate(zip(slot.ty.shape, splits)):
            if type(size) is int and size % (count := prod(self.meshes[mesh][i] for i in over)):
                raise step.error(
                    f"axis {axis} of {slot}, of size {size}, has no {count} equal parts"
                )

    def place(self, slot: Slot) -> TensorType:
        if not (mesh := self.of(slot, None)):
            return slot.ty
        words = ["R"] * len(self.meshes[mesh])
        for axis in range(slot.ty.ndim or 0):
            for over in self.of(slot, axis):
                words[over] = f"S[{axis}]"
        return slot.ty.replace(sharding=(mesh, ", ".join(words)))


def _labels(call: Call, step: Step) -> list[Any]:
    """The labels of each tensor's axes. An operator that has none needs them all whole."""
    describe, tensors = call.op.facets.get("axes"), (*step.operands, *step.results)
    is_ranked = all(slot.ty.shape is not None for slot in tensors)
    is_ranked &= getattr(call.ty, "shape", ()) is not None
    axes = (describe and is_ranked and describe(call)) or Axes([], [])
    return [
        given[i] if i < len(given) else [None] * (slot.ty.ndim or 0)
        for given, side in zip(axes, (step.operands, step.results))
        for i, slot in enumerate(side)
    ]


def _spelled(value: Any) -> str:
    if type(value) is str:
        return f"on {value}"
    return f"split over axis {' and '.join(map(str, value))} of the mesh" if value else "whole"


def _declared(binding: Any) -> Any:
    """An annotation that its operand does not meet moves it; a stated result type is placed."""
    call, ty = binding.value, binding.var.ty
    if type(call) is Call and call.op is ops.dist.annotate_sharding:
        is_met = getattr(call.ty, "sharding", None) == ty.sharding
        return call if is_met else ops.dist.redistribute(*call.args, **call.attrs)
    if type(call) is Call and len(call.ty_args) == 1 and call.ty is call.ty_args[0] is not ty:
        return call.replace(ty_args=(ty,))
    return call


@rule(Define(name, f.is_a(Function)))
def place_on_mesh(f: Function, ctx: Site) -> Expr | None:
    shardings = ctx.module_fact(Shardings)
    return retyped(f, shardings.place, _declared) if shardings.demands else None


@rule(VarBinding(v, ops.dist.annotate_sharding(x, attrs=_)))
def drop_annotation(v: Var, x: Expr, ctx: Site) -> Alias | Expr:
    return x if leaves_block(v, ctx) and ctx.in_dataflow else Alias(x)


_PROPAGATE = in_normal_form(
    bottom_up(place_on_mesh), RuleSet(drop_annotation, drop_orphans=False)
).changing_meaning()


def propagate_sharding() -> Strategy:
    """Turn `annotate_sharding` into a mesh and a placement for every tensor that it reaches."""
    return _PROPAGATE
