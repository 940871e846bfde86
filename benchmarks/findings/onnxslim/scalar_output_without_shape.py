"""A scalar output loses its shape.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Shape inference, which leaves no shape; `update_outputs_dims` restores one only if it has
    axes.
Expected: A valid model.
Got: Field 'shape' of 'type' is required but missing.
Why: The outputs of a main graph must have a shape, as the original's do.
Found: by `termir fuzz --target onnxslim`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[1] x0) => (float y0)
   <int64[1] c0 = {0}>
{
   y0 = ReduceLogSum <keepdims: int = 0> (x0, c0)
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
after = onnxslim.slim(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "is required but missing" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
