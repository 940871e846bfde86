"""Shape is folded to a Constant that opsets below 12 do not have.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The folding of Shape, Size and Gather. It writes `value_ints` or `value_int`, whatever the
    opset. The folding of ConcatFromSequence and SplitToSequence ignores the opset too.
Expected: A valid model.
Got: Unrecognized attribute: value_ints for operator Constant
Why: Before opset 12 Constant has no such attributes.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 11]>
main (float[2] x0) => (int64[1] y0) {
   y0 = Shape (x0)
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
try:
    onnx.checker.check_model(after, full_check=True)
except Exception as error:
    if "ints for operator Constant" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
