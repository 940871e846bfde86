"""A LogSoftmax over one element raises at opsets below 9.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_nop_softmax. It writes ConstantOfShape, whatever the opset.
Expected: An optimised model.
Got: RuntimeError in simplify: No Op registered for ConstantOfShape with domain_version of 7
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxsim`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 7]>
main () => (float[1,1] y0)
   <float[1,1] c0 = {1}>
{
   y0 = LogSoftmax (c0)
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
    if "No Op registered for ConstantOfShape with domain" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
