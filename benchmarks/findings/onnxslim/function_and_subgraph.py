"""A model with a local function and an If recurses without end.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The graph's walk over subgraphs and functions: a subgraph shares the functions of the main
    graph.
Expected: An optimised model.
Got: RecursionError: maximum recursion depth exceeded while calling a Python object
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxslim`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18, "local" : 1]>
main () => (float y0)
   <bool c0 = {1}, float c1 = {2}>
{
   y0 = If (c0) <else_branch: graph = body () => (float[] s5) {
      s5 = Identity (c1)
   }, then_branch: graph = body () => (float[] s7) {
      s7 = Identity (c1)
   }>
}
<
  domain: "local",
  opset_import: ["" : 15]
>
f <axis>(p0, p1) => (r0)
{
   r0 = Concat <axis: int = @axis> (p0, p1)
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
    if "maximum recursion depth exceeded while calling a P" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
