"""Inlining an If leaves a graph output that nothing computes.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The inlining of If in constant folding, where one output of a branch feeds another.
Expected: A valid model.
Got: Graph output 'y1' is not an output of any node in graph.
Why: The original passes onnx's checker.
Found: by `termir fuzz --target onnxslim`, with a bait of this shape written from the targets' rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0) => (float y1)
   <bool c0 = {0}, float c1 = {1}>
{
   y0, y1 = If (c0) <else_branch: graph = body () => (float[] s3, float[] s4) {
      s3 = Identity (x0)
      s4 = Identity (s3)
   }, then_branch: graph = body () => (float[] s44, float[] s48) {
      s44 = Identity (x0)
      s48 = Identity (c1)
   }>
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
