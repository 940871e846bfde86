"""A dynamic axis that is broadcast against a fixed size is declared to have that size.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Shape inference, which merges the two sizes and rewrites the input's type.
Expected: A model that still takes an input of size 1.
Got: Got invalid dimensions for input: x1 for the following indices
Why: A size of 1 broadcasts, so the original runs on it.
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
main (float[2] x0, float[N] x1) => (float[2] y0) {
   y0 = Add (x0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0, 2.0], "float32"),
    "x1": np.array([1.0], "float32"),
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
    run(after)
except Exception as error:
    if "for the following indices" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
