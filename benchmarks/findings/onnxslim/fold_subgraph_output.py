"""Folding an output of a subgraph leaves another node reading a name that nothing defines.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding.
Expected: A valid model.
Got: Nodes in a graph must be topologically sorted, however input 's8' of node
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
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1] x0) => (float[1] y0)
   <float[1] c0 = {1}, float[1] c1 = {-3}>
{
   y0, y1 = Scan (c0, x0) <body: graph = body (float[?] s2, float[?] s3) => (float[?] s8, float[?] s9) {
      s8 = Identity (c1)
      s9 = Identity (s8)
   }, num_scan_inputs: int = 1>
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0]], "float32"),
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
    if "Nodes in a graph must be topologically sorted" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
