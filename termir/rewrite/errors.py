"""What can be wrong with a rule."""

from termir.term import TermirError


class RuleError(TermirError):
    """A rule is ill defined, or did something that no rule may."""


class ShadowedRuleWarning(UserWarning):
    """In a sum of rule sets, a rule takes every term that a later one would."""
