"""A LayerNormalization whose bias is left out by an empty name crashes.

Kind: crash
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: SkipLayerNormFusion. It looks at the bias of each LayerNormalization, also if its name is
    empty.
Expected: The results without optimisation.
Got: the process dies of a segmentation fault
Why: An optional operand may be left out by an empty name.
Found: by `termir fuzz --target onnxruntime`
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1] x0) => (float[1] y0)
   <float c0 = {1}>
{
   y0 = LayerNormalization (x0, c0, "")
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


def attempt():
    [got] = run(model, "ENABLE_ALL")
    if got.shape != want.shape or not np.allclose(got, want, 1e-4, 1e-4, equal_nan=True):
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")


[want] = run(model)
child = multiprocessing.get_context("fork").Process(target=attempt, daemon=True)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {child.exitcode}")
sys.exit(child.exitcode)
