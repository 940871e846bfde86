"""The types of a graph's values, where they are not simply the declared or inferred ones."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import zip_longest

import onnx

from termir import ops
from termir.ir import Call, Expr, OpKind, SizeVar, TensorType, Tuple, Type, Var
from termir.ops.common import broadcast_size, rank_only
from termir.ops.onnx import protos


def parameters(inputs: Iterable[onnx.ValueInfoProto], trust_axis_names: bool) -> list[Var]:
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


@lru_cache(maxsize=1024)
def _is_vague(ty: Type) -> bool:
    return isinstance(ty, TensorType) and rank_only(ty.shape or ())


def known_type(value: Expr) -> Type:
    """As in Relax, `(n, 4) + (m, 4)` is typed by its rank alone. Its variable keeps the 4."""
    ty = value.ty
    if not _is_vague(ty) or not isinstance(value, Call):
        return ty
    if value.op.kind is not OpKind.BROADCAST or value.op in (ops.onnx.expand, ops.broadcast_to):
        return value.rebuild(tuple(map(_partly_known, value.args))).ty
    axes = zip_longest(*[(x.ty.shape or ())[::-1] for x in value.args], fillvalue=1)
    return TensorType(tuple([reduce(broadcast_size, axis) for axis in axes][::-1]), ty.dtype)


def _partly_known(operand: Expr) -> Expr:
    """A stand-in with a `?` beside its fixed sizes, so that a result's type keeps those."""
    if isinstance(operand, Tuple):
        return Tuple(tuple(map(_partly_known, operand.fields)))
    shape = list(operand.ty.shape or ()) if isinstance(operand.ty, TensorType) else []
    fixed = [isinstance(size, int) for size in shape]
    if None in shape or all(fixed) or not any(fixed):
        return operand
    shape[fixed.index(False)] = None
    return Var("x", operand.ty.replace(shape=tuple(shape)))
