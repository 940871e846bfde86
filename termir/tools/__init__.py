"""Tools for looking at programs and at what rules do to them."""

from .draw import to_dot, to_html, to_svg
from .explain import Explanation, NearMiss, Record, explain

__all__ = [
    "Explanation",
    "NearMiss",
    "Record",
    "explain",
    "to_dot",
    "to_html",
    "to_svg",
]
