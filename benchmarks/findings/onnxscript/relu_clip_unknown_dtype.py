"""Clip and Relu raise if the operand's dtype has not been inferred.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FuseSuccessiveReluClip. `extract_min_max` needs the dtype, which the result of a Loop lacks.
Expected: An optimised model.
Got: AttributeError in extract_min_max: 'NoneType' object has no attribute 'numpy'
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (float y2)
   <int64 c0 = {1}, bool c1 = {1}, float c2 = {1}>
{
   y0 = Loop (c0, c1, c2) <body: graph = body (int64 s2, bool s3, float[] s4) => (bool s8, float[] s9) {
      s8 = Identity (s3)
      s9 = Identity (s4)
   }>
   y1 = Clip (y0)
   y2 = Relu (y1)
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
try:
    onnxscript.optimizer.optimize(model)
except Exception as error:
    if "'NoneType' object has no attribute 'numpy'" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
