"""Equality saturation (Tate et al., 2009; Willsey et al., 2021). See docs/saturation.md."""

from .egraph import EGraph
from .search import Limits, Search, Stop
from .strategy import Report, Saturation, saturate

__all__ = ["EGraph", "Limits", "Report", "Saturation", "Search", "Stop", "saturate"]
