"""Proofs of rules about tensors. Importing this sets the meanings and models that they need."""

from . import copies, helpers, meanings, numerics

__all__ = ["copies", "helpers", "meanings", "numerics"]
