"""An input that is also an output is renamed.

Kind: invalid output
Versions: onnxscript 0.7.2, onnx-ir 1.2.0, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: OutputFixPass of onnx-ir. It gives the name to a new Identity, and calls the input `x0_orig`.
Expected: A model that takes the same inputs.
Got: Required inputs (['x0_orig']) are missing from input feed ([]).
Why: Callers feed inputs by name, and an input may be an output.
Found: by `termir fuzz --target onnxscript`
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer

model = onnx.parser.parse_model("""
<ir_version: 11, opset_import: ["" : 18]>
main (float x0) => (float x0) {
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
    run(after)
except Exception as error:
    if "are missing from input feed" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
