"""Inlining an If moves a name outward that another subgraph defines.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_if_with_const_cond.
Expected: An optimised model.
Got: RuntimeError in simplify: Graph must be in single static assignment (SSA) form, however 's6'
    has been used as output names multiple times.
Why: Sibling subgraphs may use the same names.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[1,1] x0, float x1) => (seq(float[]) y2)
   <float c0 = {1}, bool c1 = {1}, float[1] c2 = {1}>
{
   y0 = If (c1) <else_branch: graph = body () => (float[] s10) {
      s10 = Identity (c0)
   }, then_branch: graph = body () => (float[] s14)
      <int64[1] s6 = {1}>
{
      s7 = ReduceMean (x0, s6)
      s14 = Identity (s7)
   }>
   y1 = SequenceConstruct (x1)
   y2 = SequenceMap (y1) <body: graph = body (float[] s0) => (float[] s7) {
      s6 = Cast <to: int = 1> (y0)
      s7 = MatMul (s6, c2)
   }>
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0]], "float32"),
    "x1": np.array(1.0, "float32"),
}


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
    if "has been used as output names multiple times" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
