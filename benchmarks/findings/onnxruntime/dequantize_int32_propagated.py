"""Dequantised int32 values are quantised again as uint8, and negative ones become 0.

Kind: wrong result
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: QDQPropagationTransformer. It puts a pair of QuantizeLinear and DequantizeLinear after the
    next node, also for int32. With a zero point the model no longer loads.
Expected: -2.
Got: output 0 at [0, 0] should be -2.0, but is 0.0
Why: DequantizeLinear takes int32, which QuantizeLinear cannot give.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (int32[2,2] x0) => (float[1,1] y1)
   <float c0 = {1}, int64[2] c1 = {1,2}, int64[2] c2 = {4,0}, int64[2] c3 = {-2,-1}, int64[2] c4 = {1,-1}>
{
   y0 = DequantizeLinear (x0, c0)
   y1 = Slice (y0, c1, c2, c3, c4)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[0, -3], [2, -2]], "int32"),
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
