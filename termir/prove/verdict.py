"""What the prover says of a rule, and what it asks of a language."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NotRequired, Protocol, TypedDict

from termir.rewrite import Rule
from termir.testing.oracle import AnyCounterexample

from .errors import TOO_MANY_CASES
from .symbolic.paths import LIMITS, Limit

Verdict = Literal["proved", "bounded", "refuted", "unknown"]


class Record(TypedDict):
    """A verdict as JSON holds it."""

    rule: str
    verdict: Verdict
    scope: str
    limits: list[Limit]
    reason: NotRequired[str]
    counterexample: NotRequired[str]


@dataclass(frozen=True)
class Proof:
    """The verdict on a rule, with its scope or its counterexample."""

    rule: Rule
    verdict: Verdict
    scope: str = ""
    """In what sense the rule holds, and for a bounded one how far."""
    reason: str = ""
    """Why it is refuted or unknown, or was only tried on instances."""
    counterexample: AnyCounterexample | None = None
    limits: tuple[Limit, ...] = ()
    """For a bounded rule, in what respects the proof leaves cases out."""

    @staticmethod
    def within(rule: Rule, limits: Mapping[Limit, str], reason: str = "") -> Proof:
        """The verdict on a rule that holds in every case but those that the limits describe."""
        sense = "bit for bit" if rule.exact else "over the reals"
        sense += f", with constants within {rule.within:g}" if rule.within else ""
        named = tuple([limit for limit in LIMITS if limit in limits])
        words = dict.fromkeys(limits[limit] or f"some {limit}" for limit in named)
        scope = "; ".join([sense, *words])
        return Proof(rule, "bounded" if named else "proved", scope, reason, limits=named)

    def record(self) -> Record:
        record = Record(
            rule=self.rule.name, verdict=self.verdict, scope=self.scope, limits=[*self.limits]
        )
        if self.reason:
            record["reason"] = self.reason
        if self.counterexample:
            record["counterexample"] = str(self.counterexample)
        return record

    def __str__(self) -> str:
        head = f"{self.rule.name}: {self.verdict}"
        if self.verdict == "proved":
            return f"{head} {self.scope}"
        if self.verdict == "bounded":
            cause = f"\n    {self._cause()}" if self.reason else ""
            return f"{head} in {', '.join(self.limits)}: {self.scope}{cause}"
        return f"{head}: {self.counterexample or self._cause()}"

    def _cause(self) -> str:
        advice = "; give operands a rank with `tensor(x, ndim=...)`, or raise the limit"
        return self.reason + (advice if self.reason == TOO_MANY_CASES else "")


class Language(Protocol):
    """A language whose rules can be proved."""

    def takes(self, rule: Rule) -> bool:
        """Whether the rule is about this language's values."""

    def prove(self, rule: Rule, limit: int) -> Proof:
        """`Proof.within` some limits. Otherwise it raises `Refuted` or `Unmodelled`."""
