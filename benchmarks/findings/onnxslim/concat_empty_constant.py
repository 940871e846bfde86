"""An empty constant is dropped from a Concat although it is not empty along the axis.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: dead_node_elimination. It counts the elements of a constant.
Expected: The shape (1, 0).
Got: output 0 should have shape (1, 0) and dtype float32, but has shape (0, 0) and dtype float32
Why: A tensor of shape [1, 0] adds 1 to the size of axis 0.
Found: by `termir fuzz --target onnxslim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[0,0] x0) => (float[1,0] y1)
   <int64[1] c0 = {-1}, float[1,0] c1 = {}>
{
   y0 = Slice (x0, c0, c0)
   y1 = Concat <axis: int = 0> (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((0, 0), "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxslim.slim(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
