"""Proofs of rules about tensors. Importing this sets the meanings and models that they need."""

from . import helpers, meanings

__all__ = ["helpers", "meanings"]
