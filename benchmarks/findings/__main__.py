"""Reruns the scripts of findings, and prints how many faults are there, and how they were found."""

from __future__ import annotations

import argparse
import ast
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

KINDS = ("wrong result", "invalid output", "error", "crash", "hang")
FIELDS = ("Kind", "Versions", "Blame", "Expected", "Got", "Why", "Found")
ORIGINS = UNAIDED, BAITED, OTHERWISE = ("fuzzer unaided", "fuzzer with baits", "otherwise")
OTHER_STATES = ("fixed", "not installed", "broken")


class Script(NamedTuple):
    path: Path
    kind: str
    origin: str
    imports: frozenset[str]

    @property
    def target(self) -> str:
        return self.path.parent.name


class Result(NamedTuple):
    script: Script
    state: str
    """The kind of the fault while it is there; otherwise one of `OTHER_STATES`."""
    message: str = ""


def origin(found: str) -> str:
    """Which of `ORIGINS` a script's field `Found` tells of."""
    if not found.startswith("by `termir fuzz"):
        return OTHERWISE
    return BAITED if "bait" in found else UNAIDED


def read(path: Path) -> Script:
    """Raises `ValueError` unless the script has a whole report and stands alone."""
    tree = ast.parse(path.read_text("utf-8"), path)
    report = re.sub(r"\n +", " ", ast.get_docstring(tree) or "")
    fields = dict(re.findall(r"^(\w+): (.+)", report, re.MULTILINE))
    if lacking := [name for name in FIELDS if name not in fields]:
        raise ValueError(f"{path}: the docstring lacks {', '.join(lacking)}")
    if fields["Kind"] not in KINDS:
        raise ValueError(f"{path}: the kind {fields['Kind']!r} is none of {', '.join(KINDS)}")
    modules = [n.module or "" for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)]
    modules += [a.name for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names]
    imports = frozenset(name.partition(".")[0] for name in modules)
    if "termir" in imports:
        raise ValueError(f"{path}: it imports termir")
    return Script(path, fields["Kind"], origin(fields["Found"]), imports)


def rerun(script: Script, timeout: float) -> Result:
    """An uncaught exception exits with 1 too, so a fault must also say that it is one."""
    if missing := sorted(name for name in script.imports if find_spec(name) is None):
        return Result(script, "not installed", ", ".join(missing))
    command = [sys.executable, str(script.path)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            errors = process.communicate(timeout=timeout)[1].decode(errors="replace")
        except subprocess.TimeoutExpired:
            return Result(script, "broken", f"it did not end within {timeout:g} s")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)  # with any child that it has
    if process.returncode == 0:
        return Result(script, "fixed")
    fault = re.search(r"^FAULT: (.*)", errors, re.MULTILINE)
    if process.returncode == 1 and fault:
        return Result(script, script.kind, fault[1])
    last_line = errors.strip().rpartition("\n")[2]
    return Result(script, "broken", f"exit status {process.returncode}: {last_line}")


def table(columns: Sequence[str], marks: Sequence[tuple[Script, str]]) -> str:
    """How many scripts of each target are marked with each column."""
    targets = sorted({script.target for script, _ in marks})
    counts = Counter((row, column) for script, column in marks for row in (script.target, "all"))
    rows = [["Target", *columns], ["---"] * (len(columns) + 1)]
    rows += [[row, *(str(counts[row, column]) for column in columns)] for row in (*targets, "all")]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def summary(results: Sequence[Result]) -> str:
    """A table by kind, and one of how the faults that are still there were found."""
    faults = [result.script for result in results if result.state in KINDS]
    states = [(result.script, result.state) for result in results]
    by_kind = table((*KINDS, "faults", *OTHER_STATES), states + [(s, "faults") for s in faults])
    by_origin = table(ORIGINS, [(script, script.origin) for script in faults])
    return f"{by_kind}\n\n{by_origin}"


def scripts_in(paths: Sequence[Path]) -> list[Script]:
    files = [file for p in paths for file in (sorted(p.glob("*.py")) if p.is_dir() else [p])]
    return [read(file.resolve()) for file in files]


def main(arguments: Sequence[str] | None = None) -> int:
    folders = sorted(path for path in Path(__file__).parent.iterdir() if path.is_dir())
    parser = argparse.ArgumentParser("python -m benchmarks.findings", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=folders, help="scripts or folders")
    parser.add_argument("-j", type=int, default=1, help="how many scripts run at a time")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each script")
    options = parser.parse_args(arguments)
    try:
        scripts = scripts_in(options.paths)
    except (OSError, SyntaxError, ValueError) as error:
        parser.error(str(error))
    results = []
    with ThreadPoolExecutor(options.j) as pool:
        for result in pool.map(lambda script: rerun(script, options.timeout), scripts):
            path = result.script.path
            print(f"{path.parent.name}/{path.stem}: {result.state}: {result.message[:100]}")
            results.append(result)
    print(f"\n{summary(results)}")
    return int(any(result.state == "broken" for result in results))


if __name__ == "__main__":
    sys.exit(main())
