"""ConcatFromSequence with `new_axis` becomes an Unsqueeze that opsets below 13 do not have.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of ConcatFromSequence. It gives the axes as an operand, whatever the opset.
Expected: A valid model.
Got: Node(node_Unsqueeze_1) with schema(::Unsqueeze:11) has input size 2 not in range [min=1,
    max=1].
Why: Before opset 13 the axes of Unsqueeze are an attribute.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 12]>
main () => (float[1,?] y1)
   <float[1] c0 = {1}>
{
   y0 = SequenceConstruct (c0)
   y1 = ConcatFromSequence <axis: int = 1, new_axis: int = 1> (y0)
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
    if "has input size" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
