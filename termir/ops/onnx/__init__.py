"""What ONNX models need beyond Relax: sizes held in tensors, and nodes carried as they are.

The `onnx` package is imported only when a carried node is typed or evaluated.
"""

from .carried import fresh_node, node
from .sized import constant_target, expand, full, range, reshape, shape, slice, with_static_sizes

__all__ = [
    "constant_target",
    "expand",
    "fresh_node",
    "full",
    "node",
    "range",
    "reshape",
    "shape",
    "slice",
    "with_static_sizes",
]
