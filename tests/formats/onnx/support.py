"""Models from text, and running them. Importing this skips a test file without the packages."""

import os

import numpy as np
import pytest

import termir
from termir.formats.onnx import from_proto, to_proto

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")

_ERRORS = "Fail InvalidArgument InvalidGraph RuntimeException NotImplemented"
REFUSALS = tuple(getattr(ort.capi.onnxruntime_pybind11_state, name) for name in _ERRORS.split())

needs_models = pytest.mark.skipif(
    not os.environ.get("TERMIR_MODEL_TESTS"), reason="TERMIR_MODEL_TESTS is not set"
)


def model(text, opset=17, ir_version=8, imports=""):
    """A model in ONNX's own text form."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}{imports}]>'
    return onnx.parser.parse_model(f"{header}\n{text}")


def simplified(proto, name="simplify"):
    saved = to_proto(termir.get_pass(name)(from_proto(proto)))
    onnx.checker.check_model(saved, full_check=True)
    return saved


def op_types(proto):
    return [node.op_type for node in proto.graph.node]


def session(proto):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = proto.SerializeToString() if isinstance(proto, onnx.ModelProto) else str(proto)
    return ort.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)


def run(proto, *inputs, **named):
    loaded = session(proto)
    return loaded.run(None, dict(zip([x.name for x in loaded.get_inputs()], inputs)) | named)


def assert_same(first, second, *inputs, **named):
    for a, b in zip(run(first, *inputs, **named), run(second, *inputs, **named), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def floats(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def leaves(value):
    """A value of ours as the tensors that a graph takes or gives for it."""
    if type(value) is tuple and not (value and all(type(size) is int for size in value)):
        return [leaf for field in value for leaf in leaves(field)]
    return [np.asarray(value)]


def seeds(count):
    """For a longer run, set TERMIR_TRIALS to a factor."""
    return range(int(count * float(os.environ.get("TERMIR_TRIALS", "1"))))


def assert_close(found, expected):
    """Floats may differ by rounding, in proportion to the largest of their tensor."""
    for a, b in zip(found, expected, strict=True):
        if b.dtype.kind == "f":
            share = 2e-2 if b.dtype == "float16" else 2e-4
            tolerance = share * float(abs(b).max(initial=1))
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(a, b, strict=True)
