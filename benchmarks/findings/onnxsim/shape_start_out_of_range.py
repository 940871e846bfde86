"""A Slice of a Shape whose `start` is below minus the rank reads out of bounds.

Kind: error
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_slice_after_shape. It does not clamp `start`, and reads before the first size.
Expected: One size.
Got: MemoryError in simplify: std::bad_alloc. What it reads is chance, so at times a segmentation
    fault or a wrong number of sizes.
Why: The specification clamps `start` to the range from 0 to the rank.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[3] x0) => (int64[?] y1)
   <int64[1] c0 = {0}, int64[1] c1 = {9}>
{
   y0 = Shape <start: int = -2> (x0)
   y1 = Slice (y0, c0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0, 2.0, 3.0], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


def attempt():
    try:
        [got] = run(onnxsim.simplify(model)[0])
    except MemoryError as error:
        sys.exit(f"FAULT: {error!r}")
    if got.tolist() != want.tolist():
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")


[want] = run(model)
child = multiprocessing.get_context("fork").Process(target=attempt, daemon=True)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {child.exitcode}")
sys.exit(child.exitcode)
