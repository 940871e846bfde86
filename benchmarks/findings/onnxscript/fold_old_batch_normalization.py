"""A constant BatchNormalization at opsets 9 to 13 is folded as if it were training.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding, through onnx's reference evaluator, which mixes in the batch's statistics
    whenever `momentum` has a value.
Expected: (x - mean) / sqrt(var + epsilon) * scale + B.
Got: output 0 at [0, 0] should be 2.99999, but is 2.897356
Why: With one output, BatchNormalization is in test mode and uses the given mean and variance.
Found: by `termir fuzz --target onnxscript`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 13]>
main () => (float[1,1] y0)
   <float[1,1] c0 = {3}, float[1] c1 = {1}>
{
   y0 = BatchNormalization (c0, c1, c1, c1, c1)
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
after = onnxscript.optimizer.optimize(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
