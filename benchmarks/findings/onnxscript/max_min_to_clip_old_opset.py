"""Max and Min become a Clip that opsets below 11 do not have.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: FuseMaxMinToClip. It gives the bounds as operands, whatever the opset.
Expected: A valid model.
Got: Node(node_Clip_0) with schema(::Clip:6) has input size 3 not in range [min=1, max=1].
Why: Before opset 11 the bounds of Clip are attributes.
Found: by `termir fuzz --target onnxscript`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 9]>
main (float x0) => (float y1)
   <float c0 = {1}, float c1 = {1}>
{
   y0 = Max (x0, c0)
   y1 = Min (y0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(1.0, "float32"),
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
    if "schema(::Clip:6) has input size 3" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
