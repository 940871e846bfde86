"""Modules to and from TVM's `IRModule`. The code goes as TVMScript, and the tensors beside it."""

from __future__ import annotations

import tvm
import tvm_ffi
from tvm import relax

from termir.analysis import entry_points
from termir.formats import tvmscript
from termir.formats.tvmscript.metadata import KEY
from termir.ir import Function, Module, const
from termir.term import TermirError, brief

from .errors import reported_as
from .plain import NAMESPACE, require_plain

SOURCE = "<IRModule>"
"""What errors call the text that `IRModule.script()` prints."""


def to_tvm(module: Module) -> tvm.IRModule:
    """The module as TVM's. Raises `UnsupportedError` for what Relax cannot express."""
    if not isinstance(module, Module):
        raise TermirError(f"expected a module to convert, found {brief(module)}")
    text, constants = tvmscript.dumps_apart(module)
    require_plain(text)
    with reported_as("TVM does not take the module"):
        table = [relax.const(tvm.runtime.tensor(constant.data)) for constant in constants]
        return tvm.script.from_source(text, {**NAMESPACE, "metadata": {KEY: table}})


def from_tvm(module: tvm.IRModule) -> Module:
    """TVM's module as termir's."""
    if not isinstance(module, tvm.IRModule):
        raise TermirError(f"expected an IRModule to convert, found {brief(module)}")
    numbers: dict[tvm.runtime.Tensor, int] = {}

    def stand_in(constant: tvm.ir.GenericConst) -> tvm.ir.GenericConst:
        """TVM's printer does not tell which tensor it left out where. So each is a number."""
        if not isinstance(constant.ty, relax.TensorType):
            return constant
        return relax.const([numbers.setdefault(constant.value, len(numbers))], "int64")

    with reported_as("TVM cannot print the module"):
        light = tvm_ffi.structural_map(module, (tvm.ir.GenericConst, stand_in))
        text = light.script(show_meta=True)
        weights = {const([n], "int64"): const(tensor.numpy()) for tensor, n in numbers.items()}
    return tvmscript.parse(text, SOURCE, constants=weights)


def with_symbols(module: Module, *entries: str) -> Module:
    """The module in which the entry points are public. TVM drops a private `main` as unused."""
    public = {
        name: function.with_attrs(global_symbol=name)
        for name in entry_points(module, *entries)
        if isinstance(function := module[name], Function) and not module.is_public(name)
    }
    return module.updated(public) if public else module
