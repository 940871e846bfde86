"""An input loses its default when its last use is folded, and must then be fed.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: `_clear_unused_initializers` of constant folding. It also removes initializers that are graph
    inputs.
Expected: A model that still runs without the input.
Got: Required inputs (['x0']) are missing from input feed ([]).
Why: An input that has an initializer is optional.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 13, opset_import: ["" : 18]>
main (float[1] x0) => (int64[1] y0)
   <float[1] x0 = {0}>
{
   y0 = Shape (x0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {}


def run(model, level="DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_{level}")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    used = {each.name for each in model.graph.input}
    return session.run(None, {name: inputs[name] for name in inputs if name in used})


expected = run(model)
after = onnxscript.optimizer.optimize(model)
try:
    run(after)
except Exception as error:
    if "are missing from input feed" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
