"""A Slice whose axes are an input is declared to slice the first axis.

Kind: invalid output
Versions: onnxslim 0.1.99, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: The shape inference of Slice. It takes unknown axes for the default ones.
Expected: A declared shape that the output has.
Got: an output is not of its declared type (its shape is (1, 0))
Why: An output must have the type that the model declares.
Found: by `termir fuzz --target onnxslim`
"""

import sys

import numpy as np
import onnx
import onnxruntime
import onnxslim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main (float[1,1] x0, int32[1] x1) => (float[?,?] y0)
   <int32[1] c0 = {2}, int32[1] c1 = {4}>
{
   y0 = Slice (x0, c0, c1, x1)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array([[0.0]], "float32"),
    "x1": np.array([-1], "int32"),
}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxslim.slim(model)
for output, got in zip(after.graph.output, run(after)):
    dims = output.type.tensor_type.shape.dim
    sizes = [dim.dim_value if dim.HasField("dim_value") else n for dim, n in zip(dims, got.shape)]
    if len(dims) != got.ndim or tuple(sizes) != got.shape:
        sys.exit(f"FAULT: {onnx.printer.to_text(after)} gives the shape {got.shape}")
