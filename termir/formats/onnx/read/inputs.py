"""A graph's inputs as parameters, with a symbolic size for each dynamic axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import index
from typing import TypeAlias

import onnx

from termir.ir import SizeVar, TensorType, Var, conflicts
from termir.ops.onnx import protos
from termir.term import brief

Shapes: TypeAlias = Mapping[str, int | Sequence[int]]
"""The shape of each of some inputs, and the size of each of some axes, by their names."""


def parameters(inputs: Sequence[onnx.ValueInfoProto], trust_axis_names: bool) -> list[Var]:
    """No runtime checks that axes of one name have one size, and published models break that."""
    known: dict[str, SizeVar] = {}

    def size(name: str) -> SizeVar:
        if name == "None" or not any(map(str.isalpha, name)):  # exporters' words for "any"
            return SizeVar("n")
        return known.setdefault(name, SizeVar(name)) if trust_axis_names else SizeVar(name)

    params = {}
    for info in inputs:
        if info.name in params or not info.type.WhichOneof("value"):
            raise ValueError(f"the input {info.name!r} is listed twice, or has no type")
        params[info.name] = Var(info.name, protos.read_type(info.type, size))
    return list(params.values())


def with_shapes(params: Sequence[Var], shapes: Shapes) -> list[Var]:
    """The parameters with these shapes and sizes. An input's shape overrides its axes' sizes."""
    types = {param.name: param.ty for param in params if isinstance(param.ty, TensorType)}
    axes = {s.name: None for ty in types.values() for s in ty.shape or () if isinstance(s, SizeVar)}
    sizes: dict[str, int] = {}
    for name, given in shapes.items():
        try:
            numbers = tuple(map(index, given if isinstance(given, Sequence) else [given]))
        except TypeError:
            numbers = (-1,)
        if min(numbers, default=0) < 0:
            raise ValueError(f"expected natural numbers for {name}, found {brief(given)}")
        if name in types:
            fixed = types[name].replace(shape=numbers)
            if conflicts(fixed, types[name]):
                raise ValueError(f"the input {name} is a {types[name]}, not of shape {numbers}")
            types[name] = fixed
        elif name in axes and len(numbers) == 1:
            sizes[name] = numbers[0]
        else:
            raise ValueError(
                f"expected the shape of an input ({', '.join(types)}) or the size of a dynamic "
                f"axis ({', '.join(axes) or 'there is none'}), found {name}={brief(given)}"
            )
    for name, ty in types.items():
        shape = [sizes.get(s.name, s) if isinstance(s, SizeVar) else s for s in ty.shape or ()]
        types[name] = ty.replace(shape=ty.shape and tuple(shape))
    return [Var(param.name, types.get(param.name, param.ty)) for param in params]
