"""Inlining an If raises if a later branch uses the name of one of its initializers.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of If. It moves initializers outward under their names, and a folded node of the
    other If is registered under the same name.
Expected: An optimised model.
Got: ValueError in register_initializer: Initializer 's3' is already registered, but it is not the
    same object: existing={self._initializers[value.name]!r}, new=Value(name='s3',
    type=Tensor(BOOL), shape=Shape([]), const_value={Tensor<BOOL,[]>(array(False), name='s3')})
Why: Sibling subgraphs may use the same names.
Found: by `termir fuzz --target onnxscript`, with a bait of this shape written from the targets'
    rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0) => (float y0)
   <float c0 = {1}, bool c1 = {1}, float c2 = {1}, bool c3 = {0}, int64 c4 = {0}>
{
   y0 = If (c1) <else_branch: graph = body () => (float[] s5)
      <float s3 = {1}>
{
      s5 = Identity (s3)
   }, then_branch: graph = body () => (float[] s5)
      <int64 s3 = {-1}>
{
      s5 = Identity (c0)
   }>
   y1 = If (c3) <else_branch: graph = body () => (float[] s7)
      <int64 s2 = {2}>
{
      s3 = Equal (c4, s2)
      s7 = If (s3) <else_branch: graph = body () => (float[] t7) {
         t7 = Identity (x0)
      }, then_branch: graph = body () => (float[] t22) {
         t22 = Identity (x0)
      }>
   }, then_branch: graph = body () => (float[] s29) {
      s29 = Identity (c2)
   }>
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.0, "float32"),
}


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
    if "but it is not the same object" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
