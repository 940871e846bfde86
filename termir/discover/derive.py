"""Whether some rules already imply an equation."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from termir.ir import Expr
from termir.rewrite import Rule
from termir.saturation import EGraph, Limits, Search, Stop, tensors
from termir.term import Term


def derives(
    rules: Iterable[Rule], left: Term, right: Term, rounds: int = 5, nodes: int = 2000
) -> bool:
    """Whether saturation from both terms makes them equal. A round may add so many `nodes`."""
    is_tensor = isinstance(left, Expr)
    graph = EGraph(tensors.is_leaf) if is_tensor else EGraph()
    graph.add(left)
    graph.add(right)
    search = (tensors.TensorSearch if is_tensor else Search)(rules, graph)
    for _ in range(rounds):
        if graph.equal(left, right) or search.run(Limits(nodes, 1, inf)) is Stop.SATURATED:
            break
    return graph.equal(left, right)
