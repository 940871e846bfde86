"""A scaled MatMulInteger of int8 and uint8 no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: MatMulIntegerToFloatFusion. The fused operator has no kernel for these dtypes.
Expected: The results without optimisation.
Got: Failed to find kernel for com.microsoft.MatMulIntegerToFloat(1) (node:''
    ep:'CPUExecutionProvider'). Op with name () domain (com.microsoft) and type
    (MatMulIntegerToFloat) kernel is not supported in CPUExecutionProvider. Encountered followi
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (int8[1] x0, uint8[1] x1, float x2) => (float y3)
   <float c0 = {1}>
{
   y0 = MatMulInteger (x0, x1)
   y1 = Cast <to: int = 1> (y0)
   y2 = Mul (x2, c0)
   y3 = Mul (y1, y2)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([9], "int8"),
    "x1": np.array([4], "uint8"),
    "x2": np.array(1.0, "float32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
try:
    run(model, "ENABLE_ALL")
except Exception as error:
    if "kernel is not supported in CPUExecutionProvider" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
