"""TVM's passes as termir's, and the other way round."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from inspect import signature

import tvm
import tvm_ffi
from tvm import relax

from termir.ir import Module
from termir.passes import Pipeline, module_pass
from termir.rewrite import Step, Strategy
from termir.term import TermirError

from .convert import from_tvm, to_tvm, with_symbols
from .errors import reported_as

_NOT_PASSES = {"DataflowBlockPass", "FunctionPass", "FusionPattern", "PatternCheckContext"}
_NAMES = {name for name in dir(relax.transform) if name[0].isupper()} - _NOT_PASSES
_CHANGE_SIGNATURES = {
    *("BindParams", "BindSymbolicVars", "BundleModelParams", "Gradient", "LazyGetInput"),
    *("LazySetOutput", "LazyTransformParams", "LiftTransformParams", "UpdateParamType"),
}


class _Result(Module):
    """What one of TVM's passes made. The next one starts from `live`, and parses nothing."""

    def __init__(self, live: tvm.IRModule) -> None:
        module = from_tvm(live)
        super().__init__(module, (), module.attrs, module.global_infos)
        self.live = live


def _apply(step: tvm.transform.Pass, name: str, module: Module) -> Module:
    before = module.live if isinstance(module, _Result) else to_tvm(with_symbols(module))
    with reported_as(f"{name} failed", lowering=before):
        after = step(before.clone())
    if tvm_ffi.structural_equal(before, after):
        return module
    try:
        return _Result(after)
    except TermirError as error:
        error.message = f"the result of {name} cannot be read: {error.message}"
        raise


def from_tvm_pass(step: tvm.transform.Pass, name: str | None = None) -> Strategy:
    """One of TVM's passes, or a `Sequential` of them, as a pass of termir."""
    if not isinstance(step, tvm.transform.Pass):
        raise TermirError(f"expected a pass of TVM, found a {type(step).__name__}")
    name = name or f"tvm.{step.info.name}"
    return module_pass(partial(_apply, step, name), name).inexact()


def as_tvm_pass(*steps: Step | str, name: str = "termir") -> tvm.transform.ModulePass:
    """Rules, strategies or the names of passes, in sequence, as one of TVM's passes."""
    pipeline = Pipeline(*steps)

    def apply(live: tvm.IRModule, context: tvm.transform.PassContext) -> tvm.IRModule:
        before = from_tvm(live)
        after = pipeline(before)
        return live if after is before else to_tvm(after)

    return tvm.transform.module_pass(apply, opt_level=0, name=name)


def pass_maker(name: str) -> Callable[..., Strategy]:
    """The function from options to the pass `tvm.NAME`, which has TVM's signature and summary."""
    if name not in _NAMES:
        close = get_close_matches(name, _NAMES, 1)
        hint = f"did you mean tvm.{close[0]}?" if close else "see tvm.relax.transform"
        raise TermirError(f"there is no pass named 'tvm.{name}'; {hint}")
    return _Maker(name)


class _Maker:
    def __init__(self, name: str) -> None:
        self.name, self.create = name, getattr(relax.transform, name)
        self.__doc__ = self.create.__doc__
        self.__signature__ = signature(self.create)

    def __call__(self, **options: object) -> Strategy:
        with reported_as(f"the pass tvm.{self.name} does not take these options"):
            made = from_tvm_pass(self.create(**options), f"tvm.{self.name}")
        return made.changing_meaning() if self.name in _CHANGE_SIGNATURES else made
