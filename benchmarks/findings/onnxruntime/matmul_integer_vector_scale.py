"""A scaled product of two integer vectors crashes.

Kind: crash
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: MatMulIntegerToFloatFusion. The fused kernel gets a scale of two elements for a scalar
    product.
Expected: The product times each scale.
Got: the process dies of a segmentation fault
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float x0, int8[2] x1) => (float[2] y3)
   <float[2] c0 = {1,-3}>
{
   y0 = Mul (c0, x0)
   y1 = MatMulInteger (x1, x1)
   y2 = Cast <to: int = 1> (y1)
   y3 = Mul (y0, y2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(3.0, "float32"),
    "x1": np.array([0, -4], "int8"),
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
