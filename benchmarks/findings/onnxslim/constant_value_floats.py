"""A Constant with `value_float` or `value_floats` becomes float64.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding. It makes an array of the attribute without a dtype.
Expected: float32.
Got: output 0 should have shape (1,) and dtype float32, but has shape (1,) and dtype float64
Why: The specification gives these attributes the type float32.
Found: by `termir fuzz --target onnxslim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (float[1] y1) {
   y0 = Constant <value_floats: floats = [0.3244998, 0.6588579]> ()
   y1 = ReduceSum (y0)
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
