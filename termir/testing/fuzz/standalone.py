"""Scripts that show a fault with nothing but its target.

A script's docstring is the report. It exits with "FAULT: ..." while the fault is there, with 0
once that is fixed, and with a traceback if anything else goes wrong.
"""

from __future__ import annotations

import re
import textwrap
from typing import NamedTuple

from .report import Report

_KINDS = {
    "value": ("wrong result", "Optimising must keep a program's results."),
    "effects": ("wrong result", "Optimising must not change what is overwritten or shared."),
    "raises": ("error", "The program is valid."),
    "fails": ("invalid output", "The program is valid, and it runs unoptimised."),
    "ill-formed": ("invalid output", "The original passes the same check."),
    "type": ("invalid output", "An output must have its declared type."),
    "contract": ("invalid output", "Callers ask for outputs by name."),
    "crash": ("crash", "No program may end the process."),
    "hang": ("hang", "The program is valid and small."),
}
"""For each kind of verdict: what a report calls it, and why it is a fault."""

_MAX_PHRASES = 6


class Check(NamedTuple):
    """The last part of a script."""

    code: str
    modules: tuple[str, ...] = ()
    """Those of the standard library that it needs besides `sys`."""


def results_differ(results: str, assertion: str) -> Check:
    """The assertion compares each `got` of the results with a `want` of `expected`."""
    code = f"""\
for want, got in zip(expected, {results}, strict=True):
    try:
        {assertion}
    except AssertionError:
        sys.exit(f"FAULT: expected {{want!r}}, got {{got!r}}")
"""
    return Check(code)


def raises(statement: str, report: Report) -> Check:
    code = f"""\
try:
    {statement}
except Exception as error:
    phrases = {_phrases(report.verdict.error or report.verdict.reason)!r}
    if not all(phrase in traceback.format_exc() for phrase in phrases):
        raise
    sys.exit(f"FAULT: {{error!r}}")
"""
    return Check(code, ("traceback",))


def _phrases(message: str) -> list[str]:
    """What stays the same from run to run: all but paths, numbers and numbered names."""
    parts = [part.strip() for part in re.split(r"\S*[\d/]\S*|:\s", message)]
    return [part for part in dict.fromkeys(parts) if re.search("[A-Za-z]", part)][:_MAX_PHRASES]


def dies(expression: str, report: Report) -> Check:
    """For a crash or a hang. The child has longer than a trial, as it starts cold."""
    code = f"""\
child = multiprocessing.get_context("fork").Process(target=lambda: {expression}, daemon=True)
child.start()
child.join({3 * report.timeout:g})
if child.exitcode is None:
    sys.exit("FAULT: it does not end")
if child.exitcode == 1:
    raise RuntimeError("it no longer crashes or hangs, but it fails")
if child.exitcode:
    sys.exit(f"FAULT: exit code {{child.exitcode}}")
"""
    return Check(code, ("multiprocessing",))


def escaped(text: str) -> str:
    """The text, safe between triple quotes."""
    return text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')


def script(report: Report, tool: str, reference: str, setup: str, check: Check) -> str:
    """`setup` imports the tool and defines the program. `reference` gives the right results."""
    kind, why = _KINDS[report.verdict.kind]
    operators = ", ".join(report.operators) or "a program without operators"
    fields = {
        "Kind": kind,
        "Versions": report.versions,
        "Blame": str(report.blame) or ", ".join(report.passes[-1:]) or "not known",
        "Expected": f"The results of the program as it is, by {reference}.",
        "Got": report.verdict.reason,
        "Why": why,
        "Found": "By fuzzing.",
    }
    lines = [textwrap.fill(f"{k}: {v}", 100, subsequent_indent="    ") for k, v in fields.items()]
    title = textwrap.shorten(f"{kind.capitalize()} from {tool} on {operators}.", 97)
    docstring = escaped("\n".join([title, "", *lines]))
    imports = "".join(f"import {name}\n" for name in sorted(("sys", *check.modules)))
    return f'"""{docstring}\n"""\n\n{imports}{setup}{check.code}'
