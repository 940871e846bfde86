"""`realize_vdevice`: device hints and annotations become the types of all the tensors they reach.

y = hint_on_device(x, cpu); z = add(y, w)   ==>   y: T[cpu] = x; z: T[cpu] = add(y, w: T[cpu])

A hint on a tensor that is elsewhere becomes a `to_vdevice`.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from termir import Strategy, bottom_up, ops, rule, wildcards
from termir.formats.tvmscript import virtual_devices
from termir.ir import Call, Expr, Function, Module, TensorType
from termir.passes import Define, Site

from .flow import Classes, Slot, Step, retyped, steps
from .stored import in_normal_form

name, f = wildcards("name f")

_CALLS_ANYTHING = (ops.print, ops.assert_op, ops.call_packed, ops.call_pure_packed)
"""These take tensors wherever they are, and say nothing about where their result is."""


class Devices:
    """The device of each slot. An operator's operands and results share one."""

    def __init__(self, module: Module) -> None:
        self.classes = Classes()
        self.devices: dict[Hashable, str] = {}
        hints = []
        for step in steps(module):
            for slot in (*step.operands, *step.results):
                self.put(slot, slot.ty.vdevice, step)
            op = None if step.call is None else step.call.op
            if op is ops.hint_on_device:
                self.put(step.results[0], _hinted(step, module), step)
                hints.append(step)
            elif op is None:
                for pair in zip(step.operands, step.results):
                    self.join(*pair, step)
            elif not op.places and op not in _CALLS_ANYTHING:
                together = [*step.results, *step.operands]
                for slot in together[1:]:
                    self.join(together[0], slot, step)
        for step in hints:
            if self.of(step.operands[0]) is None:
                self.put(step.operands[0], self.of(step.results[0]), step)

    def of(self, slot: Slot) -> str | None:
        return self.devices.get(self.classes.find(slot.key))

    def put(self, slot: Slot, device: str | None, step: Step) -> None:
        if (
            device
            and (known := self.devices.setdefault(self.classes.find(slot.key), device)) != device
        ):
            raise step.error(f"{slot} must be on both {known} and {device}; copy with to_vdevice")

    def join(self, a: Slot, b: Slot, step: Step) -> None:
        self.put(a, self.of(b), step)
        self.classes.join(a.key, b.key)

    def place(self, slot: Slot) -> TensorType:
        return slot.ty.replace(vdevice=self.of(slot) or slot.ty.vdevice)


def _hinted(step: Any, module: Module) -> str:
    attrs = step.call.attrs
    wanted = attrs["device_type"], attrs["index"], attrs["memory_scope"]
    for device, place in virtual_devices(module.global_infos).items():
        if place == wanted:
            return device
    raise step.error(
        "the module has no virtual device of type {}, index {} and scope {}".format(*wanted)
    )


def _without_hint(new: Any) -> Any:
    call = new.value
    if type(call) is not Call or call.op is not ops.hint_on_device:
        return call
    x, device = new.value.args[0], new.var.ty.vdevice
    return x if x.ty.vdevice in (device, None) else ops.to_vdevice(x, dst_vdevice=device)


@rule(Define(name, f.is_a(Function)))
def place_on_devices(f: Function, ctx: Site) -> Expr:
    return retyped(f, ctx.module_fact(Devices).place, _without_hint)


_REALIZE = in_normal_form(bottom_up(place_on_devices)).changing_meaning()


def realize_vdevice() -> Strategy:
    """Spread virtual devices from hints and annotations to every tensor that they decide."""
    return _REALIZE
