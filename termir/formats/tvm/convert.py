"""Modules to and from TVM's `IRModule`. The code goes as TVMScript, and the tensors beside it."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from operator import attrgetter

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
        live = tvm.script.from_source(text, {**NAMESPACE, "metadata": {KEY: table}})
        return _with_params(live, tvm.ir.GenericConst, attrgetter("value"))


def from_tvm(module: tvm.IRModule) -> Module:
    """TVM's module as termir's."""
    if not isinstance(module, tvm.IRModule):
        raise TermirError(f"expected an IRModule to convert, found {brief(module)}")
    numbers: dict[tvm.runtime.Tensor, int] = {}
    mark = secrets.randbits(63)  # so that a constant which is left in the text is no stand-in

    def stand_in(tensor: tvm.runtime.Tensor) -> tvm.ir.GenericConst:
        """TVM's printer does not tell which tensor it left out where. So each is a number."""
        return relax.const([mark, numbers.setdefault(tensor, len(numbers))], "int64")

    def lightened(constant: tvm.ir.GenericConst, _: tvm_ffi.StructuralMutator) -> tvm.ir.Expr:
        return stand_in(constant.value) if isinstance(constant.ty, relax.TensorType) else constant

    with reported_as("TVM cannot print the module"):
        light = module.clone()
        for var, function in module.functions_items():
            if isinstance(function, relax.Function):
                cases = [(tvm.ir.GenericConst, lightened), (tvm.ir.Type, lambda ty, _: ty)]
                light[var] = tvm_ffi.structural_mutate(function, cases)
        text = _with_params(light, tvm.runtime.Tensor, stand_in).script(show_meta=True)
        weights = {const([mark, n], "int64"): const(data.numpy()) for data, n in numbers.items()}
    return tvmscript.parse(text, SOURCE, constants=weights)


def _with_params(
    live: tvm.IRModule, kind: type, convert: Callable[[tvm_ffi.Object], tvm_ffi.Object]
) -> tvm.IRModule:
    """TVM's frontends keep a function's weights in an attribute: bare tensors, and no constants."""
    for var, function in live.functions_items():
        params = function.attrs.get("params")
        if isinstance(params, tvm_ffi.Array) and all(isinstance(item, kind) for item in params):
            live[var] = function.with_attr("params", list(map(convert, params)))
    return live


def with_symbols(module: Module, *entries: str) -> Module:
    """The module in which the entry points are public. TVM drops a private `main` as unused."""
    public = {
        name: function.with_attrs(global_symbol=name)
        for name in entry_points(module, *entries)
        if isinstance(function := module[name], Function) and not module.is_public(name)
    }
    return module.updated(public) if public else module
