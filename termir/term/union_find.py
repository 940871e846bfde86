"""Disjoint sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class UnionFind(Generic[T]):
    """Disjoint sets, each named by one member, its representative. An item starts out alone.

    Paths are compressed, so an operation takes amortised logarithmic time. There is no union by
    rank: the caller chooses the representative, and so can keep the one that has most data.
    """

    __slots__ = ("_parents",)

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def find(self, item: T) -> T:
        """The representative of the item's set."""
        parents = self._parents
        root = parents.get(item, item)
        if root not in parents:  # nearly always
            return root
        while root in parents:
            root = parents[root]
        while item in parents:
            parents[item], item = root, parents[item]
        return root

    def union(self, kept: T, merged: T) -> T:
        """Make two sets one. Its representative, which is returned, is that of `kept`."""
        root, other = self.find(kept), self.find(merged)
        if root != other:
            self._parents[other] = root
        return root

    def groups(self, items: Iterable[T]) -> dict[T, list[T]]:
        """These items in order, by their representatives."""
        groups: dict[T, list[T]] = {}
        for item in items:
            groups.setdefault(self.find(item), []).append(item)
        return groups
