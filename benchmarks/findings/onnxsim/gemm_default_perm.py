"""Gemm of a Transpose without `perm` raises.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_transpose_into_gemm. It reads the attribute without a default.
Expected: An optimised model.
Got: RuntimeError in simplify: /project/third_party/onnx/onnx/common/ir.h:291: find: Assertion
    `!required || it != values_.end()` failed: required undefined attribute 'perm'
Why: The attribute is optional.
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
main (float[1,1] x0) => (float[1,1] y1)
   <float[1,1] c0 = {-3}>
{
   y0 = Transpose (x0)
   y1 = Gemm (y0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[-1.0]], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    onnxsim.simplify(model)[0]
except Exception as error:
    if "required undefined attribute" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
