"""A pool over a tensor without channels no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: NchwcTransformer. It takes 0 for a multiple of the block size.
Expected: An empty result, as without optimisation.
Got: invalid channel count
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[0,0,2,0] x0) => (float[0,0,2,0] y0) {
   y0 = AveragePool <kernel_shape: ints = [1, 1]> (x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((0, 0, 2, 0), "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    run(model, "ENABLE_ALL")
except Exception as error:
    if "invalid channel count" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
