"""Relay's operators in terms of Relax's, where their names, attributes or meanings differ.

Each is one function, whose signature is Relay's: operands by position, and attributes by keyword
with the defaults of TVM v0.19.0's `include/tvm/relay/attrs`. TVM's printer omits those defaults,
and they are not always the ones that its Python functions have.
"""

from . import carried, dynamic, images, indexing, layers, memory, quantized, reductions, tensors
from .table import EXPANSIONS, RESULT_TYPES

__all__ = ["EXPANSIONS", "RESULT_TYPES", "carried", "dynamic", "images", "indexing"]
__all__ += ["layers", "memory", "quantized", "reductions", "tensors"]
