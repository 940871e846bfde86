"""ReorderTakeAfterMatmul moves a `take` from the axis that is summed over.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: ReorderTakeAfterMatmul. It takes the last axis of the weights for the output axis, which for
    a vector it is not.
Expected: [2.0, 4.0]
Got: [3.0, 1.0]
Why: An optimisation must keep the results of a valid program.
Found: by `termir fuzz --target tvm`, with baits written from the rules of this pass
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
    def main(
        x: R.Tensor((2, 2), "float32"), w: R.Tensor((2,), "float32"), i: R.Tensor((2,), "int64")
    ):
        with R.dataflow():
            y = R.matmul(x, R.take(w, i, axis=0))
            R.output(y)
        return y


def run(module):
    inputs = [
        np.array([[1, 2], [3, 4]], "float32"),
        np.array([1, 0], "float32"),
        np.array([1, 0], "int64"),
    ]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()


expected, got = run(Module), run(relax.transform.ReorderTakeAfterMatmul()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
