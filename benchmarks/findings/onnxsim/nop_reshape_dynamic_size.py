"""A Reshape of an empty tensor with a dynamic axis is taken for one that does nothing.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_nop_reshape. It lets one dynamic size match any target size, which the count of
    elements does not force if that is 0.
Expected: The shape (2, 0).
Got: output 0 should have shape (2, 0) and dtype float32, but has shape (1, 0) and dtype float32. A
    warning about the shape is logged.
Why: A tensor of shape [1, 0] may be reshaped to [2, 0].
Found: by `termir fuzz --target onnxsim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[N2,1] x0) => (float[2,0] y1)
   <float[1,0] c0 = {}, int64[2] c1 = {2,0}>
{
   y0 = Gemm (x0, c0)
   y1 = Reshape (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0]], "float32"),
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
