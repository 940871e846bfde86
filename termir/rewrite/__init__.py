"""Patterns, rules and strategies, for any language of terms. Nothing here knows of tensors."""

from .code import Code
from .conditions import Conditions, differs, joins
from .context import Context
from .equations import Equations
from .errors import RuleError, ShadowedRuleWarning
from .formula import Formula, attributes
from .observer import Firing, LoopError, Observer, ReversedFiring
from .pattern import (
    Alternatives,
    Exact,
    Guarded,
    Named,
    Pattern,
    Wildcard,
    parameters_of,
    pattern_of,
    wildcards,
)
from .rule import Match, Rule, rule
from .ruleset import RuleSet, Traversal, bottom_up, innermost, once, top_down
from .strategy import Step, Strategy, as_strategy, choice, fixpoint, repeat, sequence, staged

__all__ = [
    "Alternatives",
    "Code",
    "Conditions",
    "Context",
    "Equations",
    "Exact",
    "Firing",
    "Formula",
    "Guarded",
    "LoopError",
    "Match",
    "Named",
    "Observer",
    "Pattern",
    "ReversedFiring",
    "Rule",
    "RuleError",
    "RuleSet",
    "ShadowedRuleWarning",
    "Step",
    "Strategy",
    "Traversal",
    "Wildcard",
    "as_strategy",
    "attributes",
    "bottom_up",
    "choice",
    "differs",
    "fixpoint",
    "innermost",
    "joins",
    "once",
    "parameters_of",
    "pattern_of",
    "repeat",
    "rule",
    "sequence",
    "staged",
    "top_down",
    "wildcards",
]
