"""Two equal sequences that are outputs are joined by an Identity that opsets below 14 do not have.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: CommonSubexpressionEliminationPass of onnx-ir.
Expected: A valid model.
Got: (op_type:Identity, node name: node_Identity_0): input typestr: T, has unsupported type:
    seq(tensor(float))
Why: Identity takes sequences only from opset 14.
Found: by `termir fuzz --target onnxscript`, with a bait of this shape written from the targets'
    rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 11]>
main () => (seq(float) y0, seq(float) y1)
   <float c0 = {1}, float c1 = {1}>
{
   y0 = SequenceConstruct (c1, c0)
   y1 = SequenceConstruct (c1, c0)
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
    if "has unsupported type" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
