"""Folding a tensor of strings raises.

Kind: error
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: Constant folding and the exporter, which writes every tensor as raw data.
Expected: An optimised model.
Got: TypeError in make_tensor: Can not use raw_data to store string type.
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
main () => (string[?] y1)
   <string[1] c0 = {"B"}>
{
   y0 = StringNormalizer (c0)
   y1 = Identity (y0)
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
    if "data to store string type" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
