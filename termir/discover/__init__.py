"""Finding rules: enumerate terms, group them by value, and prove what is not yet derived.

See docs/saturation.md.
"""

from .derive import derives
from .discovery import Discovery
from .vocabulary import Job

__all__ = ["Discovery", "Job", "derives"]
