"""The REC specifications: rewriting only, with reading and printing left out on both sides."""

import json
import resource
from hashlib import sha256
from statistics import geometric_mean, median
from weakref import ref

from termir.formats import rec
from termir.term import collector_paused

from .measure import Job, agree, apart, installed, race
from .programs import SHARED
from .report import figure, ratio, skipped, table

FOLDER = SHARED / "corpus" / "rec"


def _digest(forms):
    return sha256("".join(f"{form}\n" for form in forms).encode()).hexdigest()


def _times(entry, quick):
    specification = rec.load(FOLDER / entry["file"])
    jobs = [Job(lambda _: specification.normal_forms(), digest=_digest)]
    if installed("maude"):
        from .peers.with_maude import reduction

        # Maude recurses on the C stack.
        resource.setrlimit(resource.RLIMIT_STACK, resource.getrlimit(resource.RLIMIT_STACK)[1:] * 2)
        jobs.append(reduction([FOLDER / name for name in (*entry["imports"], entry["file"])]))
    timed = race(*jobs, repeats=1 if quick else 5)
    for each, expected in zip(timed, (entry["expected_sha256"], entry["maude_rewrites"])):
        agree(each.digest == expected, entry["id"])
    return [each.seconds * 1000 for each in timed]


def _rows(entries, quick):
    times = []
    for entry in entries:
        times.append(apart(_times, entry, quick))
        ours, *theirs = times[-1]
        yield entry["id"], entry["maude_rewrites"], ours, *theirs, *(ratio(ours, t) for t in theirs)
    ours, *theirs = map(sum, zip(*times))
    yield "**Total**", None, ours, *theirs, *(ratio(ours, t) for t in theirs)
    if theirs:
        for title, summary in (("Geometric mean", geometric_mean), ("Median", median)):
            yield f"**{title}**", None, None, None, ratio(1, summary([b / a for a, b in times]))


class _Cell:
    __slots__ = ("__weakref__", "below")


def _tower(height):
    """The least that interning costs: an object for each level, weakly held in a dictionary."""
    table, top = {}, None
    with collector_paused():
        for _ in range(height):
            cell = _Cell()
            cell.below = top
            table[top], top = ref(cell), cell
    return top, table


def _floor(entries):
    """For the specification with the largest result, the time to make no more than that."""
    largest = max(entries, key=lambda entry: entry["result_distinct_subterms"])
    nodes = largest["result_distinct_subterms"]
    (timed,) = race(Job(_tower, lambda: nodes), repeats=5)
    yield ""
    yield (
        f"The result of {largest['id']} has {figure(nodes)} distinct nodes. A bare Python loop "
        f"takes {figure(timed.seconds * 1000)} ms to make that many objects and hold each weakly "
        "in a dictionary."
    )


def report(quick):
    if not FOLDER.is_dir():
        yield from skipped("this section", "../shared/corpus")
        return
    entries = [json.loads(line) for line in (FOLDER / "index.jsonl").read_text().splitlines()]
    if quick:
        entries = sorted(entries, key=lambda entry: entry["maude_rewrites"])[:2]
    columns = "Specification|Maude's rewrites|termir, ms|Maude, ms|Ratio"
    yield from table(columns, _rows(entries, quick))
    yield from _floor(entries)
    if not installed("maude"):
        yield from skipped("the comparison", "Maude")
