"""The REC specifications: rewriting only, with reading and printing left out on both sides."""

import json
import resource
from hashlib import sha256
from statistics import geometric_mean

from termir.formats import rec

from .measure import Job, agree, apart, installed, race
from .programs import SHARED
from .report import at_least, skipped, table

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
        ratio = at_least(theirs[0] / ours, 0.03) if theirs else ()
        yield entry["id"], entry["maude_rewrites"], ours, *theirs, *ratio
    for title, summary, target in (("Total", sum, None), ("Geometric mean", geometric_mean, 1)):
        ours, *theirs = map(summary, zip(*times))
        ratio = at_least(theirs[0] / ours, None if quick else target) if theirs else ()
        yield f"**{title}**", None, ours, *theirs, *ratio


def report(quick):
    if not FOLDER.is_dir():
        yield from skipped("this section", "../shared/corpus")
        return
    entries = [json.loads(line) for line in (FOLDER / "index.jsonl").read_text().splitlines()]
    if quick:
        entries = sorted(entries, key=lambda entry: entry["maude_rewrites"])[:2]
    columns = "Specification|Maude's rewrites|termir, ms|Maude, ms|Ratio|Target"
    yield from table(columns, _rows(entries, quick))
    if not installed("maude"):
        yield from skipped("the comparison", "Maude")
