"""Property-based tests of rules and passes, fuzzing, and the reduction of failing programs."""

from importlib import import_module
from typing import TYPE_CHECKING

from .case import Case, Outcome
from .compare import Tolerance, difference, same_value
from .discovery import registered_rules, rules_in_file
from .equivalence import compare_by_running
from .firings import verified
from .generate.dice import Dice
from .generate.draft import Draft
from .generate.instances import grow
from .generate.instantiate import instantiate
from .generate.palette import Palette
from .generate.programs import Generator, Options
from .oracle import Claim, Counterexample, Oracle, Refuted
from .passes import PassReport, check_pass
from .reduce import reduce_case, reduce_module
from .rules import NeverFired, RuleReport, check_rule, examine_rule
from .term_language import reduce_term

if TYPE_CHECKING:
    from .strategies import (
        cases,
        expressions,
        inputs,
        instances,
        modules,
        tensor_types,
        terms,
        types,
        valuations,
        values,
    )

__all__ = [
    "Case",
    "Claim",
    "Counterexample",
    "Dice",
    "Draft",
    "Generator",
    "NeverFired",
    "Options",
    "Oracle",
    "Outcome",
    "Palette",
    "PassReport",
    "Refuted",
    "RuleReport",
    "Tolerance",
    "cases",
    "check_pass",
    "check_rule",
    "compare_by_running",
    "difference",
    "examine_rule",
    "expressions",
    "grow",
    "inputs",
    "instances",
    "instantiate",
    "modules",
    "reduce_case",
    "reduce_module",
    "reduce_term",
    "registered_rules",
    "rules_in_file",
    "same_value",
    "tensor_types",
    "terms",
    "types",
    "valuations",
    "values",
    "verified",
]


def __getattr__(name: str) -> object:
    """The strategies are imported on first use: Hypothesis takes longer to load than termir."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.strategies"), name)
