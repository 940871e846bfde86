"""Tensors distributed over a mesh of devices. What concerns one worker has no meaning here."""

from __future__ import annotations

from termir.ir import TensorType, Type, operator

from .calls import Types, calling_operator, destinations
from .ccl import shard


@operator("dist.annotate_sharding", generated=False)
def annotate_sharding(input: TensorType, *, device_mesh: str, placement: str) -> Type:
    """Ask that a tensor be distributed in this way."""
    return input


@operator("dist.redistribute", generated=False)
def redistribute(input: TensorType, *, device_mesh: str, placement: str) -> Type:
    """The same elements, distributed in another way."""
    return input.replace(sharding=(device_mesh, placement))


annotate_sharding.meaning(lambda x, **where: x)
redistribute.meaning(lambda x, **where: x)


@operator("dist.redistribute_replica_to_shard")
def redistribute_replica_to_shard(input: TensorType, *, num_workers: int, axis: int) -> Type:
    """This worker's part of a tensor that every worker has."""
    return shard(input, num_workers, axis)


@calling_operator("dist.call_tir_local_view")
def call_tir_local_view(func: Type, args: Type, *, ty_args: Types = ()) -> Type:
    """As `call_tir`, for a function that sees one worker's part of each tensor."""
    return destinations(func, args, ty_args)
