"""ScatterND raises if the first axis is dynamic.

Kind: error
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: ScatterAllStatic. Its check calls `range` on a symbolic size.
Expected: An optimised model.
Got: TypeError in check: 'SymbolicDim' object cannot be interpreted as an integer
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (float[V5_0] x0) => (float[V5_0] y0)
   <int64[5,1] c0 = {2,1,3,0,4}>
{
   y0 = ScatterND (x0, c0, x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0, 3.0, 0.0, 1.0, 1.0], "float32"),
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
    if "object cannot be interpreted as an integer" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
