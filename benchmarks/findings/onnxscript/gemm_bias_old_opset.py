"""A Gemm at opsets below 11 loses an operand that it requires.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: RemoveOptionalBiasFromGemm. It drops a bias of zeros, whatever the opset.
Expected: A valid model.
Got: Node(node_Gemm_0) with schema(::Gemm:7) has input size 2 not in range [min=3, max=3].
Why: C is optional only from opset 11.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 8]>
main (float[1,1] x0) => (float[1,1] y0)
   <float[1,1] c0 = {3}, float c1 = {0}>
{
   y0 = Gemm (x0, c0, c1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[0.0]], "float32"),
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
    if "schema(::Gemm:7) has input size 2" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
