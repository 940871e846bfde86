"""A Slice with computed steps and without axes no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: EliminateSlice. It takes the Slice for one that does nothing.
Expected: The results without optimisation.
Got: Exception during initialization: Argument type mismatch when adding edge.
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[1,1] x0) => (float[1,1] y2)
   <int64[2] c0 = {0,0}, int64[2] c1 = {9223372036854775807,9223372036854775807}, int64[1] c2 = {1}, int64[1] c3 = {2}>
{
   y0 = Concat <axis: int = 0> (c3, c2)
   y1 = Slice (x0, c0, c1, "", y0)
   y2 = ReduceMean (y1)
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
try:
    run(model, "ENABLE_ALL")
except Exception as error:
    if "Argument type mismatch when adding edge" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
