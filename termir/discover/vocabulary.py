"""What discovery asks of a language, and the plain data that it sends between processes.

A term or a rule is built by evaluating its Python text. So what is proved is what is written.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from termir.language.lookup import import_file
from termir.passes import parse_passes
from termir.pipeline.rules_file import rules_among
from termir.prove import Proof
from termir.rewrite import Rule, rule, wildcards
from termir.term import Term

Values = tuple[object, ...]
"""Those of a term on each of the sample inputs."""


class Job(NamedTuple):
    """What to look for."""

    operators: tuple[str, ...] = ()
    """Names of kinds, by default all; or tensor operators, as in "concat(axis=0)"."""
    language: str | None = None
    """A Python file that declares one. Without it, the rules are about tensors."""
    size: int = 2
    """The most operators on a side."""
    variables: int = 3
    constants: tuple[float, ...] | None = None
    """By default 0, 1 and -1 in a language, and none among tensors."""
    dtype: str = "float32"
    exact: bool = False
    """Whether tensors are compared by their bits, so that only exact rules are found."""
    known: tuple[str, ...] = ()
    """Passes and rules files. What their rules derive is left out."""
    accept_bounded: bool = False
    simplifying: bool = False
    """Whether to look only for rules that remove an operator."""


class Operator(NamedTuple):
    """Its Python text is `opening`, the operands with commas, and `closing`."""

    name: str
    arity: int
    opening: str
    closing: str = ")"
    commutes: bool = False


class Application(NamedTuple):
    operator: Operator
    operands: tuple[Tree, ...]


Tree: TypeAlias = Application | str
"""A string is the text of a variable or a constant."""


def text_of(tree: Tree) -> str:
    if isinstance(tree, str):
        return tree
    return tree.operator.opening + ", ".join(map(text_of, tree.operands)) + tree.operator.closing


def parts_of(tree: Tree) -> Iterator[Tree]:
    """The tree and all inside it, from left to right."""
    yield tree
    for operand in () if isinstance(tree, str) else tree.operands:
        yield from parts_of(operand)


class Equation(NamedTuple):
    left: Tree
    right: Tree


class Draft(NamedTuple):
    """A rule that can be pickled."""

    left: Tree
    right: Tree
    guard: str = ""
    exact: bool = True
    note: str = ""
    """What its proof leaves out."""

    def arguments(self) -> list[str]:
        """The texts of those of `rule`, after the name."""
        sides = [text_of(self.left), text_of(self.right)]
        guard = [f"when={self.guard}"] if self.guard else []
        return sides + guard + ([] if self.exact else ["exact=False"])


class Kernel(NamedTuple):
    sort: Hashable
    apply: Callable[..., Values]


class Vocabulary(ABC):
    """The leaves and operators of one job."""

    has_typed_constants = True
    """False if a constant takes its sort from the operand beside it, and so needs one."""
    operators: Sequence[Operator]
    variables: Mapping[str, Term]
    """By name, in the order in which rules use them."""
    leaves: Mapping[str, tuple[Hashable, Values]]
    """The sort and the values of each variable and constant."""
    names: Mapping[str, object]
    """What the texts of operators and constants name."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._rules: dict[Draft, Rule] = {}

    @abstractmethod
    def kernel(self, operator: Operator, sorts: tuple[Hashable, ...]) -> Kernel | None:
        """None if the operator does not take operands of these sorts."""

    @abstractmethod
    def fingerprint(self, values: Values) -> Hashable | None:
        """Equal for equal values. None for values that say nothing, as if all are undefined."""

    @abstractmethod
    def proved(self, equation: Equation) -> Draft | None:
        """The rule from left to right, under the weakest guard with which it is proved."""

    @abstractmethod
    def preamble(self, output: Path) -> str:
        """The start of a rules file, which defines `names`."""

    def accepted(self, draft: Draft, proof: Proof) -> Draft | None:
        if proof.verdict == "bounded" and self.job.accept_bounded:
            return draft._replace(note=f"bounded in {', '.join(proof.limits)}")
        return draft if proof.verdict == "proved" else None

    def term(self, tree: Tree) -> Term:
        term: Term = eval(text_of(tree), {**self.names, **self.variables})
        return term

    def rule(self, draft: Draft) -> Rule:
        if draft not in self._rules:
            holes = dict(zip(self.variables, wildcards(" ".join(self.variables))))
            text = f"rule('candidate', {', '.join(draft.arguments())})"
            self._rules[draft] = eval(text, {**self.names, **holes, "rule": rule})
        return self._rules[draft]

    @cached_property
    def known_rules(self) -> list[Rule]:
        sources = [
            import_file(name).values() if name.endswith(".py") else parse_passes(name)
            for name in self.job.known
        ]
        return [rule for values in sources for rule in rules_among(values) if rule.alone]
