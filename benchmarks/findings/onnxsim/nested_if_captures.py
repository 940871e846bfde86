"""Inlining nested Ifs leaves a name that nothing defines.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_if_with_const_cond. The inner branches still read the old name of a value of the
    outer branch.
Expected: An optimised model.
Got: RuntimeError in simplify: Nodes in a graph must be topologically sorted, however input 's3' of
    node
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (float y0)
   <float c0 = {1}, bool c1 = {0}, bool c2 = {0}, float c3 = {1}, float c4 = {1}>
{
   y0 = If (c2) <else_branch: graph = body () => (float[] s20) {
      s3 = Constant <value: tensor = float {0}> ()
      s18, s19 = If (c1) <else_branch: graph = body () => (float[] t15, float[] t16) {
         t15 = Identity (c0)
         t16 = Identity (s3)
      }, then_branch: graph = body () => (float[] t9, float[] t14) {
         t9 = Identity (c4)
         t14 = Identity (s3)
      }>
      s20 = Identity (s18)
   }, then_branch: graph = body () => (float[] s27) {
      s27 = Identity (c3)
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
    onnxsim.simplify(model)[0]
except Exception as error:
    if "Nodes in a graph must be topologically sorted" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
