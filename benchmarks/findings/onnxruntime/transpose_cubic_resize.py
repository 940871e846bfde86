"""A cubic Resize after a Transpose no longer loads.

Kind: invalid output
Versions: onnxruntime 1.32.0, onnx 1.24.0, numpy 2.4.6
Blame: The transpose optimiser. It moves the Transpose past the Resize, whose kernel then refuses
    the scales.
Expected: The results without optimisation.
Got: Exception during initialization: [with KernelInfoType = onnxruntime::OpKernelInfo]
    [ONNXRuntimeError] : 1 : FAIL : upsamplebase.h:579 ScalesValidation 'Cubic' mode only supports
Why: The model is valid, and it runs unoptimised.
Found: by `termir fuzz --target onnxruntime`, from a bait in the shape of the fusion
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[0,2,0,0] x0) => (int64[0,0,0,2] y1)
   <float[4] c0 = {1,1,1.5,0.5}>
{
   y0 = Transpose <perm: ints = [0, 2, 3, 1]> (x0)
   y1 = Cast <to: int = 7> (y0)
   y2 = Resize <mode: string = "cubic"> (y0, "", c0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.zeros((0, 2, 0, 0), "float32"),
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
    if "'Cubic' mode only supports" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
