"""Pad before Conv raises at opsets below 11.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FuseConvPad. Its check reads the operand `pads`, which is an attribute before opset 11.
Expected: An optimised model.
Got: IndexError in check: tuple index out of range
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 9]>
main (float[1,1,1,1] x0) => (float[1,1,1,1] y1)
   <float[1,1,1,1] c0 = {1}>
{
   y0 = Pad <pads: ints = [0, 0, 0, 0, 0, 0, 0, 0]> (x0)
   y1 = Conv (y0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[[1.0]]]], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    onnxscript.optimizer.optimize(model)
except Exception as error:
    if "tuple index out of range" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
