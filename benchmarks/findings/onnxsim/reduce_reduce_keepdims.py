"""Two reductions that differ in `keepdims` become one of another rank.

Kind: wrong result
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_consecutive_reduce. The fused node applies the second's `keepdims` to the axes of both.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape (1, 1) and dtype float32
Why: The first reduction drops its axis, and the second keeps only the other.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main () => (float[1] y1)
   <int64[1] c0 = {0}, float[2,2] c1 = {1,2,3,4}>
{
   y0 = ReduceMax <keepdims: int = 0> (c1, c0)
   y1 = ReduceMax (y0)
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
