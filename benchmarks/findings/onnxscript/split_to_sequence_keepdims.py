"""SplitToSequence with `split` and keepdims=0 has its parts squeezed.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of SplitToSequence. It obeys `keepdims` although `split` is given.
Expected: A part with all its axes.
Got: output 0 should have shape (1,) and dtype float32, but has shape () and dtype float32. A
    warning about the shape is logged.
Why: The specification says that `keepdims` is ignored if `split` is given.
Found: by `termir fuzz --target onnxscript`, with a bait of this shape written from the targets'
    rules
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[2] x0) => (float[?] y1)
   <int64[2] c0 = {1,1}, int64 c1 = {0}>
{
   y0 = SplitToSequence <keepdims: int = 0> (x0, c0)
   y1 = SequenceAt (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([1.0, 2.0], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
for want, got in zip(expected, run(after), strict=True):
    try:
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)
    except AssertionError:
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")
