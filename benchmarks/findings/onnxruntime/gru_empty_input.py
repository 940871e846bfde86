"""GRU and LSTM abort the process on an empty input.

Kind: crash
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: The CPU kernels, with or without optimisation: "terminate called without an active
    exception".
Expected: An empty result, or an error.
Got: the process dies of SIGABRT
Why: A library must not end its caller's process on a model that onnx's checker accepts.
Found: by `termir fuzz --target onnxruntime`, as a crash while it drew a model
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,0,1] x0) => (float[1,1,0,1] y0)
   <float[1,3,1] c0 = {1,2,3}>
{
   y0 = GRU <hidden_size: int = 1> (x0, c0, c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((1, 0, 1), "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


child = multiprocessing.get_context("fork").Process(target=lambda: run(model), daemon=True)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {child.exitcode}")
