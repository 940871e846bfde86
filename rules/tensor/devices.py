"""`realize_vdevice`: device hints and annotations become the types of all the tensors they reach.

    y = hint_on_device(x, cpu); z = add(y, w)   ==>   y: T[cpu] = x; z: T[cpu] = add(y, w: T[cpu])

The analysis unifies the devices of tensors that meet, and the translation writes them into types.
A hint on a tensor that is elsewhere becomes a `to_vdevice`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

from termir import Strategy, bottom_up, ops, rule, sequence, wildcards
from termir.formats.tvmscript import virtual_devices
from termir.ir import (
    Apply,
    Binding,
    Call,
    Constant,
    Expr,
    Function,
    FuncType,
    MatchCast,
    Module,
    TensorType,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
    let,
)
from termir.passes import Site, holds, module_pass
from termir.rewrite import staged
from termir.term import Term, UnionFind, find_all, postorder

from ..functional.function_values import signature
from ..functional.lifting import lambda_lift
from .flow import Flow, Slot, Step, placing, tensors_in, with_tensors

(e,) = wildcards("e")

_CALLS_ANYTHING = (ops.print, ops.assert_op, ops.call_packed, ops.call_pure_packed)
"""These take tensors wherever they are, and say nothing about where their result is."""


class Devices:
    """Classes of slots that share a device, and the device of each class that has one."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._classes: UnionFind[Slot] = UnionFind()
        self._devices = {slot: slot.ty.vdevice for slot in slots if slot.ty.vdevice}

    def of(self, slot: Slot) -> str | None:
        return self._devices.get(self._classes.find(slot))

    def put(self, slot: Slot, device: str, step: Step) -> None:
        known = self._devices.setdefault(self._classes.find(slot), device)
        if known != device:
            raise step.error(f"{slot} must be on both {known} and {device}; copy with to_vdevice")

    def unify(self, slots: Sequence[Slot], step: Step) -> None:
        for slot in slots[1:]:
            if (device := self.of(slot)) is not None:
                self.put(slots[0], device, step)
            self._classes.union(slots[0], slot)


def infer_devices(flow: Flow) -> Devices:
    """An operator's operands and results share a device, as do a value and where it is passed."""
    devices, hints = Devices(flow.every), []
    for step in flow.steps:
        _, call, operands, results = step
        if call is None:
            for pair in zip(operands, results):
                devices.unify(pair, step)
        elif call.op is ops.hint_on_device:
            for slot in results:
                devices.put(slot, _hinted(call, step, flow.module), step)
            hints.append(step)
        elif not call.op.places and call.op not in _CALLS_ANYTHING:
            devices.unify(operands + results, step)
    for step in hints:  # a hint holds of its operand too, unless that is elsewhere
        for operand, result in zip(step.operands, step.results):
            if devices.of(operand) is None and (device := devices.of(result)):
                devices.put(operand, device, step)
    return devices


def _hinted(hint: Call, step: Step, module: Module) -> str:
    wanted = hint.attrs["device_type"], hint.attrs["index"], hint.attrs["memory_scope"]
    for device, place in virtual_devices(module.global_infos).items():
        if place == wanted:
            return device
    raise step.error(
        "the module has no virtual device of type {}, index {} and scope {}".format(*wanted)
    )


def _without_hint(var: Var, value: Expr) -> Expr:
    if type(value) is not Call or value.op is not ops.hint_on_device:
        return value
    match (x := value.args[0]).ty, var.ty:
        case TensorType(vdevice=str(here)), TensorType(vdevice=str(there)) if here != there:
            return ops.to_vdevice(x, dst_vdevice=there)
    return x


@lru_cache(maxsize=1024)
def _on(ty: TensorType, device: str | None) -> TensorType:
    return ty if device is None else ty.replace(vdevice=device)


@module_pass
def place_on_devices(module: Module) -> Module:
    flow = Flow(module)
    devices = infer_devices(flow)
    return flow.retyped(lambda slot: _on(slot.ty, devices.of(slot)), _without_hint)


def _lifting(module: Module) -> Strategy:
    """TVMScript has no way to name a device inside a local function."""
    bodies = [function.body for _, function in module.functions() if holds(function, Function)]
    local = [term for term in postorder(*bodies) if isinstance(term, Function)]
    is_placed = any(isinstance(ty, TensorType) and ty.vdevice for ty in postorder(*local))
    return lambda_lift() if is_placed else sequence()


def _checked(root: Term) -> set[Var]:
    """The variables whose types are checked on entry, and not inferred: parameters and casts."""
    params = {param for function in find_all(root, Function) for param in function.params}
    return params | {cast.var for cast in find_all(root, MatchCast)}


def _constant(value: Expr, ctx: Site) -> Constant | None:
    """The constant that a value is, through variables and the fields of tuples."""
    path: list[int] = []
    while True:
        match ctx.value(value):
            case TupleGetItem(value, index):
                path.append(index)
            case Tuple(fields) if path:
                value = fields[path.pop()]
            case found:
                return found if isinstance(found, Constant) else None


@rule(e.is_a(Apply))
def place_arguments(e: Apply, ctx: Site) -> Expr | None:
    """f(a)  ==>  let b: T[cpu] = match_cast(a); f(b),  if f takes that argument on a device

    TVM checks each call again after lowering operators, whose results then have no device. A
    constant never has one, and is copied.
    """
    bindings: list[Binding] = []
    args = list(e.args)
    for index, (arg, param) in enumerate(zip(e.args, signature(e.function).params or ())):
        own, wanted = tensors_in(arg.ty), [ty.vdevice for ty in tensors_in(param)]
        is_placed = any(wanted) and len(own) == len(wanted) and not isinstance(param, FuncType)
        if is_placed and arg not in ctx.fact(_checked):
            args[index] = placed = Var("placed", with_tensors(arg.ty, map(_on, own, wanted)))
            if (value := _constant(arg, ctx)) is not None and wanted[0] is not None:
                bindings.append(VarBinding(placed, ops.to_vdevice(value, dst_vdevice=wanted[0])))
            else:
                bindings.append(MatchCast(placed, arg))
    return let(bindings, e.function(*args)) if bindings else None


_WITH_CALLS = sequence(
    place_on_devices,
    staged(_lifting, lambda_lift()),
    bottom_up(place_arguments, keep_orphans=True),
)
_REALIZE = placing(
    (ops.hint_on_device, ops.to_vdevice),
    lambda ty: ty.vdevice,
    staged(lambda m: _WITH_CALLS if holds(m, Apply, Function) else place_on_devices, _WITH_CALLS),
)


def realize_vdevice() -> Strategy:
    """Spread virtual devices from hints and annotations to every tensor that they decide."""
    return _REALIZE
