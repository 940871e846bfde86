"""PyTorch's tensors and dtypes as ours, and back."""

from __future__ import annotations

import re

import numpy as np
import torch

from termir.ir import Constant, TensorType, UnsupportedError, dtypes
from termir.term.borrowed import Borrowed, borrow

from ..common import Array

ORDINARY = frozenset(
    {"bool", "uint8", "int8", "int16", "int32", "int64"}
    | {"float16", "bfloat16", "float32", "float64"}
)
"""The dtypes for which PyTorch has all of its arithmetic, and means by it what we do."""


def dtype_name(dtype: torch.dtype) -> str:
    name = str(dtype).removeprefix("torch.")
    if not dtypes.is_dtype(name):
        raise UnsupportedError(f"there is no counterpart of {dtype}")
    return name


def torch_dtype(name: str | None) -> torch.dtype:
    if name is None:
        raise UnsupportedError("PyTorch needs to know the dtype of every tensor")
    dtype = getattr(torch, name, None)
    is_packed = re.fullmatch(r"u?int[1-7]", name)  # PyTorch names these, but cannot store one
    if not isinstance(dtype, torch.dtype) or is_packed:
        raise UnsupportedError(f"PyTorch has no tensors of {name}")
    return dtype


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.layout != torch.strided or tensor.is_meta or tensor.is_quantized:
        raise UnsupportedError(f"expected a dense tensor with data, found a {tensor.type()}")
    return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()


def to_array(tensor: torch.Tensor) -> Array:
    """It goes by way of bytes, since PyTorch knows of no bfloat16 or float8 in NumPy."""
    dtype = dtypes.to_numpy(dtype_name(tensor.dtype))
    flat = _dense(tensor).as_strided((tensor.numel(),), (1,))
    array: Array = flat.view(torch.uint8).numpy().view(dtype).reshape(tuple(tensor.shape))
    return array


def from_array(array: Array) -> torch.Tensor:
    """A contiguous copy."""
    tensor = torch.empty(array.shape, dtype=torch_dtype(array.dtype.name))
    np.copyto(to_array(tensor), array)
    return tensor


def to_constant(tensor: torch.Tensor) -> Constant:
    """It shares the memory of a tensor that is contiguous and on the CPU."""
    dense = _dense(tensor)
    ty = TensorType(tuple(dense.shape), dtype_name(dense.dtype))
    return Constant(borrow(dense, dense.data_ptr(), dense.nbytes) if dense.nbytes else b"", ty)


def from_constant(constant: Constant) -> torch.Tensor:
    """The tensor that it shares its memory with, or else a copy: ours must never be written to."""
    owner = constant.raw.owner if isinstance(constant.raw, Borrowed) else None
    return owner.detach() if isinstance(owner, torch.Tensor) else from_array(constant.data)
