"""A model with an optional value raises.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: `export_value_info_proto` of the exporter, which knows only tensors and sequences.
Expected: An optimised model.
Got: UnboundLocalError in export_value_info_proto: cannot access local variable 'onnx_tensor' where
    it is not associated with a value
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxslim`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (optional(float) y0)
   <float c0 = {1}>
{
   y0 = Optional (c0)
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
    if "where it is not associated with a value" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
