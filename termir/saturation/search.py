"""Grows an e-graph with rules, round by round, until nothing is new or a limit is reached.

In each round every rule is matched against the nodes that were there when the round began, so no
rule runs ahead of another. Matching is semi-naive: a rule is tried only where something within its
depth is new, and only in ways that use something new.

Scheduling is by backoff, as in egg: a rule with too many matches in a round is cut short, sits out
some rounds, and may then have twice as many. So rules such as associativity cannot starve the
others, and no match is lost.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from time import monotonic
from typing import ClassVar, NamedTuple

from termir.rewrite import Context, Rule
from termir.rewrite.index import Index
from termir.rewrite.rule import Trail
from termir.rewrite.walker import blame
from termir.term import Symbol, Task, Term, TermirError, brief, trampoline

from .egraph import EGraph

MATCHES = 1000
"""How many new equalities a rule may find in a round at first, beyond one for each input node."""
BAN = 5
"""For how many rounds it then sits out at first."""


class Limits(NamedTuple):
    """`nodes` counts those that rules add to one e-graph."""

    nodes: int = 50_000
    rounds: int = 60
    seconds: float = 20.0


class Stop(Enum):
    """Why a search ended."""

    SATURATED = "saturated"
    NODES = "stopped at the limit on nodes"
    ROUNDS = "stopped at the limit on rounds"
    SECONDS = "stopped at the limit on time"


@dataclass
class _Schedule:
    due: dict[Term, int] = field(default_factory=dict)
    """The nodes at which the rule may match in a new way, each with the time since when it may."""
    bans: int = 0
    resumes: int = 0


class _Context(Context):
    def __init__(self, root: Term, graph: EGraph) -> None:
        super().__init__(root)
        self._graph = graph

    def uses(self, term: Term) -> int:
        """Extraction weighs sharing, so no rule need refuse to compute something anew."""
        return 1

    def _same_terms(self, a: Term, b: Term) -> bool:
        return self._graph.equal(a, b)


class Search:
    """One e-graph, and the rules that grow it. A language with types refines the hooks."""

    sort: ClassVar[type[Term]] = Term
    """The terms that a bare wildcard on the left matches."""

    def __init__(self, rules: Iterable[Rule], graph: EGraph) -> None:
        self.graph = graph
        self.rounds = 0
        self.ctx = self.context(next(iter(graph.nodes), Symbol("nothing")))
        self._schedules = {rule: _Schedule() for rule in rules}
        self._index = Index(self._schedules, lambda rule: rule.matcher)
        self._by_depth: dict[tuple[Hashable, int], list[_Schedule]] = {}
        self._depth = max([1, *(rule.lhs.depth() for rule in self._schedules)])

    def context(self, root: Term) -> Context:
        """The `ctx` of the rules."""
        return _Context(root, self.graph)

    def is_root(self, node: Term) -> bool:
        """Whether rules may rewrite this node."""
        return True

    def accept(self, before: Term, after: object) -> Term | None:
        """The term that a rule's answer stands for; None to decline it."""
        if not isinstance(after, Term):
            raise TermirError(f"expected a term or None, found {brief(after)}")
        return after

    def run(self, limits: Limits) -> Stop:
        graph, deadline = self.graph, monotonic() + limits.seconds
        graph.rebuild()
        size, last_round = len(graph), self.rounds + limits.rounds
        while True:
            self._schedule_changes()
            waiting = {rule: schedule for rule, schedule in self._schedules.items() if schedule.due}
            if not waiting:
                return Stop.SATURATED
            if self.rounds == last_round:
                return Stop.ROUNDS
            # No round need pass with every rule banned.
            idle = max(min(schedule.resumes for schedule in waiting.values()) - self.rounds, 0)
            self.rounds += 1
            for rule, schedule in waiting.items():
                schedule.resumes -= idle
                if schedule.resumes < self.rounds:
                    self._apply(
                        rule,
                        schedule,
                        (MATCHES + size) << schedule.bans,
                        size + limits.nodes,
                        deadline,
                    )
                if len(graph) >= size + limits.nodes:
                    return Stop.NODES
                if monotonic() > deadline:
                    return Stop.SECONDS

    def _schedule_changes(self) -> None:
        """A new node may be a root. A class that grew may complete a match further up."""
        graph = self.graph
        nodes, grown = graph.fresh, {graph.find(term) for term in graph.grown}
        grown.update(map(graph.find, nodes))
        graph.fresh, graph.grown = [], set()
        since, graph.time = graph.time, graph.time + 1
        reached, seen = graph.in_order(grown), grown
        for height in range(self._depth):
            for node in nodes:
                if node in graph.nodes:
                    for schedule in self._deeper_than(node, height):
                        schedule.due.setdefault(node, since if height else 0)
            nodes = [
                node for term in reached for node in graph.parents[term] if node in graph.nodes
            ]
            reached = [term for term in dict.fromkeys(map(graph.find, nodes)) if term not in seen]
            seen.update(reached)

    def _deeper_than(self, node: Term, height: int) -> list[_Schedule]:
        """The schedules of the rules for this node that look this far below it."""
        key = node.head, height
        if key not in self._by_depth:
            group = self._index.group(node, self.sort) if self.is_root(node) else None
            rules = () if group is None else group.rules
            self._by_depth[key] = [
                self._schedules[r] for r in rules if height < max(r.lhs.depth(), 1)
            ]
        return self._by_depth[key]

    def _apply(
        self, rule: Rule, schedule: _Schedule, limit: int, max_nodes: int, deadline: float
    ) -> None:
        """Add what the rule gives where it is due, until it has given `limit` equalities."""
        graph = self.graph
        for node, since in list(schedule.due.items()):
            try:
                found = (
                    self._equalities(rule, node, since, limit, deadline)
                    if node in graph.nodes
                    else []
                )
            except (Exception, SystemExit) as error:
                raise blame(rule, node, error) from error
            for before, after in found:
                if len(graph.nodes) < max_nodes:
                    graph.add(before)
                    graph.add(after)
                    graph.union(before, after, rule)
            graph.rebuild()
            limit -= len(found)
            if limit <= 0:
                schedule.resumes = self.rounds + (BAN << schedule.bans)
                schedule.bans += 1
            if limit <= 0 or len(graph.nodes) >= max_nodes or monotonic() > deadline:
                return
            del schedule.due[node]

    def _equalities(
        self, rule: Rule, node: Term, since: int, limit: int, deadline: float
    ) -> list[tuple[Term, Term]]:
        """What the rule rewrites at this node, and to what, that the graph does not yet equate."""
        graph, find, found = self.graph, self.graph.find, []
        # Renaming binders apart, and a derivation, need the very term that was matched.
        is_concrete = graph.derivation is not None or rule.hygiene.is_needed
        search = rule.traced_class_matcher if is_concrete else rule.class_matcher
        own, before = find(node), node
        for answer, trail in search(node, self.ctx, graph.classes.get, find, since, graph.time):
            if answer is own:
                continue
            if is_concrete:
                before = trampoline(self._instance(node, _by_class(trail)))
                answer = rule.matcher(before, self.ctx) if rule.hygiene.is_needed else answer
            after = None if answer is None else self.accept(before, answer)
            if after is not None and find(after) is not own:
                found.append((before, after))
                if len(found) >= limit or monotonic() > deadline:
                    break
        return found

    def _instance(self, node: Term, chosen: dict[Term, list[Term]]) -> Task[Term]:
        """The node, with the members that a match chose in place of the classes below it."""
        children = []
        for child in self.graph.nodes.get(node, ()):
            members = chosen.get(child)
            children.append((yield self._instance(members.pop(), chosen)) if members else child)
        return node.rebuild(tuple(children)) if children else node


def _by_class(trail: Trail) -> dict[Term, list[Term]]:
    chosen = defaultdict(list)
    for representative, member in reversed(trail):
        chosen[representative].append(member)
    return chosen
