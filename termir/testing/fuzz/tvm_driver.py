"""Reads, optimises and runs a program with TVM, and tells which of its passes went wrong."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import tvm
from tvm import relax

from termir.formats.tvm.vm import build, native, plain

from .tvm_script import steps


def read(text: str) -> tvm.IRModule:
    return tvm.script.from_source(text)


def apply(module: tvm.IRModule, name: str, arguments: Sequence[object]) -> tvm.IRModule:
    return getattr(relax.transform, name)(*arguments)(module)


def optimise(module: tvm.IRModule, passes: Sequence[str]) -> tvm.IRModule:
    for name, arguments in steps(passes):
        module = apply(module, name, arguments)
    return module


def flaw_in(module: tvm.IRModule) -> str | None:
    """What TVM's own checker has against the module."""
    try:
        relax.analysis.well_formed(module)
    except Exception as error:  # it has no one kind of error
        return str(error)
    return None


def execute(module: tvm.IRModule, inputs: Sequence[object], without: Sequence[str] = ()) -> object:
    return plain(build(module, without)["main"](*map(native, inputs)))


@tvm.instrument.pass_instrument
class _Running:
    """Keeps the names of the passes that have begun and not ended."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def run_before_pass(self, module: tvm.IRModule, info: tvm.transform.PassInfo) -> None:
        self.names.append(info.name)

    def run_after_pass(self, module: tvm.IRModule, info: tvm.transform.PassInfo) -> None:
        self.names.pop()


def failing_pass(module: tvm.IRModule, passes: Sequence[str]) -> str:
    """The innermost pass that raises, of these and those that build the module, if one does."""
    running: list[str] = []
    with tvm.transform.PassContext(instruments=[_Running(running)]), suppress(Exception):
        tvm.compile(relax.transform.LambdaLift()(optimise(module, passes)), target="llvm")
    return running[-1] if running else ""
