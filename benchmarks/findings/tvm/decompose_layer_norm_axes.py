"""DecomposeOpsForTraining applies the gamma and beta of `layer_norm` along the last axes.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: DecomposeOpsForTraining. `DecomposeLayerNorm` does not align them with `axes`.
Expected: [[0.0, 0.0], [2.0, 2.0]]
Got: [[0.0, 0.0], [0.0, 2.0]]
Why: An optimisation must keep the results of a valid program.
Found: by reading the source
"""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 2), "float32"), gamma: R.Tensor((2,), "float32")):
        with R.dataflow():
            y = R.nn.layer_norm(x, gamma, gamma, axes=[0], epsilon=0.0)
            R.output(y)
        return y


def run(module):
    inputs = [np.arange(4, dtype="float32").reshape(2, 2), np.arange(2, dtype="float32")]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()


expected, got = run(Module), run(relax.transform.DecomposeOpsForTraining()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
