"""The vocabulary of a user's language."""

from __future__ import annotations

import keyword
import os
import re
from collections.abc import Hashable
from functools import partial
from hashlib import blake2b
from pathlib import Path

from termir.language import Boolean, Integer, Signature, Sort, Word, evaluate, import_language
from termir.prove import prove_rule
from termir.term import NameSupply, Role, Symbol, Term, TermirError, constructor
from termir.testing import Dice
from termir.testing.term_language import draw_value, number_in

from .vocabulary import Draft, Equation, Job, Kernel, Operator, Values, Vocabulary

_SAMPLES = 400
_LIMIT = 3_000_000
"""Z3's steps for one candidate."""
_LETTERS = "xyzwuv", "pqrstk", "abcdef"
_TAKEN = "rule", "wildcards", "RuleSet", "saturate", "Path", "import_language", "language"


class KindVocabulary(Vocabulary):
    def __init__(self, job: Job, path: str) -> None:
        super().__init__(job)
        self.path, self.language = Path(path), import_language(path)
        self._supply = NameSupply([*_TAKEN, "simplifying", "equalities", *keyword.kwlist])
        self._kinds: dict[str, type[Term]] = {}
        kinds = self._chosen()
        signatures = list(map(self.language.signature, kinds))
        sorts = dict.fromkeys(s for each in signatures for s in (*each.operands, each.result))
        if unknown := [s for s in sorts if not (isinstance(s, Word) or s in (Boolean, Integer))]:
            raise TermirError(f"nothing could be proved, since Z3 does not know {unknown[0]}")
        variables = {
            self._supply.fresh(letter): sort
            for n, sort in enumerate(sorts)
            for letter in _LETTERS[n % len(_LETTERS)][: job.variables]
        }
        self.variables = {name: Symbol(name) for name in variables}
        self.leaves = {**_samples(variables), **self._constants(list(sorts))}
        self.operators = [
            Operator(k.__name__, len(k.parameters), f"{self._name(k)}(", commutes=k.commutative)
            for k in sorted(kinds, key=lambda kind: len(kind.parameters))  # -x before 0 - x
            if k.parameters
        ]
        self.names = self._kinds

    def _chosen(self) -> list[type[Term]]:
        """Kinds with data or binders have no end of instances, so they are not enumerated."""
        plain = {
            name: kind
            for name, kind in self.language.kinds.items()
            if not kind.is_scope and all(field.role is Role.CHILD for field in kind.parameters)
        }
        for name in (name for name in self.job.operators if name not in plain):
            raise TermirError(f"cannot enumerate {name!r}; choose among: {', '.join(plain)}")
        return [plain[name] for name in dict.fromkeys(self.job.operators or plain)]

    def _name(self, kind: type[Term]) -> str:
        """A name for it in the rules file, whatever its own may hold."""
        for name in (name for name, known in self._kinds.items() if known is kind):
            return name
        word = re.sub(r"\W", "_", kind.__name__, flags=re.ASCII)
        self._kinds[name := self._supply.fresh(word if word[:1].isalpha() else f"K{word}")] = kind
        return name

    def _constants(self, sorts: list[Sort]) -> dict[str, tuple[Hashable, Values]]:
        terms = {f"{self._name(k)}()": k() for k in self._chosen() if not k.parameters}
        numbers = (0, 1, -1) if self.job.constants is None else self.job.constants
        if any(number != int(number) for number in numbers):
            raise TermirError("the constants of a language are integers")
        for sort in sorts:
            if (kind := self.language.literal_kind(sort)) is not None:
                values = [number_in(sort, int(number)) for number in numbers]
                for value in sort.samples if sort is Boolean and values else values:
                    terms[f"{self._name(kind)}({value!r})"] = constructor(kind)(value)
        return {
            text: (
                self.language.signature(type(t)).result,
                (evaluate(self.language, t),) * _SAMPLES,
            )
            for text, t in terms.items()
        }

    def kernel(self, operator: Operator, sorts: tuple[Hashable, ...]) -> Kernel | None:
        signature = self.language.signature(self.language.kinds[operator.name])
        fits = signature.operands == sorts
        return Kernel(signature.result, partial(_applied, signature)) if fits else None

    def fingerprint(self, values: Values) -> Hashable | None:
        # Python's own hash does not tell -1 from -2, nor words of 64 bits apart.
        return (
            None if values.count(None) == len(values) else blake2b(repr(values).encode()).digest()
        )

    def proved(self, equation: Equation) -> Draft | None:
        draft = Draft(*equation)
        return self.accepted(draft, prove_rule(self.rule(draft), examples=0, limit=_LIMIT))

    def preamble(self, output: Path) -> str:
        place = Path(os.path.relpath(self.path.resolve(), output.resolve().parent)).as_posix()
        lines = [
            "from pathlib import Path\n",
            "from termir import RuleSet, rule, saturate, wildcards",
            "from termir.language import import_language\n",
            f"language = import_language(Path(__file__).resolve().parent / {place!r})",
            *[f"{name} = language.kinds[{kind.__name__!r}]" for name, kind in self._kinds.items()],
        ]
        return "\n".join(lines)


def _samples(variables: dict[str, Sort]) -> dict[str, tuple[Hashable, Values]]:
    """In a sample, a variable is often equal or related to an earlier one."""
    dice, columns = Dice(), {name: list[object]() for name in variables}
    for _ in range(_SAMPLES):
        near: list[int] = []
        for name in dice.shuffled(variables):
            value = variables[name].wrap(draw_value(dice, variables[name], near))
            columns[name].append(value)
            near += [value] if isinstance(value, int) else []
    return {name: (sort, tuple(columns[name])) for name, sort in variables.items()}


def _applied(signature: Signature, *operands: Values) -> Values:
    """None stands where there is no value."""
    meaning, wrap = signature.meaning, signature.result.wrap
    results: list[object] = []
    for row in zip(*operands):
        try:
            results.append(None if None in row else wrap(meaning(*row)))
        except (ArithmeticError, ValueError):
            results.append(None)
        except Exception as error:
            raise TermirError(f"a meaning raised {type(error).__name__}: {error}") from error
    return tuple(results)
