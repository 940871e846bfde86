"""Campaigns of random programs and pass orders against a target. See docs/fuzzing.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from .campaign import Campaign, Group
from .job import Job
from .registry import BUILT_IN
from .target import Target
from .trial import replay
from .verdict import Verdict

if TYPE_CHECKING:
    from .onnx.optimiser import OnnxOptimiser

__all__ = ["BUILT_IN", "Campaign", "Group", "Job", "OnnxOptimiser", "Target", "Verdict", "replay"]


def __getattr__(name: str) -> object:
    """`OnnxOptimiser` is imported on first use, as it needs onnx."""
    if name != "OnnxOptimiser":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.onnx.optimiser").OnnxOptimiser
