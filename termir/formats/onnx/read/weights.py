"""The tensors of a model, wherever and however it stores them, as constants."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import zip_longest

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, TensorProto, helper

from termir.ir import Constant, UnsupportedError, const
from termir.ops.onnx import protos
from termir.term import ParseError, TermirError

from .. import envelope

Weight = Constant | TensorProto
"""A tensor of strings stays a message, since no constant holds one."""

INVALID = (
    onnx.checker.ValidationError,
    OSError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
)
"""What `onnx` and NumPy raise on a damaged message."""

_LARGEST_SPARSE = 1 << 28


def tensors_in(attribute: AttributeProto) -> tuple[TensorProto, ...]:
    return (attribute.t, *attribute.tensors, *attribute.g.initializer)


class Weights:
    def __init__(self, folder: str | None, names: GraphProto) -> None:
        self.folder, self.names = folder, names
        self.external = False
        """Whether any was in another file."""
        self._small: dict[bytes, Weight] = {}

    def of(self, graph: GraphProto, data: Iterable[bytes | None] = ()) -> dict[str, Weight]:
        """A graph's initializers by name. `data` has their raw data, if that was read apart."""
        found = {}
        for tensor, raw in zip_longest(graph.initializer, data):
            try:
                if tensor.name in found:
                    raise ValueError("it is defined twice")
                found[tensor.name] = value = self.tensor(tensor, raw)
            except (TermirError, *INVALID) as error:
                raise ParseError(f"tensor {tensor.name!r}: {error}") from error
            if isinstance(value, Constant):
                self.names.initializer.add(name=tensor.name, doc_string=envelope.fingerprint(value))
        return found | {
            sparse.values.name: self.dense(sparse) for sparse in graph.sparse_initializer
        }

    def tensor(self, tensor: TensorProto, raw: bytes | None = None) -> Weight:
        self.external |= tensor.data_location == TensorProto.EXTERNAL
        if tensor.data_type == TensorProto.STRING:
            return tensor
        return protos.read_tensor(tensor, self.folder, raw)

    def dense(self, sparse: onnx.SparseTensorProto) -> Constant:
        shape = tuple(sparse.dims)
        if math.prod(shape) > _LARGEST_SPARSE:
            raise UnsupportedError(f"a sparse tensor may have {_LARGEST_SPARSE:,} elements at most")
        values, at = (
            protos.read_tensor(t, self.folder).data for t in (sparse.values, sparse.indices)
        )
        array = np.zeros(shape, values.dtype)
        array.flat[at if at.ndim == 1 else np.ravel_multi_index(tuple(at.T), shape)] = values
        return const(array)

    def embed(self, attributes: Iterable[AttributeProto]) -> None:
        """Bring the external data of these attributes inside them."""
        for attribute in attributes:
            for tensor in tensors_in(attribute):
                if tensor.data_location == TensorProto.EXTERNAL:
                    data = protos.read_tensor(tensor, self.folder)
                    tensor.CopyFrom(protos.write_tensor(data, tensor.name))

    def constant(self, attribute: AttributeProto) -> Weight | None:
        """The value of a `Constant` node, if it is a tensor or numbers."""
        if attribute.type == AttributeProto.TENSOR and sum(attribute.t.dims) < 8:
            key = attribute.SerializeToString()  # exporters repeat a few numbers thousands of times
            if key not in self._small:
                self._small[key] = self.tensor(attribute.t)
            return self._small[key]
        value = helper.get_attribute_value(attribute)
        if isinstance(value, TensorProto):
            return self.tensor(value)
        if isinstance(value, onnx.SparseTensorProto):
            return self.dense(value)
        dtype = {"value_int": "int64", "value_float": "float32"}.get(attribute.name.rstrip("s"))
        return const(value, dtype) if dtype else None
