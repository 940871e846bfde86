"""A spelt-out RMS norm with a scalar scale no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: SimplifiedLayerNormFusion. With a scale of another rank, the fused node takes the normalised
    value, which it has removed, for the scale.
Expected: The results without optimisation.
Got: Invalid model. Node input 'y4' is not a graph input, initializer, or output of a previous node.
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 17]>
main (float[1] x0) => (float[1] y5)
   <float c0 = {1}, float c1 = {1}, int64 c2 = {2}>
{
   y0 = Pow (x0, c2)
   y1 = ReduceMean <axes: ints = [-1]> (y0)
   y2 = Add (y1, c0)
   y3 = Sqrt (y2)
   y4 = Div (x0, y3)
   y5 = Mul (c1, y4)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0], "float32"),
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
    if "or output of a previous node" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
