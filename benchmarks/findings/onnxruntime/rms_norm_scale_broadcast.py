"""A spelt-out RMS norm whose scale widens the result no longer runs.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: SimplifiedLayerNormFusion. It does not check that the scale keeps the shape.
Expected: The results without optimisation.
Got: Scale and (optional) bias must match X.shape[axis:] or be NumPy-broadcastable to it.
    X.shape={1} scale.shape={2} bias.shape={} and axis=0
Why: Mul broadcasts both ways.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 13]>
main (float[1] x0) => (float[2] y5)
   <float c0 = {1}, float[2] c1 = {1,2}, int64 c2 = {2}>
{
   y0 = Pow (x0, c2)
   y1 = ReduceMean <axes: ints = [-1]> (y0)
   y2 = Add (y1, c0)
   y3 = Sqrt (y2)
   y4 = Div (x0, y3)
   y5 = Mul (y4, c1)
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
    if "broadcastable to it" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
