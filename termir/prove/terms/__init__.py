"""Proofs of rules in a user's language, whose Python meanings are run on symbolic integers."""

from .proof import Terms

__all__ = ["Terms"]
