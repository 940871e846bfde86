"""What a carried call may name, and how its attributes and operands make that one's arguments."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import TypeAlias

import torch
from torch._ops import OpOverload

from termir.ir import Attrs, TypeCheckError, UnsupportedError

from .tensors import torch_dtype

Target: TypeAlias = Callable[..., object]

_ARITHMETIC = (
    "add sub mul truediv floordiv mod pow neg pos and_ or_ lshift rshift eq ne lt le gt ge"
)
_SYMBOLIC = "sym_not sym_int sym_float sym_ite sym_max sym_min sym_sqrt _sym_sqrt"
ON_NUMBERS: dict[str, Target] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _ARITHMETIC.split()},
    **{f"math.{name}": getattr(math, name) for name in ("trunc", "floor", "ceil")},
    **{f"torch.{name}": getattr(torch, name) for name in _SYMBOLIC.split()},
}
"""The functions that PyTorch's graphs apply to symbolic numbers."""

LOOPS: dict[str, Target] = {
    f"higher_order.{name}": getattr(torch.ops.higher_order, name)
    for name in ("while_loop", "map_impl", "scan")
}
_NAMES = {target: name for name, target in (ON_NUMBERS | LOOPS).items()}
_USES_FILES = ("aten.from_file.", "aten.save.", "debugprims.")


@cache
def resolve(name: str) -> Target:
    """A name may come from a file, so it can reach only operators on tensors and numbers."""
    if name in ON_NUMBERS or name in LOOPS:
        return (ON_NUMBERS | LOOPS)[name]
    if name.startswith(_USES_FILES):
        raise UnsupportedError(f"{name} reads or writes files, which a program may not")
    target = None
    if re.fullmatch(r"[A-Za-z]\w*\.\w+\.\w+", name):
        target = reduce(lambda whole, part: getattr(whole, part, None), name.split("."), torch.ops)
    if not isinstance(target, OpOverload) or not _dispatches(target):
        raise UnsupportedError(
            f"PyTorch has no operator {name!r}; a custom one must be registered before it is used"
        )
    found: Target = target
    return found


def _dispatches(target: OpOverload) -> bool:
    """TorchScript's interpreter has further operators under the same names."""
    return bool(torch._C._dispatch_has_kernel(target.name()))


def name_of(target: Target) -> str:
    if isinstance(target, OpOverload):
        return str(target)
    if target not in _NAMES:
        raise UnsupportedError(f"there is no counterpart of {getattr(target, '__name__', target)}")
    return _NAMES[target]


def _argument(value: object, parameter: torch.Argument) -> object:
    """An attribute, as the operator takes it."""
    kind = str(parameter.real_type).removeprefix("Optional[").removesuffix("]")
    if isinstance(value, str) and kind == "ScalarType":
        return torch_dtype(value)
    if isinstance(value, str) and kind in ("Layout", "MemoryFormat"):
        return getattr(torch, value)
    return torch.device(value) if isinstance(value, str) and kind == "Device" else value


def apply(name: str, operands: Sequence[object], attrs: Attrs) -> object:
    """Call a target on PyTorch's values. Its results never depend on how those are laid out."""
    target = resolve(name)
    if not isinstance(target, OpOverload):
        return target(*operands)
    if target._schema.is_mutable:
        raise UnsupportedError(f"{name} writes to an operand")
    parameters = {parameter.name: parameter for parameter in target._schema.arguments}
    free = [each for each in parameters if each not in attrs]
    if len(operands) > len(free) or not parameters.keys() >= attrs.keys():
        raise TypeCheckError(f"expected the arguments of {target._schema}")
    if "view" in name or not target._can_decompose():  # other composites take any layout
        operands = [x.contiguous() if isinstance(x, torch.Tensor) else x for x in operands]
    given = {each: _argument(value, parameters[each]) for each, value in attrs.items()}
    given.update(zip(free, operands))
    leading = []
    for parameter in parameters.values():
        if parameter.kwarg_only or parameter.name not in given:
            break
        leading.append(given.pop(parameter.name))
    return target(*leading, **given)
