"""An input is renamed to the output that it turns out to equal.

Kind: invalid output
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_optional_get_element; also eliminate_sequence_at_construct and
    eliminate_loop_with_const_trip_count. They replace a graph output by a graph input.
Expected: A model that takes the same inputs.
Got: Required inputs (['y1']) are missing from input feed ([]).
Why: Callers feed inputs by name.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import sys
import traceback

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 13, opset_import: ["" : 18]>
main (float x0) => (float y1) {
   y0 = Optional (x0)
   y1 = OptionalGetElement (y0)
}
""")
onnx.checker.check_model(model, full_check=True)
inputs = {
    "x0": np.array(2.0, "float32"),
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
    if "are missing from input feed" not in traceback.format_exc():
        raise
    sys.exit(f"FAULT: {error!r}")
