"""Property-based tests of rules and passes, fuzzing, and the reduction of failing programs."""

from .case import Case, Outcome
from .compare import Tolerance, difference, same_value
from .discovery import plain_passes, registered_rules, rules_in_file
from .equivalence import compare_by_running
from .generate.dice import Dice
from .generate.draft import Draft
from .generate.instances import can_grow, grow
from .generate.palette import Palette
from .generate.programs import Generator, Options
from .generate.statements import FEATURES
from .judge import Counterexample, Judge
from .passes import PassReport, Refuted, check_pass
from .reduce import reduce_case, reduce_module
from .rules import NeverFired, RuleReport, check_rule, examine_rule
from .strategies import cases, expressions, inputs, instances, modules, tensor_types, types, values

__all__ = [
    "FEATURES",
    "Case",
    "Counterexample",
    "Dice",
    "Draft",
    "Generator",
    "Judge",
    "NeverFired",
    "Options",
    "Outcome",
    "Palette",
    "PassReport",
    "Refuted",
    "RuleReport",
    "Tolerance",
    "can_grow",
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
    "modules",
    "plain_passes",
    "reduce_case",
    "reduce_module",
    "registered_rules",
    "rules_in_file",
    "same_value",
    "tensor_types",
    "types",
    "values",
]
