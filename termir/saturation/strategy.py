"""`saturate`: grow an e-graph with rules, and take the cheapest program out of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from time import monotonic
from typing import Literal, TypeVar, cast

from termir.ir import Expr, Module
from termir.passes import map_functions, require_option
from termir.rewrite import Observer, Rule, RuleError, Strategy
from termir.term import Term, TermirError, brief, collector_paused, free_vars

from . import tensors
from .derivation import Derivation
from .egraph import EGraph, is_variable
from .extraction import Cost, extract, total_cost
from .search import Limits, Search, Stop

T = TypeVar("T", bound=Term)


@dataclass
class Report:
    """What a saturation did, summed over the e-graphs of a program."""

    stop: Stop = Stop.SATURATED
    """The first limit that was reached, if any."""
    rounds: int = 0
    """The most that one e-graph took."""
    nodes: int = 0
    classes: int = 0
    cost_before: float = 0
    cost_after: float = 0
    seconds: float = 0.0
    graph: EGraph = field(default_factory=EGraph, repr=False)
    """The largest e-graph, which `termir.tools.to_dot` can draw."""

    def __str__(self) -> str:
        return (
            f"{self.stop.value} after {self.rounds} rounds and {self.seconds:.2f} s, "
            f"with {self.nodes:,} nodes in {self.classes:,} classes; "
            f"the cost went from {self.cost_before:,} to {self.cost_after:,}"
        )


class Saturation(Strategy):
    """Make one with `saturate`. `report` describes the latest run."""

    def __init__(self, rules: Iterable[Rule], cost: str | Cost, limits: Limits) -> None:
        super().__init__(self._run)
        self._rules = tuple(dict.fromkeys(rules))
        self.name = "saturate"
        self.cost, self.limits = cost, limits
        self.report = Report()

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self._rules

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"report": Report()}

    def _run(self, subject: object, observer: Observer | None) -> Module | Term:
        start = monotonic()
        optimise = partial(self._optimise, observer, start + self.limits.seconds)
        vars(self.report).update(vars(Report()))  # a copy of this strategy shares the report
        with collector_paused():
            result: Module | Term
            if isinstance(subject, Module):
                translate = tensors.region_translation(optimise)
                result = map_functions(subject, lambda _, f: self._better(f, translate(f)))
            elif isinstance(subject, Expr):
                result = self._better(subject, tensors.region_translation(optimise)(subject))
            elif isinstance(subject, Term):
                result = self._better(subject, optimise([subject])[0])
            else:
                raise TermirError(f"rules apply to a module or a term, found {brief(subject)}")
        self.report.seconds = monotonic() - start
        return result

    def _cost_for(self, term: Term) -> Cost:
        if not isinstance(self.cost, str):
            return self.cost
        if isinstance(term, Expr):
            return tensors.size if self.cost == "size" else tensors.flops
        if self.cost != "size":
            raise TermirError('the cost "flops" is for tensor programs: give a function of a node')
        return lambda node: 1

    def _optimise(self, observer: Observer | None, deadline: float, roots: Sequence[T]) -> list[T]:
        """Saturate one e-graph."""
        if not roots:
            return []
        is_tensor, cost = isinstance(roots[0], Expr), self._cost_for(roots[0])
        derivation = None if observer is None else Derivation()
        graph = EGraph(tensors.is_leaf if is_tensor else is_variable, derivation)
        for root in roots:
            graph.add(root)
        search = (tensors.TensorSearch if is_tensor else Search)(self.rules, graph)
        stop = search.run(self.limits._replace(seconds=deadline - monotonic()))
        best = extract(graph, roots, cost)
        if observer is not None and derivation is not None:
            for term in best:
                graph.add(term)
            for firing in derivation.steps(*zip(roots, best)):
                observer.matcher(firing.rule)(firing.before, search.ctx)
                observer.fired(firing)

        report = self.report
        report.stop = stop if report.stop is Stop.SATURATED else report.stop
        report.rounds = max(report.rounds, search.rounds)
        report.nodes += len(graph)
        report.classes += len(graph.classes)
        report.graph = max(report.graph, graph, key=len)
        return cast(list[T], best)

    def _better(self, before: T, after: T) -> T:
        """The output, unless it costs more as a whole or has taken a variable out of its scope."""
        cost = self._cost_for(before)
        is_tensor = isinstance(before, Expr)
        old, new = (
            tensors.program_cost(t, cost) if is_tensor else total_cost([t], cost, is_variable)[0]
            for t in (before, after)
        )
        is_better = new <= old and {*free_vars(after)} <= {*free_vars(before)}
        self.report.cost_before += old
        self.report.cost_after += new if is_better else old
        return after if is_better else before


def saturate(
    *rules: Rule | Strategy,
    cost: Literal["size", "flops"] | Cost = "size",
    max_nodes: int = Limits().nodes,
    max_rounds: int = Limits().rounds,
    max_seconds: float = Limits().seconds,
) -> Saturation:
    """A strategy that applies rules everywhere at once, and keeps the cheapest result.

    The order of the rules does not matter, and they may go both ways. `cost` is "size", "flops", or
    a function from a node to what it costs without its children. At a limit, the result is the best
    so far; it never costs more than the input. The strategy's `report` tells which.
    """
    gathered: list[Rule] = []
    for part in rules:
        if not (isinstance(part, Rule) or (isinstance(part, Strategy) and part.rules)):
            raise RuleError(f"saturate takes rules and rule sets, found {brief(part)}")
        gathered += [part] if isinstance(part, Rule) else part.rules
    if cost not in ("size", "flops") and not callable(cost):
        raise TermirError(f'cost is "size", "flops" or a function of a node, found {brief(cost)}')
    limits = Limits(max_nodes, max_rounds, max_seconds)
    for name, limit in limits._asdict().items():
        require_option(f"max_{name}", limit, Real, "a number")
        if not limit > 0:
            raise TermirError(f"max_{name} is above 0, found {limit}")
    # A step of a pass is right only in its place there.
    return Saturation([rule for rule in gathered if rule.alone], cost, limits)
