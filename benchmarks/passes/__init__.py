"""Every registered pass on a program that gives it work, beside TVM's pass of the same name."""

import gc
import pickle
from functools import cache
from statistics import geometric_mean

import numpy as np

import termir

from .. import programs
from ..measure import Disagreement, Job, agree, apart, installed, race
from ..report import figure, skipped, table
from ..tasks import size
from .models import drawn
from .workloads import WORKLOADS

SIZES, QUICK_SIZES = (100, 2_000, 10_000), (20, 40, 80)
"""Bindings. Only termir is given the last size, to measure its growth."""
REPEATS = 9, 3
LIMIT_SECONDS = 300
TOLERANCES = {"to_mixed_precision": 1e-2}


def _peer(name):
    """TVM's side of the work, if it is installed and has the pass."""
    if installed("tvm"):
        from ..peers import tvm_passes

        return tvm_passes if tvm_passes.counterpart(name) else None
    return None


@cache
def _stored(program, bindings):
    """A program as bytes. Each run loads a copy, of which nothing is remembered."""
    module = program(bindings)
    return pickle.dumps(module), size(termir.get_pass("normalize")(module))


def _our_job(name, stored, options):
    step = termir.get_pass(name, **options)

    def digest(modules):
        before, after = modules
        if termir.alpha_equal(before, after):
            raise Disagreement(f"{name} left its workload unchanged")
        return pickle.dumps(after)

    return Job(lambda module: (module, step(module)), lambda: pickle.loads(stored), digest)


def _values(module, name):
    """The tensors that a function returns, in one array."""
    stack, found = [termir.run(module, *drawn(module[name].params), entry=name)], []
    while stack:
        value = stack.pop()
        stack += value if isinstance(value, tuple) else ()
        found += () if isinstance(value, tuple) else [np.ravel(value)]
    return np.concatenate(found)


def _likeness(name, ours, theirs):
    """Two results must be alpha-equal, or else have entry points that return the same values."""
    if termir.alpha_equal(ours, theirs):
        return "equal"
    entries = [
        entry for entry in ours if ours.is_public(entry) and "Codegen" not in ours[entry].attrs
    ]
    agree(entries and all(entry in theirs for entry in entries), f"the functions after {name}")
    for entry in entries:
        a, b = _values(ours, entry), _values(theirs, entry)
        error = np.abs(a - b).max() / np.abs(b).max()
        agree(error <= TOLERANCES.get(name, 1e-4), f"@{entry} after {name}, by {error:.2g}")
    return "same values"


def _raced(name, bindings, repeats, peer):
    """termir's µs a binding; and, beside a peer, its time over termir's and how the two agree."""
    gc.freeze()  # this is a fork: collecting what it inherited would copy all of that
    program, options = WORKLOADS[name]
    stored, count = _stored(program, bindings)
    given = options(pickle.loads(stored))
    if peer is None:
        (ours,) = race(_our_job(name, stored, given), repeats=repeats)
        return ours.seconds / count * 1e6, None, None
    their_job, stored = peer.job(name, stored, given)
    ours, theirs = race(_our_job(name, stored, given), their_job, repeats=repeats)
    likeness = _likeness(name, pickle.loads(ours.digest), theirs.digest())
    return ours.seconds / count * 1e6, theirs.seconds / ours.seconds, likeness


def _growth(name, sizes):
    """The cost of a binding at the last size over that at the one before. The first warms up."""
    _, large, huge = (_raced(name, bindings, 1, None)[0] for bindings in sizes)
    return huge / large


def _row(name, sizes, ratios):
    """The cells for one pass. Its ratio at each size is added to that size's list."""
    peer, cells = _peer(name), []
    for bindings, repeats, found in zip(sizes, REPEATS, ratios):
        _stored(WORKLOADS[name].program, bindings)  # here, so that other passes share it
        cost, ratio, likeness = apart(_raced, name, bindings, repeats, peer, limit=LIMIT_SECONDS)
        cells += cost, ratio and f"{figure(ratio)}x"
        found += [ratio] if ratio else []
    return f"`{name}`", *cells, apart(_growth, name, sizes), likeness


def _rows(names, sizes):
    ratios = [], []
    for name in names:
        yield _row(name, sizes, ratios)
    if ratios[0]:
        small, large = (f"{figure(geometric_mean(each))}x" for each in ratios)
        yield "**Geometric mean**", None, small, None, large


def report(quick, names=()):
    if not programs.GENERATOR.exists():
        yield from skipped("this section", "../shared/bench")
        return
    sizes = small, large, huge = QUICK_SIZES if quick else SIZES
    columns = f"Pass|µs a binding at {small:,}|Ratio|at {large:,}|Ratio|Growth to {huge:,}|Results"
    yield from table(columns, _rows(names or WORKLOADS, sizes))
    if not installed("tvm"):
        yield from skipped("the comparison", "TVM")
