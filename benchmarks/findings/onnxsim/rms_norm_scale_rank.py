"""A spelt-out RMS norm whose scale has a higher rank loses the extra axis.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: fuse_rms_norm. It does not check that the scale keeps the shape.
Expected: A valid model.
Got: Inferred shape and existing shape differ in rank: (1) vs (2)
Why: Mul broadcasts both ways, but the scale of RMSNormalization only to its operand.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 23]>
main () => (float[1,2] y5)
   <int64 c0 = {2}, float c1 = {1}, float[1,1] c2 = {1}, float[2] c3 = {1,2}, int64[1] c4 = {-1}>
{
   y0 = Pow (c3, c0)
   y1 = ReduceMean (y0, c4)
   y2 = Add (y1, c1)
   y3 = Sqrt (y2)
   y4 = Div (c3, y3)
   y5 = Mul (y4, c2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {}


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
    if "Inferred shape and existing shape differ in rank: (1) vs (2)" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
