"""Each everyday operation on the generated transformer, beside TVM."""

from operator import methodcaller

import termir

from . import programs
from .measure import agree, installed, race
from .report import skipped, table, versus
from .tasks import Termir, layers, size

COLUMNS = "Bindings|termir, µs a binding|TVM|Ratio"
SIZES = (1_000, 10_000)


def operations(bindings):
    """Each operation's name, and what makes its job."""
    yield "Canonicalize bindings, CSE and DCE", methodcaller("clean_up")
    for count in (1, 10, 50):
        yield f"User rules: {count}", methodcaller("rewrite", count)
    yield "Read TVMScript", methodcaller("read")
    yield "Print TVMScript", methodcaller("print")
    yield "Build with types inferred", methodcaller("build", layers(bindings))
    yield "Build, with attributes", methodcaller("build", layers(bindings, True))
    yield "Visit every call", methodcaller("visit")
    yield "The same, TVM skipping operands", methodcaller("visit", False)
    yield "Check", methodcaller("check")
    yield "Alpha-equality", methodcaller("compare")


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
    for wanted in [100] if quick else SIZES:
        contestants = sides(programs.transformer(wanted))
        bindings = size(contestants[0].module())
        for name, job_of in operations(bindings):
            times = compared(name, job_of, contestants, quick)
            yield name, bindings, *versus(*times, bindings)


def report(quick):
    if not programs.GENERATOR.exists():
        yield from skipped("this section", "../shared/bench")
        return
    yield from table(f"Work|{COLUMNS}", _rows(quick))
    if not installed("tvm"):
        yield from skipped("the comparison", "TVM")
