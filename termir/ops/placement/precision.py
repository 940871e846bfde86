"""Which operators can work on narrow numbers.

The "precision" facet is "accumulates" for one that takes half-precision operands and sums in
`out_dtype`, and "follows" for one that is safe in half precision if its operands already are. Any
other keeps its dtype: an exponential overflows, and a long sum loses its small terms.

The "channels" facet is on operators that `quantize` turns to integers. For a call it gives the axis
of the weight and the axis of the result that hold the output channels, or None if there are none.
Their "depth" facet bounds the number of terms in one sum, from a call and its weight's shape.
"""

from __future__ import annotations

from math import prod
from typing import Any

from termir import ops

from ..nn.layout import parse_layout
from .common import CONVOLUTIONS, POOLS, RESIZES, facet, named

facet("precision", [ops.matmul, *CONVOLUTIONS])("accumulates")
facet("precision", [*POOLS, *RESIZES])("follows")
facet(
    "precision",
    named(
        "add subtract multiply divide maximum minimum ewise_fma where abs negative copy tanh "
        "sigmoid nn.relu nn.leakyrelu nn.gelu nn.gelu_tanh nn.silu nn.batch_flatten reshape "
        "permute_dims flatten expand_dims squeeze broadcast_to concat stack split strided_slice "
        "take repeat tile flip max min"
    ),
)("follows")


@facet("channels", [ops.matmul])
def _columns(call: Any) -> tuple[int, int] | None:
    rank = call.args[1].ty.ndim
    return (rank - 1, call.ty.ndim - 1) if call.ty.ndim and rank > 1 else None


@facet("channels", CONVOLUTIONS)
def _filters(call: Any) -> tuple[int, int] | None:
    """In a grouped transposed convolution, one filter index serves a channel of every group."""
    kernel, out = call.attrs["kernel_layout"], call.attrs["out_layout"] or call.attrs["data_layout"]
    is_shared = "output_padding" in call.attrs and call.attrs["groups"] > 1
    return (
        None if is_shared or not (kernel + out).isalpha() else (kernel.index("O"), out.index("C"))
    )


facet("depth", [ops.matmul])(lambda call, shape: shape[-2:][0])


@facet("depth", CONVOLUTIONS)
def _taps(call: Any, shape: tuple[int, ...]) -> int:
    axes = parse_layout(call.attrs["kernel_layout"])
    return prod(size for size, (letter, _) in zip(shape, axes) if letter.upper() != "O")
