"""A Reshape at opsets below 14 gets the attribute `allowzero`.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: MaterializeReshapeShape. It writes allowzero=1, whatever the opset.
Expected: A valid model.
Got: Unrecognized attribute: allowzero for operator Reshape
Why: Reshape has `allowzero` only from opset 14.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 10]>
main (int64[1] x0) => (float[?] y0)
   <float c0 = {1}>
{
   y0 = Reshape (c0, x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1], "int64"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "allowzero for operator Reshape" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
