"""A scaled MatMulInteger loses the axis that its scale adds.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: MatMulIntegerToFloatFusion. It does not check that the scale keeps the shape.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32
Why: Mul broadcasts, so a scale of shape [1] raises the rank of a scalar.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (uint8[1] x0, int8[1] x1, float x2) => (float[1] y3)
   <float[1] c0 = {1}>
{
   y0 = MatMulInteger (x0, x1)
   y1 = Cast <to: int = 1> (y0)
   y2 = Mul (x2, c0)
   y3 = Mul (y1, y2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([0], "uint8"),
    "x1": np.array([-5], "int8"),
    "x2": np.array(1.0, "float32"),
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
    except AssertionError as error:
        sys.exit(f"FAULT: {error}")
