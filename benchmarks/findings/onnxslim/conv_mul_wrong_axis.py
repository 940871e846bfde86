"""A factor that varies along a spatial axis is folded into the channels of a convolution.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FusionConvMul and FusionConvTransposeMul. They squeeze the factor, and only compare its
    length with the channels.
Expected: Each row is scaled.
Got: output 0 at [0, 0, 1, 0] should be 28.0, but is 14.0
Why: A factor of shape [2, 1] broadcasts along the height.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,2,2,1] x0) => (float[1,2,2,1] y1)
   <float[2,2,1,1] c0 = {1,2,3,4}, float[2,1] c1 = {1,2}>
{
   y0 = ConvTranspose (x0, c0)
   y1 = Mul (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[[1.0], [2.0]], [[3.0], [4.0]]]], "float32"),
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
