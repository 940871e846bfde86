"""Chooses a cheap member of each class, counting what is shared once.

The best choice is NP-hard, and integer programming gains about 1% for hundreds of times the time.
So two easy choices are improved by local search, and the better is taken: the cheapest as a tree,
and the input's own. A step of the search changes one class's node, and counts exactly what that
adds to and frees from the whole graph, as area recovery does in technology mapping.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from heapq import heapify, heappop, heappush
from itertools import count
from numbers import Real

from termir.term import Term, TermirError, brief, postorder

from .egraph import EGraph

Cost = Callable[[Term], float]
"""What a node costs by itself, without its children."""

_UNIT = 1 << 40
"""Costs become whole numbers of these, plus 1, so that sums are exact and fewer nodes win a tie."""
_MOST = 1 << 400
_PASSES = 4


def total_cost(
    roots: Iterable[Term], cost: Cost, is_leaf: Callable[[Term], bool]
) -> tuple[float, int]:
    """The cost of the distinct subterms, and how many they are."""
    terms = postorder(*roots, enter=lambda term: not is_leaf(term))
    return sum(map(cost, terms)), len(terms)


def extract(graph: EGraph, roots: Sequence[Term], cost: Cost) -> list[Term]:
    """A cheap term for each root. Together they cost no more than the roots, which were added."""
    weights = {node: _weight(node, cost) for node in graph.nodes}
    cheapest = _cheapest_trees(graph, weights)
    written: dict[Term, Term] = {}
    for term in postorder(*roots, enter=lambda term: not graph.is_leaf(term)):
        if (own := graph.find(term)) not in written:
            children = () if graph.is_leaf(term) else tuple(map(graph.find, term.children()))
            written[own] = term.rebuild(children) if children else term
    candidates = [list(roots)]
    for start in (cheapest | written, cheapest):
        selection = _Selection(graph, weights, dict(start), list(map(graph.find, roots)))
        candidates.append(selection.improved())
        if written.items() <= cheapest.items():
            break
    return min(candidates, key=lambda terms: total_cost(terms, cost, graph.is_leaf))


def _weight(node: Term, cost: Cost) -> int:
    """A variable may be a binder, and so must stand for its class."""
    amount = cost(node)
    if not isinstance(amount, Real) or not amount >= 0:
        raise TermirError(f"a cost is a number from 0 up, found {brief(amount)} for {brief(node)}")
    return int(min(amount * _UNIT, _MOST)) + 1 if node.interned else 0


def _cheapest_trees(graph: EGraph, weights: dict[Term, int]) -> dict[Term, Term]:
    """Knuth's generalisation of Dijkstra's algorithm. Each class comes after those below it."""
    totals: dict[Term, int] = {}
    chosen: dict[Term, Term] = {}
    serial = count()
    missing = {node: len(children) for node, children in graph.nodes.items()}
    ready = [(weights[node], next(serial), node) for node, left in missing.items() if not left]
    heapify(ready)
    while ready:
        total, _, node = heappop(ready)
        if (own := graph.find(node)) not in chosen:
            totals[own], chosen[own] = total, node
            for parent in graph.parents[own]:
                if parent in missing:
                    missing[parent] -= 1
                    if not missing[parent]:
                        below = sum([totals[child] for child in graph.nodes[parent]])
                        heappush(ready, (min(weights[parent] + below, _MOST), next(serial), parent))
    return chosen


class _Selection:
    """A node for each class, with no cycle, and how often the roots' terms use each class."""

    def __init__(
        self, graph: EGraph, weights: dict[Term, int], chosen: dict[Term, Term], roots: list[Term]
    ) -> None:
        self.graph, self.weights, self.chosen, self.roots = graph, weights, chosen, roots
        self.uses: Counter[Term] = Counter()
        self.pending: set[Term] = set()
        """The classes whose choice this pass may yet change."""
        self.final: set[Term] = set()
        """Classes with nothing pending at or below them, where no search for a cycle need look."""
        self._shift(roots, +1)

    def _shift(self, classes: Iterable[Term], change: int) -> int:
        """Add or drop a use of each class, and give the weight that this brings in or frees."""
        uses, stack, weight = self.uses, list(classes), 0
        threshold = max(change, 0)
        while stack:
            own = stack.pop()
            uses[own] += change
            if uses[own] == threshold:
                weight += self.weights[self.chosen[own]]
                stack += self.graph.nodes[self.chosen[own]]
        return weight

    def _reaches(self, start: Iterable[Term], goal: Term) -> bool:
        stack, seen = list(start), set()
        while stack:
            if (own := stack.pop()) is goal:
                return True
            if own not in seen and own not in self.final:
                seen.add(own)
                stack += self.graph.nodes[self.chosen[own]]
        if seen.isdisjoint(self.pending):
            self.final |= seen
        return False

    def _try(self, own: Term, node: Term) -> bool:
        """Choose another node for a class that is in use, if the whole gets cheaper."""
        nodes, old = self.graph.nodes, self.chosen[own]
        added = self.weights[node] + self._shift(nodes[node], +1)
        freed = self.weights[old] + self._shift(nodes[old], -1)
        if added < freed and not self._reaches(nodes[node], own):
            self.chosen[own] = node
            return True
        self._shift(nodes[old], +1)
        self._shift(nodes[node], -1)
        return False

    def _in_order(self) -> list[Term]:
        """The classes in use, each after those below it."""
        order: dict[Term, None] = {}
        stack = list(self.roots)
        while stack:
            waiting = [c for c in self.graph.nodes[self.chosen[stack[-1]]] if c not in order]
            if waiting and stack[-1] not in order:
                stack += waiting
            else:
                order[stack.pop()] = None
        return list(order)

    def improved(self) -> list[Term]:
        """The roots' terms, once no change of one class helps."""
        for _ in range(_PASSES):
            is_better, order = False, self._in_order()
            self.pending, self.final = set(order), set()
            for own in order:
                for node in self.graph.classes[own] if self.uses[own] else ():
                    if node is not self.chosen[own] and own not in self.graph.nodes[node]:
                        is_better |= self._try(own, node)
                self.pending.remove(own)
            if not is_better:
                break
        terms: dict[Term, Term] = {}
        for own in self._in_order():
            node = self.chosen[own]
            children = tuple([terms[child] for child in self.graph.nodes[node]])
            terms[own] = node.rebuild(children) if children else node
        return [terms[root] for root in self.roots]
