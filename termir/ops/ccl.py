"""Collective communication among workers. These have types and no meaning."""

from __future__ import annotations

from typing import Literal

from termir.ir import TensorType, Type, TypeCheckError, operator, sizes


def shard(x: TensorType, num_workers: int, axis: int) -> Type:
    """The type of one worker's part of a tensor."""
    if x.shape is None or None in x.shape:
        raise TypeCheckError("the shape must be known")
    shape = list(x.shape)
    if sizes.differ(sizes.apply("floormod", shape[axis], num_workers), 0):
        raise TypeCheckError(f"axis {axis} does not divide among {num_workers} workers")
    shape[axis] = sizes.apply("floordiv", shape[axis], num_workers)
    return TensorType(tuple(shape), x.dtype)


@operator("ccl.allreduce")
def allreduce(
    x: TensorType,
    *,
    op_type: Literal["sum", "prod", "min", "max", "avg"] = "sum",
    in_group: bool = True,
) -> Type:
    """Combine every worker's tensor, elementwise."""
    return x


@operator("ccl.allgather")
def allgather(x: TensorType, *, num_workers: int, in_group: bool = True) -> Type:
    """Concatenate every worker's tensor along the first axis."""
    if x.shape is None:
        return x
    return TensorType((sizes.apply("mul", x.shape[0], num_workers), *x.shape[1:]), x.dtype)


@operator("ccl.broadcast_from_worker0")
def broadcast_from_worker0(x: TensorType) -> Type:
    """The first worker's tensor."""
    return x


@operator("ccl.scatter_from_worker0")
def scatter_from_worker0(x: TensorType, *, num_workers: int, axis: int = 0) -> Type:
    """This worker's part of the first worker's tensor."""
    return shard(x, num_workers, axis)
