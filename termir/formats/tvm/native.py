"""A whole module as native code, on TVM's virtual machine."""

from __future__ import annotations

from collections.abc import Callable

import tvm_ffi

from termir.analysis import reachable
from termir.eval import EvalError
from termir.eval.run import arguments_for, entry_function
from termir.formats.tvmscript import member_names
from termir.formats.tvmscript.legalize import as_foreign
from termir.ir import If, Module, ShapeType, TupleType, Type
from termir.ops.calls import without_derivatives
from termir.passes import holds, map_functions

from . import vm
from .convert import to_tvm, with_symbols
from .errors import reported_as


def faulty_passes(module: Module) -> list[str]:
    """TVM's memory planner reuses what a branch allocates, even if the branch is not taken."""
    return ["StaticPlanBlockMemory"] if holds(module, If) else []


def compile(module: Module, entry: str = "main") -> Callable[..., object]:
    """One function of a module, compiled for this CPU. It takes and returns what `run` does."""
    function, needed = entry_function(module, entry), set(reachable(module, entry))
    module = module.updated({name: None for name in module if name not in needed})
    module = map_functions(as_foreign(module), lambda _, f: without_derivatives(f))
    live = to_tvm(with_symbols(module, entry))
    with reported_as("TVM cannot compile the module", lowering=live):
        machine = vm.build(live, faulty_passes(module))
        compiled = machine[live[member_names(module)[entry]].attrs["global_symbol"]]

    def run(*args: object) -> object:
        values = arguments_for(module, entry, args)
        with reported_as(f"@{entry} failed", EvalError):
            return vm.plain(compiled(*map(_typed, values, function.ty.params or ())))

    return run


def _typed(value: object, ty: Type) -> object:
    """A shape and a tuple of numbers are both tuples here, and differ in TVM."""
    if isinstance(value, tuple) and isinstance(ty, TupleType):
        return tuple(map(_typed, value, ty.fields))
    return tvm_ffi.Shape(value) if isinstance(ty, ShapeType) else vm.native(value)
