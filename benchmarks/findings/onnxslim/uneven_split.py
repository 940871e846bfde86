"""The parts of an uneven Split get wrong sizes, and a Concat then drops one that is not empty.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The shape inference of Split, which divides the size by `num_outputs`; dead_node_elimination
    trusts it.
Expected: The input again.
Got: output 0 should have shape (1, 1, 1) and dtype float32, but has shape (1, 1, 0) and dtype
    float32
Why: With `num_outputs`, only the last part is smaller.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (float[1,1,1] x0) => (float[1,1,1] y2) {
   y0, y1 = Split <axis: int = 2, num_outputs: int = 2> (x0)
   y2 = Concat <axis: int = -1> (y0, y1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[0.0]]], "float32"),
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
