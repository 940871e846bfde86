"""A-normal code as dataflow graphs: one for each run of bindings that may be reordered."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from termir.ir import (
    Apply,
    Binding,
    Block,
    Call,
    DataflowBlock,
    DataflowVar,
    Function,
    If,
    Instantiate,
    Match,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    SizeVar,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
)
from termir.term import Term, free_vars, postorder

VARIABLES = frozenset({Var, DataflowVar})
CALLS = frozenset({Call, Apply})
COMPUTED = CALLS | {Tuple, TupleGetItem}
_STEPS = VARIABLES | COMPUTED
_WRAPPERS = frozenset({Tuple, Instantiate})
_NOT_ATOMS = CALLS | {TupleGetItem, If, Match, SeqExpr, Function}

SEARCH_LIMIT = 500
"""A search for a cycle that follows more edges than this counts as having found one."""


def parts(value: Term) -> Sequence[Any]:
    """The atoms of a flat value and the tuples around them, innermost first, and then itself."""
    if type(value) in VARIABLES:
        return (value,)
    children = value.children()
    if _WRAPPERS.isdisjoint(map(type, children)):
        return (*children, value)
    return postorder(value, enter=lambda part: part is value or type(part) in _WRAPPERS)


_named_by = lru_cache(maxsize=4096)(free_vars)


def _in_types(terms: Sequence[Any]) -> list[Any]:
    """The variables and sizes that these terms mention other than as operands."""
    found: list[Any] = []
    for term in terms:
        written = term if type(term) is PrimValue else getattr(term, "ty", term)
        if getattr(written, "is_open", True):
            found += _named_by(written)
    return found


def _is_barrier(binding: Binding) -> bool:
    """An effect; or a call that counts as pure, but writes over an operand on a real device."""
    value = binding.value
    return bool(value.effect) or (type(value) is Call and "inplace_indices" in value.attrs)


class Graph:
    """Consecutive bindings of one block, with no effect among them. A node is a position."""

    def __init__(self, kind: type[Block], bindings: Sequence[Binding], later: set[Any]) -> None:
        """`later` has the variables that are used after these bindings, and gains theirs."""
        self.kind = kind
        self.bindings = bindings
        self.nodes = {binding.var: node for node, binding in enumerate(bindings)}
        self.needs: list[list[int]] = []
        """For each node, the nodes that it uses, in order of use."""
        self.users: list[dict[int, int]] = [{} for _ in bindings]
        """For each node, the nodes that use it, in order, each with its place in their needs."""
        self.escapes = [
            b.var in later or (kind is DataflowBlock and type(b.var) is Var) for b in bindings
        ]
        """For each node, whether it is wanted outside the graph."""
        self.fixed: set[int] = set()
        """The nodes that cannot move to a function: casts, branches, lambdas, literals, and what
        has a type that names more than sizes."""
        owners: dict[Any, int] = {}
        for node, binding in enumerate(bindings):
            used = self._mentions(node, binding)
            later.update(used)
            self.needs.append(list({owners[var]: None for var in used if var in owners}))
            for place, need in enumerate(self.needs[node]):
                self.users[need][node] = place
            owners[binding.var] = node
            for size in binding.sizes:
                owners[size] = node

    def _mentions(self, node: int, binding: Binding) -> Sequence[Any]:
        is_step = type(binding) is VarBinding and type(binding.value) in _STEPS
        atoms = parts(binding.value) if is_step else ()
        if not atoms or not _NOT_ATOMS.isdisjoint(map(type, atoms[:-1])):
            self.fixed.add(node)
            return free_vars(binding)
        named = _in_types((*atoms, binding.var))
        if named and any(type(var) is not SizeVar for var in named):
            self.fixed.add(node)
        return [atom for atom in atoms if type(atom) in VARIABLES] + named

    def outputs(self, members: Sequence[int]) -> list[int]:
        """The members that others use: the block's own outputs, then in order of first use."""
        inside, first_use = set(members), {}
        for node in members:
            user = next((user for user in self.users[node] if user not in inside), None)
            if self.kind is DataflowBlock and type(self.bindings[node].var) is Var:
                first_use[node] = (-1, node)
            elif user is not None:
                first_use[node] = (user, self.users[node][user])
            elif self.escapes[node]:
                first_use[node] = (len(self.bindings), node)
        return sorted(first_use, key=first_use.__getitem__)

    def schedule(self, groups: Sequence[Sequence[int]]) -> list[int]:
        """The first node of each group, and all other nodes, each after those that it needs.

        The order is the program's, except that what a group needs is brought forward.
        """
        leader, needs = list(range(len(self.bindings))), list(self.needs)
        for members in groups:
            needs[members[0]] = [need for node in members for need in self.needs[node]]
            for node in members:
                leader[node] = members[0]
        order, seen = [], set()
        stack = [(-1, iter(range(len(leader))))]
        while stack:
            for need in stack[-1][1]:
                if (node := leader[need]) not in seen:
                    seen.add(node)
                    stack.append((node, iter(needs[node])))
                    break
            else:
                order.append(stack.pop()[0])
        return order[:-1]


