"""A Reshape after a Squeeze of a dynamic axis is dropped, so the result may be a scalar.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Shape inference, which assumes that a dynamic size is not 1; dead_node_elimination then drops
    the Reshape.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32
Why: Squeeze without axes removes each axis that has size 1 when the model runs.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[?] x0) => (float[?] y1)
   <int64[1] c0 = {-1}>
{
   y0 = Squeeze (x0)
   y1 = Reshape (y0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0], "float32"),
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
