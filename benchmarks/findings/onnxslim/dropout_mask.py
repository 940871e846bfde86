"""Dropout is removed although its mask is used.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: dead_node_elimination. It erases every Dropout, with both outputs.
Expected: A valid model.
Got: Graph output 'y2' is not an output of any node in graph.
Why: The original passes onnx's checker.
Found: by `termir fuzz --target onnxslim`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 13, opset_import: ["" : 18]>
main (float x0) => (bool y2)
   <float c0 = {1}>
{
   y0 = Add (x0, c0)
   y1, y2 = Dropout (y0)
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
after = onnxslim.slim(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "is not an output of any node in graph" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
