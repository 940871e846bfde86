"""Merging a graph output with an equal node drops the output's shape.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: CommonSubexpressionEliminationPass of onnx-ir. The new output takes the type of the node that
    is kept, which may have no shape.
Expected: A valid model.
Got: Field 'shape' of 'type' is required but missing.
Why: The outputs of a main graph must have a shape, as the original's do.
Found: by `termir fuzz --target onnxscript`, with a bait of this shape written from the targets'
    rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1] x0) => (float[1,1] y1, float[1,1] y2) {
   y0 = MeanVarianceNormalization <axes: ints = [0, 1]> (x0)
   y1 = MeanVarianceNormalization <axes: ints = [0, 1]> (x0)
   y2 = Neg (y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[1.0]], "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "is required but missing" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
