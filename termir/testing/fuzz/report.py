"""What is said of a finding: its kind, the versions, and what is to blame."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from .lines import LineRange, describe
from .verdict import Verdict

_DISTRIBUTIONS = {"tvm": "apache-tvm"}


class Blame(NamedTuple):
    """It is false if nothing is known."""

    step: str = ""
    """The rule or the part of a pass that the target names."""
    lines: tuple[LineRange, ...] = ()
    """Failing that, the lines of the target that run only for the reduced program."""

    def __bool__(self) -> bool:
        return bool(self.step or self.lines)

    def __str__(self) -> str:
        return self.step or describe(self.lines)


class Report(NamedTuple):
    verdict: Verdict
    passes: Sequence[str]
    packages: Sequence[str] = ()
    """Those whose versions matter."""
    operators: Sequence[str] = ()
    blame: Blame = Blame()
    suspect_lines: Sequence[LineRange] = ()
    """The lines that run only for this program, if the blame is not on them."""
    timeout: float = 20.0

    @property
    def versions(self) -> str:
        return ", ".join(_versions(*self.packages, "numpy"))

    def __str__(self) -> str:
        fields = {
            "kind": self.verdict.kind,
            "versions": self.versions,
            "passes": ", ".join(self.passes) or "none",
            "blame": self.blame,
            "lines that only this program runs": describe(self.suspect_lines)[:400],
        }
        header = "".join(f"{name}: {text}\n" for name, text in fields.items() if text)
        return f"{header}\n{self.verdict.details}\n"


def _versions(*packages: str) -> Iterator[str]:
    for package in dict.fromkeys(packages):
        with suppress(PackageNotFoundError):  # run from a checkout
            yield f"{package} {version(_DISTRIBUTIONS.get(package, package))}"
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
