"""Tests of a user's language: its terms, the oracle on them, and their reduction."""

from .generate import TermGenerator, draw_value, number_in, syntax_of
from .oracle import TermCounterexample, TermOracle
from .reduce import reduce_term
from .subject import TermLanguage

__all__ = [
    "TermCounterexample",
    "TermGenerator",
    "TermLanguage",
    "TermOracle",
    "draw_value",
    "number_in",
    "reduce_term",
    "syntax_of",
]
