"""A MaxPool whose window is larger than its input dies of a division by zero.

Kind: crash
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: NchwcTransformer, and the pooling kernel that it chooses. It needs a CPU for which
    onnxruntime has that layout.
Expected: An empty result, as without optimisation, or an error.
Got: the process dies of SIGFPE
Why: A library must not end its caller's process on a model that onnx's checker accepts.
Found: by `termir fuzz --target onnxruntime`
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,16,1,1] x0) => (float[1,16,0,0] y0) {
   y0 = MaxPool <kernel_shape: ints = [3, 3], strides: ints = [2, 2]> (x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(
        [
            [
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
                [[1.0]],
            ]
        ],
        "float32",
    ),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
child = multiprocessing.get_context("fork").Process(
    target=lambda: run(model, "ENABLE_ALL"), daemon=True
)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {child.exitcode}")