def graphs(code: SeqExpr) -> list[Graph]:
    """All the bindings in order, cut where a block ends and around each effect."""
    later = set(free_vars(code.body))
    found = []
    for block in reversed(code.blocks):
        for is_barrier, run in groupby(reversed(block.bindings), _is_barrier):
            for bindings in zip(run) if is_barrier else [tuple(run)[::-1]]:
                found.append(graph := Graph(type(block), bindings, later))
                if is_barrier:
                    graph.fixed.add(0)
    return found[::-1]


def is_static_literal(value: Term) -> bool:
    """Whether it is a shape or a primitive value that names no size."""
    return type(value) in (ShapeExpr, PrimValue) and not _named_by(value)


class Sets:
    """Disjoint sets of nodes. Each goes by one of its nodes, its leader."""

    def __init__(self, count: int) -> None:
        self._parent = list(range(count))

    def leader(self, node: int) -> int:
        parent = self._parent
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    def join(self, follower: int, leader: int) -> None:
        self._parent[follower] = leader

    def members(self) -> dict[int, list[int]]:
        """The nodes of each set in order, by its leader."""
        found: dict[int, list[int]] = {}
        for node in range(len(self._parent)):
            found.setdefault(self.leader(node), []).append(node)
        return found


class Quotient(Sets):
    """A graph in which sets of nodes are contracted, one after another, and never to a cycle."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(len(graph.bindings))
        self._needs = [dict.fromkeys(needs) for needs in graph.needs]
        self._users = [dict.fromkeys(users) for users in graph.users]

    def is_convex(self, starts: Collection[int], ends: Collection[int], horizon: int) -> bool:
        """Whether no path from `starts` to `ends` passes through another set.

        No node past `horizon` is contracted yet, so a path that goes there does not come back.
        Either end may have a vast neighbourhood: both are searched in step, until one decides.
        """
        inside = {*starts, *ends}
        forward = _search(starts, ends, inside, self._users, horizon)
        backward = _search(ends, starts, inside, self._needs, horizon)
        for _ in range(SEARCH_LIMIT):
            if (found := next(forward)) is not None or (found := next(backward)) is not None:
                return not found
        return False

    def contract(self, leaders: Collection[int]) -> int:
        """Make these sets one. The one with most edges leads, so each edge moves seldom."""
        needs, users = self._needs, self._users
        leader = max(leaders, key=lambda node: len(needs[node]) + len(users[node]))
        for follower in leaders:
            if follower != leader:
                self.join(follower, leader)
                for edges, reverse in ((needs, users), (users, needs)):
                    for other in edges[follower]:
                        del reverse[other][follower]
                        if other != leader:
                            edges[leader][other] = reverse[other][leader] = None
        return leader


def _search(
    starts: Collection[int],
    goals: Collection[int],
    inside: set[int],
    edges: list[dict[int, None]],
    horizon: int,
) -> Iterator[bool | None]:
    """None for each edge followed, and then whether a goal was reached from outside."""
    queue, seen = list(starts), set(inside)
    for node in queue:
        for other in edges[node]:
            if other not in seen and other <= horizon:
                seen.add(other)
                queue.append(other)
            yield True if other in goals and node not in inside else None
    yield False
