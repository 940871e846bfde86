"""An empty constant is dropped from a Concat although it is not empty along the axis.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_nop_with_unit. It counts elements, and the input then gets the type of the Concat.
Expected: A model that takes the same inputs.
Got: Got invalid dimensions for input: x0 for the following indices
Why: A tensor of shape [2, 2, 3, 0] adds 2 to the size of axis 1.
Found: by `termir fuzz --target onnxsim`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 10, opset_import: ["" : 18]>
main (float[2,3,3,0] x0) => (float[2,3,0] y1)
   <float[2,2,3,0] c0 = {}, int64 c1 = {2}>
{
   y0 = Concat <axis: int = 1> (x0, c0)
   y1 = Gather <axis: int = 1> (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((2, 3, 3, 0), "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxsim.simplify(model)[0]
try:
    run(after)
except Exception as error:
    if "for the following indices" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
