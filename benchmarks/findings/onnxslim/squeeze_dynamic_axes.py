"""A Squeeze whose axes are an input raises.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The shape inference of Squeeze, which takes unknown axes for all those of size 1;
    `update_outputs_dims` then meets the wrong rank.
Expected: An optimised model.
Got: IndexError in update_dim: list index out of range
Why: The model is valid, and it runs.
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
main (int64[1] x0) => (float[?,?] y0)
   <float[1,1,2] c0 = {1,2}>
{
   y0 = Squeeze (c0, x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([-3], "int64"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    onnxslim.slim(model)
except Exception as error:
    if "list index out of range" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
