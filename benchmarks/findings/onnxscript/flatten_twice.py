"""Two Flattens of one value leave a Reshape whose shape nothing defines.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Flatten2Reshape. It names both new initializers after the operand, and the second displaces
    the first.
Expected: A valid model.
Got: Nodes in a graph must be topologically sorted, however input 'x0/shape_1' of node
Why: The original passes onnx's checker.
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
main (float[1,1,1] x0) => (float[1,1] y0, float[1,1] y1) {
   y0 = Flatten (x0)
   y1 = Flatten (x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[1.0]]], "float32"),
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
    if "Nodes in a graph must be topologically sorted" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
