"""A quantised ReduceMin at opset 11 no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: QDQSelectorActionTransformer. It drops the DequantizeLinear and QuantizeLinear, whatever the
    opset.
Expected: The results without optimisation.
Got: Type Error: Type 'tensor(uint8)' of input parameter (x0) of operator (ReduceMin) in node () is
    invalid.
Why: ReduceMin takes uint8 only from opset 12.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 11]>
main (uint8 x0) => (uint8 y2)
   <float c0 = {1}, uint8 c1 = {1}>
{
   y0 = DequantizeLinear (x0, c0, c1)
   y1 = ReduceMin (y0)
   y2 = QuantizeLinear (y1, c0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(6, "uint8"),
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
