"""Two random nodes on the same operand are merged into one.

Kind: wrong result
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_common_subexpression. It does not leave out random operators.
Expected: False, since the two draws are independent.
Got: output 0 should be False, but is True
Why: Nodes without a seed draw their own numbers.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0) => (bool y2) {
   y0 = RandomNormalLike (x0)
   y1 = RandomNormalLike (x0)
   y2 = Equal (y0, y1)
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
after = onnxsim.simplify(model)[0]
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
