"""Flatten of an empty tensor becomes a Reshape that is not valid.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Flatten2Reshape. It writes the target shape [0, -1], where -1 cannot be inferred.
Expected: A valid model.
Got: Invalid Target shape product of 0. Product cannot be 0 in combination with -1
Why: Flatten is defined on empty tensors.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[0,N2,1] x0) => (float[0,N2] y0) {
   y0 = Flatten (x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((0, 2, 1), "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "Invalid Target shape product of" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
