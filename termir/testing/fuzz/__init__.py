"""Campaigns of random programs and pass orders against a target. See docs/fuzzing.md."""

from .campaign import Campaign, Group
from .job import Job
from .registry import BUILT_IN
from .target import Target, Verdict
from .trial import replay

__all__ = ["BUILT_IN", "Campaign", "Group", "Job", "Target", "Verdict", "replay"]
