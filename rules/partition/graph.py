"""A-normal code as def-use graphs: one for each run of bindings that may be reordered."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import TypeAlias

from termir.analysis import DefUse
from termir.ir import (
    Apply,
    Binding,
    Block,
    Call,
    Constant,
    DataflowBlock,
    DataflowVar,
    Expr,
    GlobalVar,
    Instantiate,
    SeqExpr,
    ShapeExpr,
    SizeVar,
    Tuple,
    TupleGetItem,
    Var,
    VarBinding,
)
from termir.passes import is_flat
from termir.term import Term, UnionFind, free_vars, postorder

COMPUTED: TypeAlias = Call | Apply | Tuple | TupleGetItem
_STEPS = frozenset({Var, DataflowVar, Call, Apply, Tuple, TupleGetItem})
_PLAIN = frozenset({Var, DataflowVar, Constant, ShapeExpr, GlobalVar})
_WRAPPERS = frozenset({Tuple, Instantiate})

SEARCH_LIMIT = 500
"""A search for a cycle that follows more edges than this counts as having found one."""


def parts(value: Expr) -> Sequence[Term]:
    """The atoms of a flat value and the tuples around them, innermost first, and then itself."""
    if isinstance(value, Var):
        return (value,)
    children = value.children()
    if _WRAPPERS.isdisjoint(map(type, children)):
        return (*children, value)
    return postorder(value, enter=lambda part: part is value or type(part) in _WRAPPERS)


@lru_cache(maxsize=4096)
def _names_only_sizes(term: Term) -> bool:
    return all(type(var) is SizeVar for var in free_vars(term))


def _can_move(binding: Binding) -> bool:
    """Whether it is one step that can go to a function, whose parameters can give only sizes."""
    value = binding.value
    if type(binding) is not VarBinding or type(value) not in _STEPS:
        return False
    if value.interned and not binding.var.ty.is_open:  # most have static types, and plain atoms
        for part in value.children():
            if type(part) not in _PLAIN or not isinstance(part, Expr) or part.ty.is_open:
                break
        else:
            return True
    if not is_flat(value):
        return False
    written = (p.ty if isinstance(p, Var | COMPUTED) else p for p in (*parts(value), binding.var))
    return all(_names_only_sizes(term) for term in written if type(term) is not Constant)


def _is_barrier(binding: Binding) -> bool:
    """An effect; or a call in place, which would need a copy if its operand became a parameter."""
    value = binding.value
    return bool(value.effect) or (type(value) is Call and "inplace_indices" in value.attrs)


class Graph(DefUse):
    """Consecutive bindings of one block, with no effect among them."""

    def __init__(self, kind: type[Block], bindings: Sequence[Binding], live: set[Term]) -> None:
        """`live` has the variables that are used after these bindings."""
        super().__init__(bindings)
        self.kind = kind
        self.values = [binding.value for binding in bindings]
        self.escapes = [
            b.var in live or (kind is DataflowBlock and type(b.var) is Var) for b in bindings
        ]
        """For each node, whether it is wanted outside the graph."""
        self.fixed = {node for node, binding in enumerate(bindings) if not _can_move(binding)}
        """The nodes that stay outside every group, such as casts, branches and lambdas."""
        needs = self.needs
        self._places = cache(lambda user: {need: i for i, need in enumerate(needs[user])})

    def outputs(self, members: Sequence[int]) -> list[int]:
        """The members that others use: the block's own outputs, then in order of first use."""
        inside, first_use = set(members), {}
        for node in members:
            user = next((user for user in self.users[node] if user not in inside), None)
            if self.kind is DataflowBlock and type(self.bindings[node].var) is Var:
                first_use[node] = (-1, node)
            elif user is not None:
                first_use[node] = (user, self._places(user)[node])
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
    live: set[Term] = set(free_vars(code.body))
    found = []
    for block in reversed(code.blocks):
        for is_barrier, run in groupby(reversed(block.bindings), _is_barrier):
            for bindings in zip(run) if is_barrier else [tuple(run)[::-1]]:
                found.append(graph := Graph(type(block), bindings, live))
                graph.fixed.update([0] if is_barrier else [])
                live.update(*graph.uses)
    return found[::-1]


class Quotient:
    """A graph in which sets of nodes are contracted, one after another, and never to a cycle."""

    def __init__(self, graph: Graph) -> None:
        self.sets = UnionFind[int]()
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
                self.sets.union(leader, follower)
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
