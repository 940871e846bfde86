"""SplitToSequence with sizes of int32 becomes a Split, which takes only int64.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of SplitToSequence. It passes `split` on as it is.
Expected: A valid model.
Got: ParseData type mismatch for tensor: c1. Expected:int64 Actual:int32
Why: SplitToSequence takes sizes of int32 or int64.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 12, opset_import: ["" : 18]>
main () => (seq(float[?]) y0)
   <float[2] c0 = {1,2}, int32[2] c1 = {0,2}>
{
   y0 = SplitToSequence (c0, c1)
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
after = onnxscript.optimizer.optimize(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "Expected:int64 Actual:int32" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
