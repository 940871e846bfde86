"""Builds a module for TVM's virtual machine, and runs it. This file needs only TVM and NumPy."""

from collections.abc import Sequence

import numpy as np
import tvm
import tvm_ffi
from tvm import relax


def build(module: tvm.IRModule, without: Sequence[str] = ()) -> relax.VirtualMachine:
    lifted = relax.transform.LambdaLift()(module)  # the default pipeline takes no local function
    with tvm.transform.PassContext(disabled_pass=list(without)):
        return relax.VirtualMachine(tvm.compile(lifted, target="llvm"), tvm.cpu())


def native(value: object) -> object:
    """A value for TVM, with copies of its tensors: kernels may overwrite them."""
    if isinstance(value, np.ndarray):
        return tvm.runtime.tensor(value)
    if not isinstance(value, tuple):
        return value
    is_shape = bool(value) and all(type(item) is int for item in value)
    return tvm_ffi.Shape(value) if is_shape else tuple(map(native, value))


def plain(value: object) -> object:
    """A value from TVM, in arrays and tuples."""
    if isinstance(value, tvm.runtime.Tensor):
        return value.numpy()
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple(map(plain, value))
    return () if value is None else value
