"""A value that a subgraph reads is removed when the Shape of it is folded.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: ConstantFolding. It removes the producers of a folded node, and misses the use within the If.
Expected: The results without optimisation.
Got: Invalid model. Node input 'y0' is not a graph input, initializer, or output of a previous node.
Why: A subgraph may read the values of the graph around it.
Found: by `termir fuzz --target onnxruntime`, with a bait of this shape written from the targets'
    rules
"""

import sys
import traceback

import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (int64[4] y1, float[?,?,?,?] y2)
   <float c0 = {1}, bool c1 = {0}>
{
   y0 = RandomUniform <shape: ints = [6, 3, 4, 6]> ()
   y1 = Shape (y0)
   y2 = If (c1) <else_branch: graph = body () => (float[] s4) {
      s4 = Identity (y0)
   }, then_branch: graph = body () => (float[] s0) {
      s0 = Identity (c0)
   }>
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
    run(model, "ENABLE_ALL")
except Exception as error:
    if "or output of a previous node" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
