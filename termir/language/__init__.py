"""A user's language: node kinds with sorts and a meaning. See docs/languages.md."""

from .declaration import Language, Meaning, Signature
from .evaluate import Inputs, Undefined, evaluate
from .lookup import NoMeaning, import_language, language_in, language_of
from .sorts import Boolean, Integer, Sort, Word

__all__ = [
    "Boolean",
    "Inputs",
    "Integer",
    "Language",
    "Meaning",
    "NoMeaning",
    "Signature",
    "Sort",
    "Undefined",
    "Word",
    "evaluate",
    "import_language",
    "language_in",
    "language_of",
]
