"""A constant Softmax at opsets below 13 is folded with the meaning of opset 13.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding, through onnx's reference evaluator, which normalises along one axis at
    every opset. Old versions of RoiAlign and BatchNormalization are folded wrongly through it too.
Expected: 0.5 twice.
Got: output 0 at [0, 0, 0] should be 0.5, but is 1.0
Why: Before opset 13 Softmax flattens its operand to two axes at `axis`, which is 1 by default.
Found: by `termir fuzz --target onnxscript`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 11]>
main () => (float[1,2,1] y0)
   <float[1,2,1] c0 = {1,1}>
{
   y0 = Softmax (c0)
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
