"""Run termir and its peers on the same work, and print the figures as Markdown."""

import os
import platform
import sys
from argparse import ArgumentParser
from importlib import import_module, metadata
from pathlib import Path

from .measure import apart

SECTIONS = {
    "relax": "A transformer, beside TVM",
    "shapes": "Other modules, beside TVM",
    "arithmetic": "Arithmetic, beside other rewriters",
    "rec": "The REC specifications, beside Maude",
    "saturation": "Equality saturation, beside egglog",
    "growth": "Growth",
    "footprint": "Memory and start-up",
    "passes": "Every pass",
    "models": "ONNX models",
    "pytorch": "PyTorch models",
    "tools": "The tools, at two sizes",
    "ruler": "Ruler's rules",
    "discovery": "Discovering rules",
    "refutation": "Finding wrong rules",
    "proving": "Proving rules",
}
PEERS = (
    "torch apache-tvm tinygrad maude xdsl matchpy egglog onnxruntime onnxscript onnxsim onnxslim"
)
FIGURES = "## Figures\n"


def _machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    versions = {found.name.lower(): found.version for found in metadata.distributions()}
    peers = [f"{name} {versions[name]}" for name in PEERS.split() if name in versions]
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores; "
        f"{platform.python_implementation()} {platform.python_version()}.\n"
        f"Peers: {', '.join(peers) or 'none installed'}."
    )


def _printed(lines):
    return [print(line, flush=True) or line for line in lines]


def _section(name, quick):
    return _printed(import_module(f"benchmarks.{name}").report(quick))


def _update(page, measured):
    """Put the sections that were measured in the place of the page's. The others stay."""
    method, _, figures = page.read_text("utf-8").partition(FIGURES)
    sections = dict(part.split("\n", 1) for part in figures.split("\n### ")[1:]) | measured
    kept = [f"\n### {title}\n{sections[title]}" for title in SECTIONS.values() if title in sections]
    page.write_text(f"{method}{FIGURES}\n{_machine()}\n{''.join(kept)}", "utf-8")


def main(argv=None):
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--quick", action="store_true", help="small inputs, to see that all runs")
    parser.add_argument("--page", type=Path, help="a page on which to replace these figures")
    args = parser.parse_args(argv)
    for name in set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}; there are: {', '.join(SECTIONS)}")
    if args.page and not (args.page.is_file() and FIGURES in args.page.read_text("utf-8")):
        parser.error(f"{args.page} is not a page with the heading {FIGURES.strip()!r}")

    status, measured = 0, {}
    _printed([FIGURES, _machine()])
    for name in args.sections or SECTIONS:
        _printed(["", f"### {SECTIONS[name]}"])
        try:
            lines = apart(_section, name, args.quick)  # no section meets another's heap
            measured[SECTIONS[name]] = "\n".join(lines) + "\n"
        except ChildProcessError as error:
            print(f"error: the section {name} failed: {error}", file=sys.stderr)
            status = 1
    if args.page and not status:
        _update(args.page, measured)
    return status


if __name__ == "__main__":
    sys.exit(main())
