"""A view of dequantised int8 values no longer runs from opset 21.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: QDQS8ToU8Transformer. It makes the zero point uint8, and leaves `output_dtype` of the
    QuantizeLinear that propagation added.
Expected: The results without optimisation.
Got: output_dtype INT8 does not match y_zero_point type UINT8.
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 13, opset_import: ["" : 25]>
main (int8 x0) => (float y1)
   <float c0 = {1}, int8 c1 = {2}>
{
   y0 = DequantizeLinear (x0, c0, c1)
   y1 = Squeeze (y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1, "int8"),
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
    if "does not match y" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
