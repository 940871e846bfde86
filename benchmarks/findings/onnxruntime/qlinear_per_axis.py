"""A Sigmoid between per-axis DequantizeLinear and QuantizeLinear no longer runs.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: QDQSelectorActionTransformer. It makes a QLinearSigmoid, which takes only one scale.
Expected: The results without optimisation.
Got: QlinearBuildLookupTable : input X_scale must be a scalar or 1D tensor of size 1
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (uint8[1,2] x0) => (uint8[1,2] y2)
   <float[2] c0 = {1,2}>
{
   y0 = DequantizeLinear (x0, c0)
   y1 = Sigmoid (y0)
   y2 = QuantizeLinear (y1, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[0, 9]], "uint8"),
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
    if "scale must be a scalar or" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
