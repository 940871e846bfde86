"""Why two terms of an e-graph are equal: a proof forest (Nieuwenhuis and Oliveras, 2005).

Each union that joins two classes is an edge between two of their terms, so one path joins any two
equal terms. An edge is a firing, or a congruence, which the paths between the children explain.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from termir.rewrite import Firing, ReversedFiring, Rule
from termir.term import Term


class _Edge(NamedTuple):
    source: Term
    target: Term
    rule: Rule | None
    is_forward: bool
    """Whether the rule rewrites the source to the target, and not the other way."""

    def reversed(self) -> _Edge:
        return _Edge(self.target, self.source, self.rule, not self.is_forward)


class _Place(NamedTuple):
    """Where a term is in its tree."""

    root: Term
    depth: int
    up: _Edge | None


class Derivation:
    def __init__(self) -> None:
        self._edges: dict[Term, list[_Edge]] = defaultdict(list)

    def link(self, before: Term, after: Term, rule: Rule | None) -> None:
        edge = _Edge(before, after, rule, True)
        self._edges[before].append(edge)
        self._edges[after].append(edge.reversed())
        vars(self).pop("_places", None)

    @cached_property
    def _places(self) -> dict[Term, _Place]:
        places: dict[Term, _Place] = {}
        for root in self._edges:
            queue = [] if root in places else [root]
            places.setdefault(root, _Place(root, 0, None))
            for term in queue:
                for edge in self._edges[term]:
                    if edge.target not in places:
                        places[edge.target] = _Place(root, places[term].depth + 1, edge.reversed())
                        queue.append(edge.target)
        return places

    def _path(self, source: Term, target: Term) -> list[_Edge]:
        ends, paths = [source, target], (list[_Edge](), list[_Edge]())
        while ends[0] is not ends[1]:
            deeper = int(self._places[ends[1]].depth > self._places[ends[0]].depth)
            edge = self._places[ends[deeper]].up
            assert edge is not None, "the terms are not equal"
            paths[deeper].append(edge)
            ends[deeper] = edge.target
        path: list[_Edge] = []
        for edge in (*paths[0], *(edge.reversed() for edge in reversed(paths[1]))):
            if path and edge.rule is None is path[-1].rule:  # one congruence makes no detour
                edge = edge._replace(source=path.pop().source)
            path.append(edge)
        return path

    def _are_joined(self, a: Term, b: Term) -> bool:
        places = self._places
        return a is b or (a in places and b in places and places[a].root is places[b].root)

    def steps(self, *pairs: tuple[Term, Term]) -> Iterator[Firing]:
        """Firings that take the first term of each pair to the second. A shared step comes once."""
        seen: set[_Edge] = set()
        stack = [edge for pair in reversed(pairs) for edge in reversed(self._path(*pair))]
        while stack:
            edge = stack.pop()
            if edge in seen:
                continue
            seen.add(edge)
            if edge.rule is None:
                old, new = edge.source.children(), edge.target.children()
                if not all(map(self._are_joined, old, new)):
                    new = new[::-1]  # the node is commutative
                stack += reversed([step for pair in zip(old, new) for step in self._path(*pair)])
            elif edge.is_forward:
                yield Firing(edge.rule, edge.source, edge.target)
            else:
                yield ReversedFiring(edge.rule, edge.target, edge.source)
