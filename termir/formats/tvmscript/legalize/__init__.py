"""Rewrites that make compiled TVM compute what a module means here, applied as it is printed.

    take(%x, -1, axis=1)   ==>   take(%x, 2, axis=1)        if that axis has size 3

`arithmetic`, `indexing`, `missing`, `onnx`, `shapes` and `slicing` enter rewrites of single calls
in `table`; `ownership` protects the operands of calls in place. docs/tvm.md lists them all.
"""

from . import arithmetic, indexing, missing, pool_gradients, shapes, slicing  # noqa: F401
from .onnx import as_declared
from .ownership import mark_donations, with_copies
from .table import ScriptSpan, as_foreign, is_from_script, legalized

__all__ = [
    "ScriptSpan",
    "as_declared",
    "as_foreign",
    "is_from_script",
    "legalized",
    "mark_donations",
    "with_copies",
]
