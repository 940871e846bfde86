"""The SMT meanings of the built-in operators that have no expansion. Importing this sets them."""

from termir.ir import OPERATORS

from . import creation, movement, onnx, reshapes, scalars, selection, totals, windows

BUILT_IN = {
    op: op.smt
    for op in OPERATORS.values()
    if op.smt is not None and op.infer.__module__.startswith("termir.")
}

__all__ = [
    "BUILT_IN",
    "creation",
    "movement",
    "onnx",
    "reshapes",
    "scalars",
    "selection",
    "totals",
    "windows",
]
