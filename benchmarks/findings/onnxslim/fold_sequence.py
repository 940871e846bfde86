"""Folding a constant sequence raises.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: `fold_constants`. It asks the list that onnxruntime returns for `nbytes`.
Expected: An optimised model.
Got: AttributeError in fold_constants: 'list' object has no attribute 'nbytes'
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxslim`, with a bait of this shape written from the targets' rules
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (seq(float[4]) y1)
   <float[4] c0 = {1,2,3,4}>
{
   y0 = SequenceConstruct (c0)
   y1 = SequenceMap (y0) <body: graph = body (float[4] s4) => (float[?] s5) {
      s5 = Identity (s4)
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
    if "'list' object has no attribute 'nbytes'" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
