"""A script that shows a fault with nothing but its target. Its docstring is the report."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import onnx

from ..target import Verdict
from .graphs import Data, tensor_type
from .models import OnnxCase


class Call(NamedTuple):
    """How a script uses its target."""

    imports: str
    optimise: str
    """An expression of `model` for the optimised model; none if it is optimised as it runs."""
    run: str = "run(after)"


_IMPORTS = "\nimport numpy as np\nimport onnx\nimport onnxruntime"
_OPENING = '''\
"""{report}
"""

{imports}

model = onnx.parser.parse_model({model})
onnx.checker.check_model(model, full_check=True)
'''

_RUN = """\
inputs = {inputs}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{{level}}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {{each.name for each in model.graph.input}}
    return session.run(None, {{name: inputs[name] for name in inputs if name in used}})


expected = run(model)
"""

_VALUE = """\
after = {optimise}
for want, got in zip(expected, {run}, strict=True):
    try:
        {compare}
    except AssertionError:
        sys.exit(f"FAULT: expected {{want!r}}, got {{got!r}}")
"""
_CLOSE = "np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)"
_EQUAL = "np.testing.assert_equal(got, want, strict=True)"

_DIES = """\
child = multiprocessing.get_context("fork").Process(target=lambda: {whole}, daemon=True)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {{child.exitcode}}")
"""

_TRY = """\
try:
    {}
except Exception as error:
    if {{words}} not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {{{{error!r}}}}")
"""


class _Check(NamedTuple):
    kind: str
    code: str
    why: str


_CHECKS = {
    "value": _Check("wrong result", _VALUE, "Optimising must keep a model's results."),
    "raises": _Check("error", _TRY.format("{optimise}"), "The model is valid, and it runs."),
    "fails": _Check(
        "invalid output",
        "after = {optimise}\n" + _TRY.format("{run}"),
        "The model is valid, and it runs unoptimised.",
    ),
    "ill-formed": _Check(
        "invalid output",
        "after = {optimise}\n" + _TRY.format("onnx.checker.check_model(after, full_check=True)"),
        "The original passes onnx's checker.",
    ),
    "type": _Check(
        "invalid output",
        """\
after = {optimise}
for output, got in zip(after.graph.output, {run}):
    dims = output.type.tensor_type.shape.dim
    sizes = [dim.dim_value if dim.HasField("dim_value") else n for dim, n in zip(dims, got.shape)]
    if len(dims) != got.ndim or tuple(sizes) != got.shape:
        sys.exit(f"FAULT: {{onnx.printer.to_text(after)}} gives the shape {{got.shape}}")
""",
        "An output must have the type that the model declares.",
    ),
    "contract": _Check(
        "invalid output",
        """\
names = [output.name for output in model.graph.output]
after = {optimise}
if (got := [output.name for output in after.graph.output]) != names:
    sys.exit(f"FAULT: expected the outputs {{names}}, got {{got}}")
""",
        "Callers ask for outputs by name.",
    ),
    "crash": _Check("crash", _DIES, "The model is valid, and it runs unoptimised."),
    "hang": _Check("hang", _DIES, "The model is valid, and it runs unoptimised."),
}


def _literal(data: Data) -> str:
    if isinstance(data, list):
        return f"[{', '.join(map(_literal, data))}]"
    if not data.size:
        return f'np.zeros({data.shape}, "{data.dtype}")'
    items = data.astype(str).astype(float) if data.dtype.kind == "f" else data
    return f'np.array({items.tolist()}, "{data.dtype}")'


def _quoted(text: str) -> str:
    """The text, safe between triple quotes."""
    return text.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')


def model_text(model: onnx.ModelProto) -> str:
    """ONNX's text, with its header on one line."""
    header, _, rest = onnx.printer.to_text(model).partition("\n>\n")
    lines = [f"<{' '.join(header[1:].split())}>", *rest.replace("=  {", "= {").splitlines()]
    return "\n".join(line.rstrip() for line in lines)


def _report(call: Call, verdict: Verdict, facts: Mapping[str, str]) -> str:
    check = _CHECKS[verdict.kind]
    fields = {
        "Kind": check.kind,
        "Versions": facts["versions"],
        "Blame": facts.get("blame") or "not known",
        "Expected": "The results of the model as it is, by onnxruntime without optimisation.",
        "Got": verdict.reason,
        "Why": check.why,
    }
    lines = [textwrap.fill(f"{k}: {v}", 100, subsequent_indent="    ") for k, v in fields.items()]
    title = f"{check.kind.capitalize()} from {call.optimise or 'optimising'}."
    return "\n".join([title, "", *lines])


def _check(case: OnnxCase, call: Call, verdict: Verdict) -> str:
    dtypes = {tensor_type(each.type).elem_type for each in case.model.graph.output}
    phrases = re.findall(
        r"[A-Za-z][A-Za-z ]*[A-Za-z]", verdict.reason.partition(": ")[2] or verdict.reason
    )
    code = _CHECKS[verdict.kind].code.format(
        optimise=call.optimise,
        run=call.run,
        whole=call.run.replace("after", call.optimise or "model"),
        compare=_EQUAL if onnx.TensorProto.STRING in dtypes else _CLOSE,
        words=json.dumps(max(phrases, key=len, default="")[:50]),
    )
    return code if call.optimise else code.replace("after = \n", "").replace("(after", "(model")


def script(case: OnnxCase, call: Call, verdict: Verdict, facts: Mapping[str, str]) -> str:
    code = _check(case, call, verdict)
    system = [name for name in ("multiprocessing", "sys", "traceback") if f"{name}." in code]
    imports = [*(f"import {name}" for name in system), _IMPORTS, call.imports]
    opening = _OPENING.format(
        report=_quoted(_report(call, verdict, facts)),
        imports="\n".join(imports).strip(),
        model=f'"""\n{_quoted(model_text(case.model))}\n"""',
    )
    items = case.feeds[0].items()
    inputs = "".join(f"\n    {json.dumps(name)}: {_literal(data)}," for name, data in items)
    return opening + _RUN.format(inputs=f"{{{inputs}\n}}" if inputs else "{}") + code
