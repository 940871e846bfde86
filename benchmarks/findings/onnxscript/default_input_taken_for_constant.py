"""An input with a default is treated as that default, but stays an input.

Kind: wrong result
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The rules of `_no_op.py`; also the folding of If and Dropout, and other rules. They trust
    `const_value` of an initializer that is a graph input. Constant folding also drops such an
    initializer once it is unused, and the input must then be fed.
Expected: The product with the value that is fed, or a model without that input.
Got: output 0 should be 4.0, but is 2.0
Why: An initializer that is also an input is only a default, and the optimised model still accepts
    the input.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0, float x1) => (float y0)
   <float x1 = {1}>
{
   y0 = Mul (x0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(2.0, "float32"),
    "x1": np.array(2.0, "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
if "x1" not in {each.name for each in after.graph.input}:
    sys.exit()  # it can no longer be fed, so its default is a constant
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
