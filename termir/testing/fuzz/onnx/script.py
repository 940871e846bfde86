"""A finding of an ONNX target as a standalone script."""

from __future__ import annotations

import json
from typing import NamedTuple

import onnx

from .. import standalone
from ..report import Report
from ..standalone import Check, dies, escaped, raises, results_differ
from .graphs import Data, tensor_type
from .models import OnnxCase


class Call(NamedTuple):
    """How a script uses its target."""

    tool: str
    loader: str = ""
    """Lines that import it."""
    optimise: str | None = None
    """An expression of `model` for the optimised model, unless that is optimised as it runs."""
    level: str | None = None
    """The level of onnxruntime's optimiser, if that is the target."""
    modules: tuple[str, ...] = ()
    """Those of the standard library that the loader needs."""

    def run(self, model: str) -> str:
        return f'run({model}, "{self.level}")' if self.level else f"run({model})"


UNOPTIMISED = Call("onnxruntime")

_SETUP = """
import numpy as np
import onnx
import onnxruntime
{loader}
model = onnx.parser.parse_model(\"""
{model}
\""")
inputs = {inputs}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, "ORT_" + level)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = [each.name for each in model.graph.input if each.name in inputs]
    return session.run(None, {{name: inputs[name] for name in used}})


"""
_VALID = "onnx.checker.check_model(model, full_check=True)\nexpected = run(model)\n"
_CLOSE = "np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)"
_EQUAL = "np.testing.assert_equal(got, want, strict=True)"
_TYPE = """\
for output, got in zip({after}.graph.output, {results}):
    dims = output.type.tensor_type.shape.dim
    sizes = [dim.dim_value if dim.HasField("dim_value") else n for dim, n in zip(dims, got.shape)]
    if len(dims) != got.ndim or tuple(sizes) != got.shape:
        sys.exit(f"FAULT: {{onnx.printer.to_text({after})}} gives the shape {{got.shape}}")
"""
_CONTRACT = """\
if (got := [output.name for output in {after}.graph.output]) != {names}:
    sys.exit(f"FAULT: the outputs are named {{got}}")
"""


def script(case: OnnxCase, call: Call, report: Report) -> str:
    items = case.feeds[0].items()
    inputs = "".join(f"\n    {json.dumps(name)}: {_literal(data)}," for name, data in items)
    setup = _SETUP.format(
        loader=call.loader,
        model=escaped(model_text(case.model)),
        inputs="{" + inputs + "\n}" if inputs else "{}",
    )
    if report.passes:  # with none, it is this run that fails
        setup += _VALID
    if report.verdict.kind in ("crash", "hang"):
        check = dies(call.run(call.optimise or "model"), report)
    elif report.verdict.kind == "raises":
        check = raises(call.optimise or call.run("model"), report)
    elif call.optimise:
        setup += f"after = {call.optimise}\n"
        check = _check_of_output(case, "after", call, report)
    else:
        check = _check_of_output(case, "model", call, report)
    check = check._replace(modules=check.modules + call.modules)
    return standalone.script(report, call.tool, "onnxruntime without optimisation", setup, check)


def _check_of_output(case: OnnxCase, after: str, call: Call, report: Report) -> Check:
    """`after` is the variable that holds the model to check."""
    outputs, results = case.model.graph.output, call.run(after)
    match report.verdict.kind:
        case "fails":
            return raises(results, report)
        case "ill-formed":
            return raises(f"onnx.checker.check_model({after}, full_check=True)", report)
        case "type":
            return Check(_TYPE.format(after=after, results=results))
        case "contract":
            return Check(_CONTRACT.format(after=after, names=[each.name for each in outputs]))
    dtypes = {tensor_type(each.type).elem_type for each in outputs}
    return results_differ(results, _EQUAL if onnx.TensorProto.STRING in dtypes else _CLOSE)


def _literal(data: Data) -> str:
    if isinstance(data, list):
        return f"[{', '.join(map(_literal, data))}]"
    if not data.size:
        return f'np.zeros({data.shape}, "{data.dtype}")'
    items = data.astype(str).astype(float) if data.dtype.kind == "f" else data
    return f'np.array({items.tolist()}, "{data.dtype}")'


def model_text(model: onnx.ModelProto) -> str:
    """ONNX's text, with its header on one line."""
    header, _, rest = onnx.printer.to_text(model).partition("\n>\n")
    lines = [f"<{' '.join(header[1:].split())}>", *rest.replace("=  {", "= {").splitlines()]
    return "\n".join(line.rstrip() for line in lines)
