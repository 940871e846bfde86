"""Each everyday operation on the generated transformer, beside TVM."""

from operator import methodcaller

import termir

from . import programs
from .measure import agree, installed, race
from .report import skipped, table, versus
from .tasks import Termir, layers, size

COLUMNS = "Bindings|termir, µs a binding|TVM|Ratio|Target"
SIZES = (1_000, 10_000)


def operations(bindings):
    """Each operation's name, what makes its job, and its targets at the two sizes."""
    yield "Canonicalize bindings, CSE and DCE", methodcaller("clean_up"), (2, 8)
    for count in (1, 10, 50):
        yield f"User rules: {count}", methodcaller("rewrite", count), (5, 12)
    yield "Read TVMScript", methodcaller("read"), (10, 10)
    yield "Print TVMScript", methodcaller("print"), (2, 2)
    yield "Build with types inferred", methodcaller("build", layers(bindings)), (2, 2)
    yield "Build, with attributes", methodcaller("build", layers(bindings, True)), (2, 2)
    yield "Visit every call", methodcaller("visit"), (2, 2)
    yield "The same, TVM skipping operands", methodcaller("visit", False), (None, None)
    yield "Check", methodcaller("check"), (1, 1)
    yield "Alpha-equality", methodcaller("compare"), (1, 1)


def sides(text):
    """termir's jobs on a text, and TVM's if it is installed."""
    if not installed("tvm"):
        return [Termir(text)]
    from .peers.apache_tvm import Tvm

    return [Termir(text), Tvm(text)]


def _same(name, ours, theirs):
    if not isinstance(ours, str):
        return ours == theirs
    modules = [termir.parse(text, "tvmscript") for text in (ours, theirs)]
    if name.startswith("User rules"):  # `rewrite_call` also tidies what no rule touched
        modules = map(termir.get_pass("canonicalize"), modules)
    return termir.alpha_equal(*modules)


def compared(name, job_of, contestants, quick):
    """termir's seconds and TVM's, or None, once their results are found to agree."""
    ours, *peers = race(*map(job_of, contestants), repeats=1 if quick else 7)
    for theirs in peers:
        agree(_same(name, ours.digest, theirs.digest), name)
    return ours.seconds, peers[0].seconds if peers else None


def _rows(quick):
    for column, wanted in enumerate([100] if quick else SIZES):
        contestants = sides(programs.transformer(wanted))
        bindings = size(contestants[0].module())
        for name, job_of, targets in operations(bindings):
            times = compared(name, job_of, contestants, quick)
            yield name, bindings, *versus(*times, bindings, None if quick else targets[column])


def report(quick):
    if not programs.GENERATOR.exists():
        yield from skipped("this section", "../shared/bench")
        return
    yield from table(f"Work|{COLUMNS}", _rows(quick))
    if not installed("tvm"):
        yield from skipped("the comparison", "TVM")
