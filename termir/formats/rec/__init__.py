"""The format of the Rewrite Engines Competition: first-order rewrite systems, and terms to run."""

from .specification import MAX_STEPS, Specification, load, parse
from .terms import Application, symbol

__all__ = ["MAX_STEPS", "Application", "Specification", "load", "parse", "symbol"]
