"""Float arithmetic on a shape is done in integers.

Kind: wrong result
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Shape inference, which truncates the values that it tracks; they then replace the
    computation.
Expected: 1.6.
Got: output 0 at [0] should be 1.600000023841858, but is 1.0
Why: After a Cast to float, adding 0.6 keeps the fraction.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (int32[1] x0) => (double[1] y4)
   <float c0 = {0.6}>
{
   y0 = BitwiseNot (x0)
   y1 = Shape (y0)
   y2 = Cast <to: int = 1> (y1)
   y3 = Add (y2, c0)
   y4 = Cast <to: int = 11> (y3)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([3], "int32"),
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
