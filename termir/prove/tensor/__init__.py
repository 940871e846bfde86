"""Proofs of rules about tensors. Importing this sets the meanings and models that they need."""

from . import checks, copies, helpers, meanings, numerics

__all__ = ["checks", "copies", "helpers", "meanings", "numerics"]
