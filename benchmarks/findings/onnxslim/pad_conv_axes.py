"""A Pad with `axes` is fused into Conv as if it padded every axis.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FusionPadConv. It does not look at the operand `axes`.
Expected: A valid model.
Got: Attribute pads has incorrect size
Why: From opset 18, `pads` has entries only for the axes that are given.
Found: by `termir fuzz --target onnxslim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (float[1,1,1] x0) => (float[1,1,1] y1)
   <int64[4] c0 = {0,0,0,0}, int64[2] c1 = {0,1}, float[1,1,1] c2 = {1}>
{
   y0 = Pad (x0, c0, "", c1)
   y1 = Conv (y0, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[[1.0]]], "float32"),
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
    if "Attribute pads has incorrect size" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
