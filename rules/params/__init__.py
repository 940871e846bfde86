"""Passes over a function's parameters. See docs/passes.md."""

from .bind import bind_params, bind_symbolic_vars
from .bundle import bundle_model_params
from .lazy import lazy_transform_params
from .lift import lift_transform_params

__all__ = [
    "bind_params",
    "bind_symbolic_vars",
    "bundle_model_params",
    "lazy_transform_params",
    "lift_transform_params",
]
