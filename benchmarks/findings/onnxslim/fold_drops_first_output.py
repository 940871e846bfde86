"""When a node with two outputs is folded in part, the second output gets the value of the first.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding. The folded output is taken out of the node's outputs, and the others move
    up.
Expected: The mask, of dtype bool.
Got: output 0 should have shape () and dtype bool, but has shape () and dtype float32
Why: A node's outputs are told apart by position.
Found: by `termir fuzz --target onnxslim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main () => (bool y1, float y2)
   <float c0 = {1}>
{
   y0, y1 = Dropout (c0)
   y2 = Neg (y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {}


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
