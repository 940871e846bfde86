"""A Transpose of dequantised int32 values no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: The transpose optimiser. It adds a QuantizeLinear to int32.
Expected: The results without optimisation.
Got: Type Error: Type 'tensor(int32)' of input parameter (c1) of operator (QuantizeLinear) in node
    (y1_q) is invalid.
Why: DequantizeLinear takes int32, which QuantizeLinear cannot give.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (int32 x0) => (float y1)
   <float c0 = {1}, int32 c1 = {0}>
{
   y0 = DequantizeLinear (x0, c0, c1)
   y1 = Transpose (y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(-9, "int32"),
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
    if "of input parameter" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
