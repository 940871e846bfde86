"""Build an arithmetic term and run 20 rules on it to a fixpoint, beside six other rewriters."""

from importlib import import_module

import termir
from termir import RuleSet, rule, wildcards
from termir.ir import Call, Constant, get_op

from .algebra import OPERATORS, RULES, fold, read_back, workload
from .measure import Job, agree, installed, race
from .report import skipped, table, versus

_NAMES = {
    get_op(op): name for name, op in zip(OPERATORS, ("add", "subtract", "multiply", "negative"))
}
_WILDCARDS = dict(zip("xyz", wildcards("x y z")))


def _pattern(tree):
    return fold(tree, lambda x: _WILDCARDS.get(x, x), lambda name, *xs: OPERATORS[name](*xs))


ALGEBRA = RuleSet(*(rule(f"rule_{n}", *map(_pattern, sides)) for n, sides in enumerate(RULES)))


def built(work):
    return work.build(
        lambda n: termir.var(f"v{n}", (), "int32"), lambda n: termir.const(n, "int32"), OPERATORS
    )


def rewritten(work):
    """The input is returned too, here and by the peers, so that freeing it is not timed."""
    term = built(work)
    return ALGEBRA(term), term


def parts(term):
    if type(term) is Call:
        return _NAMES[term.op], *term.args
    return term.data.item() if type(term) is Constant else term.name


def result(answer, work):
    return read_back(answer[0], parts, work.variables)


def job(work, rewritten=rewritten, result=result, reads=False):
    """`reads` counts the time to get a result that is not yet Python objects into Python."""
    if reads:
        return Job(lambda _: (result(kept := rewritten(work), work), kept), digest=lambda r: r[0])
    return Job(lambda _: rewritten(work), digest=lambda answer: result(answer, work))


PEERS = [
    # The title, the module, its function, and whether it copes with a DAG.
    ("tinygrad, built with operators", "tinygrad", "rewritten_from_operators", True),
    ("tinygrad, built with `UOp(...)`", "tinygrad", "rewritten", True),
    ("Maude, result read back", "maude", "rewritten", True),
    ("xDSL", "xdsl", "rewritten", False),
    ("MatchPy", "matchpy", "rewritten", False),
    ("egglog", "egglog", "rewritten", False),
    ("onnxscript", "onnxscript", "rewritten", False),
]


def _row(title, shape, work, jobs, quick):
    nodes = len(work.steps)
    timed = race(*jobs, repeats=1 if quick else 9)
    for each in timed:
        agree(each.digest.value() == work.value(), title)
    left = " / ".join(f"{len(each.digest.steps):,}" for each in timed)
    theirs = timed[1].seconds if timed[1:] else None
    return title, shape, nodes, left, *versus(timed[0].seconds, theirs, nodes)


def _rows(quick):
    present = [peer for peer in PEERS if installed(peer[1])]
    if not present:
        work = workload(200 if quick else 10_000)
        yield _row("none", "DAG", work, [job(work)], quick)
    for title, name, function, takes_dag in present:
        peer = import_module(f"benchmarks.peers.with_{name}")
        inputs = [("DAG", 1_000), ("DAG", 10_000)] * takes_dag + [("tree", 1_000)]
        for shape, nodes in inputs[:1] if quick else inputs:
            work = workload(200 if quick else nodes, shared=shape == "DAG")
            theirs = job(work, getattr(peer, function), peer.result, reads=name == "maude")
            jobs = [job(work), theirs]
            yield _row(title, shape, work, jobs, quick)


def report(quick):
    yield from table("Peer|Term|Nodes|Left|termir, µs a node|Peer|Ratio", _rows(quick))
    if missing := {name: None for _, name, *_ in PEERS if not installed(name)}:
        yield from skipped("some rows", ", ".join(missing))
