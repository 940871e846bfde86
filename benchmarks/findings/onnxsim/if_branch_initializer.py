"""Inlining a branch that has an initializer crashes.

Kind: crash
Versions: onnxsim 0.8.1, onnx 1.24.0, onnxruntime 1.32.0, numpy 2.4.6
Blame: eliminate_if_with_const_cond.
Expected: An optimised model.
Got: the process dies of a segmentation fault
Why: The model is valid, and it runs.
Found: by `termir fuzz --target onnxsim`, from a bait written after reading the target's rules
"""

import multiprocessing
import sys

import numpy as np
import onnx
import onnxruntime
import onnxsim

model = onnx.parser.parse_model("""
<ir_version: 9, opset_import: ["" : 18]>
main () => (float y0)
   <float c0 = {1}, bool c1 = {0}>
{
   y0 = If (c1) <else_branch: graph = body () => (float[] s22)
      <float s19 = {1}>
{
      s22 = Add (s19, s19)
   }, then_branch: graph = body () => (float[] s44) {
      s44 = Identity (c0)
   }>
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


def attempt():
    [got] = run(onnxsim.simplify(model)[0])
    if got.shape != want.shape or not np.allclose(got, want, 1e-4, 1e-4, equal_nan=True):
        sys.exit(f"FAULT: expected {want!r}, got {got!r}")


[want] = run(model)
child = multiprocessing.get_context("fork").Process(target=attempt, daemon=True)
child.start()
child.join(20)
if child.exitcode is None or child.exitcode < 0:
    sys.exit(f"FAULT: exit code {child.exitcode}")
sys.exit(child.exitcode)
