"""Folding StringConcat raises.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding. It makes a numeric tensor of the array of strings that the evaluator gives.
Expected: An optimised model.
Got: TypeError in bitwidth: Bitwidth not available for ONNX data type: STRING
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 12, opset_import: ["" : 24]>
main () => (string y0)
   <string c0 = {"12"}, string c1 = {""}>
{
   y0 = StringConcat (c0, c1)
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
    if "Bitwidth not available for ONNX data type" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
