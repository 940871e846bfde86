"""The target that is the passes of a user's language."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from termir.formats import sexpr
from termir.language import Language
from termir.rewrite import Strategy
from termir.term import Term, postorder

from ..generate.dice import Dice
from ..generate.literals import literals_of
from ..passes import PassReport
from ..term_language import TermGenerator, TermOracle, reduce_term
from .report import Report
from .target import Sandboxed, Subject
from .verdict import Verdict

_SIZE, _RUNS = 20, 16


class LanguageTarget(Subject[str]):
    """A case is an S-expression, as kinds from a file do not pickle. Its inputs follow from it."""

    def __init__(self, language: Language, strategies: Mapping[str, Strategy]) -> None:
        self.language, self.strategies, self.passes = language, strategies, list(strategies)
        rules = [rule for strategy in strategies.values() for rule in strategy.rules]
        numbers = [number for rule in rules for number in literals_of(rule).numbers]
        self.generator = TermGenerator(language, numbers)

    def _term(self, case: str) -> Term:
        return sexpr.parse(case, self.language)

    def _text(self, term: Term) -> str:
        return sexpr.dumps(term, self.language)

    def draw_case(self, dice: Dice, passes: Sequence[str], size: int | None) -> str:
        patterns = [rule.lhs for name in passes for rule in self.strategies[name].rules]
        return self._text(
            self.generator.term(dice, dice.between(1, size or _SIZE), None, False, patterns)
        )

    def examine(self, case: str, passes: Sequence[str]) -> Verdict:
        term, report = self._term(case), PassReport()
        for name in passes:
            run = cache(partial(self.strategies[name], observer=report))
            oracle = TermOracle(self.language, run, self.generator.numbers)
            if found := next(oracle.verdicts(term, Dice(), _RUNS), None):
                return Verdict.of(found._replace(reason=f"{name}: {found.reason}"))
            term = run(term)
        return Verdict(covered=tuple(report.firings))

    def operators_in(self, case: str) -> set[str]:
        return {type(term).__name__ for term in postorder(self._term(case)) if term.interned}

    def shrink_case(
        self,
        case: str,
        still_fails: Callable[[str], bool],
        deadline: float,
        sandboxed: Sandboxed[str],
    ) -> None:
        def fails(term: Term) -> bool:
            return still_fails(self._text(term))

        reduce_term(self.language, self._term(case), fails, may_open=True, deadline=deadline)

    def finding_files(self, case: str, report: Report) -> Mapping[str, str | bytes]:
        return {"program.sexp": case + "\n"}

    def load_case(self, folder: Path, program: str | None) -> str:
        return self._text(sexpr.load(program or folder / "program.sexp", self.language))
