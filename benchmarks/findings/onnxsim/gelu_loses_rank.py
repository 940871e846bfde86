"""A spelt-out GELU with a constant of shape [1] becomes a Gelu of lower rank.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_gelu. It takes any constant of one element for a scalar.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32. A
    warning about the shape is logged.
Why: Div broadcasts, so the constant raises the rank of a scalar.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 20]>
main (float x0) => (float[1] y4)
   <float[1] c0 = {1.4142135}, float c1 = {1}, float c2 = {0.5}>
{
   y0 = Div (x0, c0)
   y1 = Erf (y0)
   y2 = Add (c1, y1)
   y3 = Mul (x0, y2)
   y4 = Mul (y3, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.0, "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxsim.simplify(model)[0]
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
