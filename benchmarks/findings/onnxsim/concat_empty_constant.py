"""An empty constant is dropped from a Concat although it is not empty along the axis.

Kind: wrong result
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_nop_with_unit. It counts the elements of a constant.
Expected: The shape (6, 2, 0, 2).
Got: output 0 should have shape (6, 2, 0, 2) and dtype bool, but has shape (3, 2, 0, 2) and dtype
    bool
Why: A tensor of shape [3, 2, 0, 2] adds 3 to the size of axis 0.
Found: by `termir fuzz --target onnxsim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (bool[6,2,0,2] y0)
   <bool[3,2,0,2] c0 = {}>
{
   y0 = Concat <axis: int = -4> (c0, c0)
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
after = onnxsim.simplify(model)[0]
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
