"""A finding as a script that needs only TVM and NumPy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from termir.formats import dumps

from ..case import Case, tensors_in
from . import standalone
from .report import Report
from .standalone import dies, escaped, raises, results_differ

COMPILE = "compile"
"""As a last pass: build and run the result, even if the evaluator could run it."""

_SEQUENCES = {"Fuse": ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR"), COMPILE: ()}
_ARGUMENTS: dict[str, tuple[object, ...]] = {
    "ConvertLayout": ({"relax.nn.conv2d": ["NHWC", "OHWI"]},),
    "ConvertToDataflow": (1,),
}

_SETUP = """\
from math import inf, nan

import numpy as np
import tvm
from tvm import relax

module = tvm.script.from_source(\"""
{program}\""")
inputs = [
{inputs}]
expected = [
{expected}]


def optimise(module):
{passes}    return module


def tensors(value):
    if isinstance(value, tvm.runtime.Tensor):
        return [value.numpy()]
    return [x for part in value for x in tensors(part)] if hasattr(value, "__len__") else []


def run(module):
    built = tvm.compile(relax.transform.LambdaLift()(module), "llvm")
    return tensors(relax.VirtualMachine(built, tvm.cpu())["main"](*map(tvm.runtime.tensor, inputs)))


"""
_CLOSE = "np.testing.assert_allclose(got, want, rtol=3e-4, atol=3e-4, strict=True)"


def steps(passes: Sequence[str]) -> Iterator[tuple[str, tuple[object, ...]]]:
    """The names in `relax.transform` that these stand for, and their arguments."""
    for name in passes:
        for step in _SEQUENCES.get(name, (name,)):
            yield step, _ARGUMENTS.get(step, ())


def script(case: Case, report: Report) -> str:
    calls = [f"{name}({', '.join(map(repr, args))})" for name, args in steps(report.passes)]
    setup = _SETUP.format(
        program=escaped(dumps(case.module, "tvmscript")),
        passes="".join(f"    module = relax.transform.{call}(module)\n" for call in calls),
        inputs=_listed(case.inputs),
        expected=_listed([case.run().value]),
    )
    match report.verdict.kind:
        case "crash" | "hang":
            check = dies("run(optimise(module))", report)
        case "raises":
            check = raises("run(optimise(module))", report)
        case "ill-formed":
            setup += "after = optimise(module)\n"
            check = raises("relax.analysis.well_formed(after)", report)
        case _:
            check = results_differ("run(optimise(module))", _CLOSE)
    return standalone.script(report, "TVM", "an interpreter in NumPy", setup, check)


def _listed(values: Sequence[object]) -> str:
    arrays = tensors_in([np.asarray(v) if isinstance(v, np.generic) else v for v in values])
    return "".join(
        f"    np.array({x.ravel().tolist()}, {x.dtype.name!r}).reshape({x.shape}),\n"
        for x in arrays
    )
