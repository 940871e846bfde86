"""MatMul and two Adds of scalars raise.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FusionGemmAdd. The sum of two arrays of rank 0 is a NumPy scalar, which `Constant` refuses.
Expected: An optimised model.
Got: OnnxGraphSurgeonException in critical: Provided `values` argument is not a NumPy array, a
    LazyValues instance or aSparseValues instance. Please provide a NumPy array or LazyValues
    instance to construct a Constant. Note: Provided `values` parameter was: 2.0
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1,1] x0) => (float[1,1,1] y2)
   <float[1,1] c0 = {1}, float c1 = {1}, float c2 = {1}>
{
   y0 = MatMul (x0, c0)
   y1 = Add (y0, c1)
   y2 = Add (y1, c2)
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
try:
    onnxslim.slim(model)
except Exception as error:
    if "Please provide a NumPy array or LazyValues instanc" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
