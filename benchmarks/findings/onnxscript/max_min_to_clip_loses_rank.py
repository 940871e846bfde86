"""Max and Min become a Clip of lower rank.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FuseMaxMinToClip and FuseMinMaxToClip. They take any bound of one element for a scalar.
Expected: The shape (1,).
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32. A
    warning about the shape is logged.
Why: Max and Min broadcast, so a bound of shape [1] raises the rank of a scalar.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (float x0) => (float[1] y1)
   <float c0 = {1}, float[1] c1 = {1}>
{
   y0 = Max (x0, c0)
   y1 = Min (y0, c1)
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
after = onnxscript.optimizer.optimize(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
