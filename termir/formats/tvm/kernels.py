"""Low-level functions as native code, for the evaluator to call."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import tvm

from termir.analysis import reachable
from termir.eval import EvalError
from termir.formats.tvmscript import member_names
from termir.ir import Module, PrimFunc, UnsupportedError

from . import vm
from .convert import to_tvm
from .errors import reported_as
from .guards import guarded

_SYMBOL = "termir_kernel"


def compile_prim_func(module: Module, name: str) -> Callable[..., object]:
    """A low-level function of a module, as a function that fills in the arrays that it is given."""
    needed = Module({used: module[used] for used in reachable(module, name)})
    for used, function in needed.definitions:
        if not isinstance(function, PrimFunc):
            raise UnsupportedError(f"@{name} calls @{used}, which is not a low-level function")
    return partial(_call, name, _compiled(needed, name))


@lru_cache(maxsize=4096)
def _compiled(module: Module, name: str) -> tvm.runtime.Module:
    live, entry = to_tvm(module), member_names(module)[name]
    with reported_as(f"TVM cannot compile @{name}"):
        for var, function in live.functions_items():
            if var.name_hint == entry:
                function = function.with_attr("global_symbol", _SYMBOL)
            # A private function has no way to report an error.
            live[var] = guarded(function) if "global_symbol" in function.attrs else function
        library = tvm.compile(live, target="llvm").jit()
        library[_SYMBOL]  # the code is linked on first use, which may fail
        return library


def _call(name: str, library: tvm.runtime.Module, *args: object) -> object:
    """The kernel works on copies. What it writes to an array that is read-only is lost."""
    with reported_as(f"@{name} failed", EvalError):
        copies = list(map(vm.native, args))
        result = library[_SYMBOL](*copies)
    for arg, copy in zip(args, copies):
        if isinstance(arg, np.ndarray) and arg.flags.writeable:
            arg[...] = vm.plain(copy)
    return vm.plain(result)
