"""A Mul that broadcasts the input of a Conv is folded into the weights.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_preceding_mul_into_conv. It does not check that the Mul keeps the shape.
Expected: A model that runs.
Got: Input channels C is not equal to kernel channels * group. C: 1 kernel channels: 2 group: 1
Why: The Mul makes two channels of one.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1,1] x0) => (float[1,1,1] y1)
   <float[2,1] c0 = {1,2}, float[1,2,1] c1 = {1,2}>
{
   y0 = Mul (x0, c0)
   y1 = Conv (y0, c1)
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
after = onnxsim.simplify(model)[0]
try:
    run(after)
except Exception as error:
    if "kernel channels" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
