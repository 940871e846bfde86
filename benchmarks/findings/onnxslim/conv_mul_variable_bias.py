"""Conv and Mul raise if the bias is an input.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FusionConvMul. It reads the values of the bias without checking that it is a constant.
Expected: An optimised model.
Got: AttributeError in rewrite: 'Variable' object has no attribute 'values'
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
<ir_version: 11, opset_import: ["" : 18]>
main (float[1,1,2,1] x0, float[2] x1) => (float[1,2,2,1] y1)
   <float[2,1,1,1] c0 = {1,2}, float[2,1,1] c1 = {1,2}>
{
   y0 = Conv (x0, c0, x1)
   y1 = Mul (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[[1.0], [2.0]]]], "float32"),
    "x1": np.array([1.0, 2.0], "float32"),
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
    if "'Variable' object has no attribute 'values'" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
