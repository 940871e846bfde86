"""Relu and Clip on float64 or int64 no longer load.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: FuseReluClip. It throws on dtypes that it does not know, where it should leave the nodes.
Expected: The results without optimisation.
Got: Exception during initialization: Unexpected data type for Clip 'min' input of 11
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
main (double x0) => (double y1)
   <double c0 = {1}>
{
   y0 = Relu (x0)
   y1 = Clip (y0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.0, "float64"),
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
    if "Unexpected data type for Clip" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
