"""(1 / x) * y on integers becomes y / x.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: DivMulFusion. It does not leave out integers.
Expected: 0.
Got: output 0 at [1] should be 0, but is -1
Why: Integer division truncates, so 1 / x is 0 for x above 1.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (int64 x0, int64[2] x1) => (int64[2] y1)
   <int64 c0 = {1}>
{
   y0 = Div (c0, x0)
   y1 = Mul (y0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(5, "int64"),
    "x1": np.array([0, -9], "int64"),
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
