"""Two Transposes that cancel raise if they read one of several graph inputs.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_consecutive_transposes. It asks to replace a node by the one that holds all graph
    inputs, whose number of outputs differs. With one input it does not raise.
Expected: An optimised model.
Got: RuntimeError in simplify: /project/third_party/onnx-optimizer/onnxoptimizer/pass.h:332:
    tryReplacingAllUsesWith: Assertion `oldNode->outputs().size() == newNode->outputs().size()`
    failed.
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[2,3] x0, float x1) => (float[2,3] y2) {
   y0 = Transpose (x0)
   y1 = Transpose (y0)
   y2 = Add (y1, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.ones((2, 3), "float32"),
    "x1": np.array(1.0, "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    onnxsim.simplify(model)[0]
except Exception as error:
    if "tryReplacingAllUsesWith" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
