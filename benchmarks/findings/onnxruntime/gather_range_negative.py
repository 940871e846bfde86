"""A Gather of a Range with negative numbers becomes an empty Slice.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: GatherToSliceFusion. It uses the limit of the Range as the end of a Slice, where -1 means the
    last element.
Expected: One element.
Got: output 0 should have shape (1,) and dtype float32, but has shape (0,) and dtype float32
Why: Range(0, -1, -1) is [0].
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (int64 x0) => (float[?] y1)
   <int64 c0 = {-1}, float[1] c1 = {1}, int64 c2 = {0}>
{
   y0 = Range (c2, x0, c0)
   y1 = Gather (c1, y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(-1, "int64"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
for want, got in zip(expected, run(model, "ENABLE_ALL"), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
