"""How a trial ended."""

from __future__ import annotations

from typing import NamedTuple

from ..oracle import AnyCounterexample

INCONCLUSIVE = ("declined", "rounding", "unspecified")
"""Neither agreement nor a fault: the target does not take the program, floats are within
tolerance, or the format leaves the result open."""


class Verdict(NamedTuple):
    kind: str = "agrees"
    """Or one of `INCONCLUSIVE`, or the kind of a fault."""
    reason: str = ""
    details: str = ""
    covered: tuple[str, ...] = ()
    """Names for what the target did, such as the rules that fired."""
    error: str = ""
    """The words of the target's own error, if the reason has others too."""

    @property
    def is_fault(self) -> bool:
        return self.kind not in ("agrees", *INCONCLUSIVE)

    @staticmethod
    def of(found: AnyCounterexample) -> Verdict:
        return Verdict(found.kind, found.reason, str(found))
