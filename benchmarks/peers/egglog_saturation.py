"""Sums under commutativity and associativity in egglog, through its Python interface."""

from __future__ import annotations

from functools import reduce

from egglog import Bool, EGraph, Expr, PyObject, eq, i64Like, rewrite, ruleset, vars_


class Math(Expr):
    def __init__(self, number: i64Like) -> None: ...
    def __add__(self, other: Math) -> Math: ...


def saturated(count, guard):
    """The number of e-nodes. `guard` is a Python function that is called on each match, or None."""
    a, b, c = vars_("a b c", Math)
    conditions = [] if guard is None else [eq(PyObject(guard)(0).to_bool()).to(Bool(True))]
    rules = ruleset(
        rewrite(a + b).to(b + a, *conditions),
        rewrite((a + b) + c).to(a + (b + c), *conditions),
    )
    graph = EGraph()
    term = graph.let("term", reduce(Math.__add__, map(Math, range(count))))
    graph.run(rules.saturate())
    graph.extract(term)
    return count + graph.function_size(Math.__add__)
