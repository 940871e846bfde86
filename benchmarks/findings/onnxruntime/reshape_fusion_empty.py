"""A Reshape of an empty tensor to a computed shape no longer runs.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: ReshapeFusion. It writes -1 for the size that it does not know, which cannot be inferred
    beside a 0.
Expected: An empty result, as without optimisation.
Got: The input tensor cannot be reshaped to the requested shape. Input shape:{0,0}, requested
    shape:{0,-1}
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[V16_0,0] x0, int64[1] x1) => (float[?,?] y1)
   <int64[1] c0 = {0}>
{
   y0 = Concat <axis: int = 0> (c0, x1)
   y1 = Reshape (x0, y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((0, 0), "float32"),
    "x1": np.array([0], "int64"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    run(model, "ENABLE_ALL")
except Exception as error:
    if "The input tensor cannot be reshaped to the request" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
