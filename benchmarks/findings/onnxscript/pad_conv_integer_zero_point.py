"""Padding with zeros is moved into a ConvInteger that has a zero point.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FuseConvIntegerPad. It does not look at `x_zero_point`.
Expected: The padding counts as 0 minus the zero point.
Got: output 0 at [0, 0, 0, 0] should be -14, but is 0
Why: ConvInteger's own padding adds nothing to the sum, while padded zeros are shifted by the zero
    point.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (uint8[1,1,1,1] x0, uint8 x1) => (int32[1,1,1,4] y1)
   <uint8[1,1,1,1] c0 = {7}, int64[8] c1 = {0,0,0,1,0,0,0,2}>
{
   y0 = Pad (x0, c1)
   y1 = ConvInteger (y0, c0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[[9]]]], "uint8"),
    "x1": np.array(2, "uint8"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
