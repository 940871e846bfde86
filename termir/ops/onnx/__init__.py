"""What ONNX models need beyond Relax: sizes held in tensors, some layers, and carried nodes.

The `onnx` package is imported only when a carried node is typed or evaluated.
"""

from .carried import fresh_node, node
from .facts import Facts
from .layers import attention, hard_sigmoid, hard_swish, rotary_embedding
from .quantized import conv_integer, dynamic_quantize, matmul_integer
from .resizing import resize
from .sized import expand, full, pad, range, reshape, shape, slice, tile
from .sized import sizes_tensor as sizes
from .static import STATING, constant_target, with_stated_shape, with_static_sizes
from .symbolic import TRANSFERS, contents, holding, known, small_shape

__all__ = [
    "STATING",
    "TRANSFERS",
    "Facts",
    "attention",
    "constant_target",
    "contents",
    "conv_integer",
    "dynamic_quantize",
    "expand",
    "fresh_node",
    "full",
    "hard_sigmoid",
    "hard_swish",
    "holding",
    "known",
    "matmul_integer",
    "node",
    "pad",
    "range",
    "reshape",
    "resize",
    "rotary_embedding",
    "shape",
    "sizes",
    "slice",
    "small_shape",
    "tile",
    "with_stated_shape",
    "with_static_sizes",
]
