"""A Resize with `axes` is given the rank of its sizes.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The shape inference of Resize. It does not look at `axes`.
Expected: A valid model.
Got: Inferred shape and existing shape differ in rank: (4) vs (2)
Why: From opset 18, `sizes` and `scales` have entries only for the axes that are given.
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
main (float[1,2,2,1] x0) => (float[1,2,2,0] y1)
   <int64[2] c0 = {2,1}, int64[4] c1 = {2,3,3,-2}, int64[4] c2 = {-2,-2,0,0}>
{
   y0 = Resize <axes: ints = [2, 3]> (x0, "", "", c0)
   y1 = Slice (y0, c2, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[[-1.0], [-1.0]], [[3.0], [-9.0]]]], "float32"),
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
    if "Inferred shape and existing shape differ in rank: (4) vs (2)" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
