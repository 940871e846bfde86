"""The running mean of a BatchNormalization is declared with the dtype of the scale.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The shape inference of BatchNormalization. It gives every further output the type of the
    second operand.
Expected: A valid model.
Got: Inferred elem type differs from existing elem type: (1) vs (10)
Why: From opset 15 the statistics have a type of their own.
Found: by `termir fuzz --target onnxslim`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 12, opset_import: ["" : 18]>
main (float16[1] x0, float16[1] x1, float[1] x2) => (float[1] y1)
   <float[1] c0 = {1}, float16[1] c1 = {15360}>
{
   y0, y1, y2 = BatchNormalization <training_mode: int = 1> (c1, x0, x1, c0, x2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0], "float16"),
    "x1": np.array([1.0], "float16"),
    "x2": np.array([0.38742042], "float32"),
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
    if (
        "Inferred elem type differs from existing elem type: (1) vs (10)"
        not in traceback.format_exc()
    ):
        raise
    sys.exit(f"FAULT: {error!r}")
