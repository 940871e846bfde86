"""Least fixpoints over graphs that are given as functions. Results come in a fixed order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

N = TypeVar("N", bound=Hashable)
V = TypeVar("V")


def least_fixpoint(
    initial: Mapping[N, V],
    transfer: Callable[[N, V], Iterable[tuple[N, V]]],
    join: Callable[[V, V], V],
) -> dict[N, V]:
    """The least facts that include `initial` and are closed under `transfer` (Kildall, 1973).

    `transfer(node, fact)` gives the facts that follow at other nodes, and `join` merges two at one
    node. A node that nothing reaches has no fact. It ends if both functions are monotone and no
    fact can grow forever.
    """
    facts = dict(initial)
    worklist, waiting = deque(facts), set(facts)
    while worklist:
        waiting.remove(node := worklist.popleft())
        for target, fact in transfer(node, facts[node]):
            if target in facts:
                fact = join(facts[target], fact)
                if fact == facts[target]:
                    continue
            facts[target] = fact
            if target not in waiting:
                waiting.add(target)
                worklist.append(target)
    return facts


def reach(starts: Iterable[N], successors: Callable[[N], Iterable[N]]) -> list[N]:
    """The starts and all that they lead to, breadth first, each once.

    It is `least_fixpoint` where the only fact is "reached", so that no node is visited again.
    """
    order = list(dict.fromkeys(starts))
    seen = set(order)
    for node in order:
        for successor in successors(node):
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order
