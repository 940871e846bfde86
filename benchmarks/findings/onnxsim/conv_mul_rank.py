"""A factor of higher rank is folded into a Conv, which loses the extra axis.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_mul_into_conv. It takes any factor of one element for a scalar.
Expected: A valid model.
Got: Inferred shape and existing shape differ in rank: (3) vs (4)
Why: Mul broadcasts, so the factor raises the rank.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[1,4,4] x0) => (float[1,1,1,2] y1)
   <float[1,1,1,1] c0 = {1}, float[1,4,3] c1 = {1,2,3,4,5,6,7,8,9,10,11,12}>
{
   y0 = Conv <kernel_shape: ints = [3]> (x0, c1)
   y1 = Mul (y0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(
        [
            [
                [1.0, 2.0, 3.0, 4.0],
                [5.0, 6.0, 7.0, 8.0],
                [9.0, 10.0, 11.0, 12.0],
                [13.0, 14.0, 15.0, 16.0],
            ]
        ],
        "float32",
    ),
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
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "Inferred shape and existing shape differ in rank: (3) vs (4)" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
