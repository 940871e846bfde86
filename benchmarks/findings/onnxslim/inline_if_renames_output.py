"""Inlining an If raises if its branch reads an initializer that is also a graph output.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The inlining of If in constant folding. It renames the outer initializer as if it were the
    branch's.
Expected: An optimised model.
Got: KeyError in update_outputs_dims: 'c2_subg_0_body'
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxslim`, with a bait of this shape written from the targets' rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 14, opset_import: ["" : 18]>
main () => (int64 c2, bool y1)
   <int64 c0 = {2}, bool c1 = {1}, int64 c2 = {3}, bool c3 = {0}>
{
   y0, y1 = If (c1) <else_branch: graph = body () => (int64[] s18, bool[] s19) {
      s18 = Identity (c0)
      s19 = Identity (c3)
   }, then_branch: graph = body () => (int64[] s15, bool[] s17) {
      s15 = Identity (c2)
      s17 = Identity (c3)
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
    onnxslim.slim(model)
except Exception as error:
    if "KeyError: 'c2_subg_" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
