"""QuantizeLinear followed by a per-axis DequantizeLinear without a zero point no longer runs.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: QDQS8ToU8Transformer. It gives both nodes one scalar zero point.
Expected: The results without optimisation.
Got: For per axis quantization, x_zero_point must be null or 1D tensor with size 2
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
main (float[1,2] x0) => (float[1,2] y1)
   <float c0 = {1}, int8 c1 = {0}, float[2] c2 = {1,2}>
{
   y0 = QuantizeLinear (x0, c0, c1)
   y1 = DequantizeLinear (y0, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0, 2.0]], "float32"),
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
    if "For per axis quantization" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
