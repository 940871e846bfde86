"""Conditions on shapes and attributes that several families share."""

from __future__ import annotations

from collections.abc import Sequence

from termir.ir import Shape, Size, TensorType, sizes
from termir.ir import domains as dom

from ..common import require, require_rank, same_size


def check_integers(name: str, values: Sequence[int], count: int, least: int | None = None) -> None:
    require(type(values) is tuple and len(values) == count, f"{name} must have {count} values")
    require(all(type(value) is int for value in values), f"{name} must be integral")
    require(
        least is None or min(values, default=least) >= least, f"{name} must be at least {least}"
    )


def check_groups(channels: Size, groups: int) -> None:
    check_integers("the number of groups", (groups,), 1, 1)
    uneven = sizes.differ(sizes.apply("floormod", channels, groups), 0)
    require(not uneven, f"{channels} channels do not divide into {groups} groups")


def divisors_of(channels: Size) -> dom.Domain:
    """The domain of a number of groups."""
    if not isinstance(channels, int) or not channels:
        return dom.POSITIVE
    return dom.OneOf([n for n in range(channels, 0, -1) if channels % n == 0])


def shape_of_rank(ty: TensorType, ndim: int, name: str) -> Shape:
    """The shape of an operand that must have this rank."""
    require_rank(ty, ndim, name)
    return ty.shape or (None,) * ndim


def common_shape(a: Shape | None, b: Shape | None, what: str) -> Shape | None:
    """What is known of two shapes that must be equal at run time."""
    if a is None or b is None:
        return b if a is None else a
    require(len(a) == len(b), f"the ranks of {what} do not agree")
    return tuple([same_size(m, n, f"sizes of {what}") for m, n in zip(a, b)])
