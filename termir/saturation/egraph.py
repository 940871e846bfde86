"""An e-graph whose nodes are ordinary terms.

A class is named by its *representative*, its smallest member. A node is a member whose children are
all representatives. So hash-consing is the e-graph's table of nodes, a class has its members' type,
and a guard or a computed right side is given real terms, as it is in any other strategy.

Unions leave parents stale until `rebuild`, which restores congruence for all of them at once.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from itertools import count

from termir.rewrite import Rule
from termir.term import Term, UnionFind

from .derivation import Derivation


def is_variable(term: Term) -> bool:
    return not term.interned


class EGraph:
    """Terms in classes of equal ones. The parts of a term that `is_leaf` are not in the graph.

    With a `derivation`, the reason for each union is kept there.
    """

    def __init__(
        self, is_leaf: Callable[[Term], bool] = is_variable, derivation: Derivation | None = None
    ) -> None:
        self.is_leaf = is_leaf
        self.derivation = derivation
        self.classes: dict[Term, dict[Term, int]] = {}
        """The nodes of each class, by its representative, each with the time at which it joined."""
        self.time = 0
        """A search advances it, to tell what it has seen from what is new."""
        self.nodes: dict[Term, tuple[Term, ...]] = {}
        """The classes that each node is made from."""
        self.parents: dict[Term, list[Term]] = {}
        """The nodes that are made from each class, and some that are no longer nodes."""
        self.grown: set[Term] = set()
        """The classes that have gained nodes, for a search to take from here."""
        self.fresh: list[Term] = []
        """Likewise, the new nodes."""
        self._sets: UnionFind[Term] = UnionFind()
        self.find = self._sets.find
        """The representative of a term that was added."""
        self._rank: dict[Term, tuple[int, int]] = {}
        """The size of each term that was added and its serial number. The least represents."""
        self._serial = count()
        self._stale: list[Term] = []
        self._commuted: dict[Hashable, Term] = {}

    def __len__(self) -> int:
        return len(self.nodes)

    def __contains__(self, term: Term) -> bool:
        return term in self._rank

    def equal(self, a: Term, b: Term) -> bool:
        """Whether two terms that were added are known to be equal."""
        return self.find(a) is self.find(b)

    def in_order(self, classes: Iterable[Term]) -> list[Term]:
        """These classes in an order that is the same on every run."""
        return sorted(classes, key=self._rank.__getitem__)

    def add(self, term: Term) -> Term:
        """Put a term in the graph, and give its representative."""
        known, is_leaf, find = self._rank, self.is_leaf, self.find
        stack = [term]
        while stack:
            part = stack.pop()
            if part not in known:
                old = () if is_leaf(part) else part.children()
                if missing := [child for child in old if child not in known]:
                    stack += (part, *reversed(missing))
                elif (children := tuple(map(find, old))) == old:
                    self._new_class(part, children)
                else:
                    self._add_congruent(part, children)
        return find(term)

    def _new_class(self, node: Term, children: tuple[Term, ...]) -> None:
        self.classes[node], self.parents[node] = {node: self.time}, []
        self._register(node, children)

    def _add_congruent(self, term: Term, children: tuple[Term, ...]) -> None:
        """A term with a child that is no representative joins the class of the node for it."""
        node = term.rebuild(children)
        if node not in self._rank:
            self._new_class(node, children)
        self._rank[term] = self._rank[node]
        self._sets.union(node, term)
        if self.derivation is not None:
            self.derivation.link(term, node, None)

    def _register(self, node: Term, children: tuple[Term, ...]) -> None:
        """Enter a node, which is already in a class."""
        size = 1
        for child in children:
            self.parents[child].append(node)
            size += self._rank[child][0]
        self._rank[node] = min(size, 1 << 60), next(self._serial)
        self.nodes[node] = children
        self.fresh.append(node)
        if children and node.commutative:
            twin = self._commuted.setdefault((node.label(), frozenset(children)), node)
            if twin is not node:
                self.union(node, twin)

    def union(self, a: Term, b: Term, rule: Rule | None = None) -> bool:
        """Make two terms that were added equal, and say whether that is news.

        `rule` rewrites the first to the second; without one, they are equal by their children.
        """
        kept, merged = self.find(a), self.find(b)
        if kept is merged:
            return False
        if self.derivation is not None:
            self.derivation.link(a, b, rule)
        if self._rank[merged] < self._rank[kept]:
            kept, merged = merged, kept
        self._sets.union(kept, merged)
        self.classes[kept].update(dict.fromkeys(self.classes.pop(merged), self.time))
        self._stale += self.parents.pop(merged)
        self.grown.add(kept)
        return True

    def rebuild(self) -> None:
        """Restore congruence: nodes whose children have become equal are one."""
        nodes, find = self.nodes, self.find
        while self._stale:
            stale, self._stale = self._stale, []
            for old in stale:
                if old not in nodes:
                    continue
                children = tuple(map(find, nodes.pop(old)))
                members = self.classes[find(old)]
                del members[old]
                new = old.rebuild(children)
                if new in self._rank:
                    self.union(old, new)
                    continue
                members[new] = self.time
                self._sets.union(old, new)
                if self.derivation is not None:
                    self.derivation.link(old, new, None)
                self._register(new, children)
