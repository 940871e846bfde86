"""Patterns, rules and strategies, for any language of terms. Nothing here knows of tensors."""

from .code import Code
from .conditions import Conditions, differs, joins
from .context import Context
from .equations import Equations
from .errors import Firing, LoopError, RuleError, ShadowedRuleWarning
from .index import Index
from .pattern import (
    Alternatives,
    Guarded,
    KindTest,
    Named,
    OfKind,
    Pattern,
    Refinement,
    Rest,
    Wildcard,
    parameters_of,
    wildcards,
)
from .rule import Matcher, Miss, Rule, rule
from .ruleset import RuleSet, bottom_up, once, top_down
from .run import Observer, Run
from .strategy import Strategy, as_strategy, choice, fixpoint, repeat, sequence, staged
from .structure import Exact, ListPattern, NodePattern, pattern_of
from .walker import LEAF, Walker, rewrite

__all__ = [
    "LEAF",
    "Alternatives",
    "Code",
    "Conditions",
    "Context",
    "Equations",
    "Exact",
    "Firing",
    "Guarded",
    "Index",
    "KindTest",
    "ListPattern",
    "LoopError",
    "Matcher",
    "Miss",
    "Named",
    "NodePattern",
    "Observer",
    "OfKind",
    "Pattern",
    "Refinement",
    "Rest",
    "Rule",
    "RuleError",
    "RuleSet",
    "Run",
    "ShadowedRuleWarning",
    "Strategy",
    "Walker",
    "Wildcard",
    "as_strategy",
    "bottom_up",
    "choice",
    "differs",
    "fixpoint",
    "joins",
    "once",
    "parameters_of",
    "pattern_of",
    "repeat",
    "rewrite",
    "rule",
    "sequence",
    "staged",
    "top_down",
    "wildcards",
]
