"""SplitToSequence raises if `split` is a scalar input.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of SplitToSequence. It reads `split_value.ndim` where only the shape is known.
Expected: An optimised model.
Got: AttributeError in split_to_sequence: 'NoneType' object has no attribute 'ndim'
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1] x0, int64 x1) => (seq(float[?]) y0) {
   y0 = SplitToSequence (x0, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0], "float32"),
    "x1": np.array(1, "int64"),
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
    if "'NoneType' object has no attribute 'ndim'" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
