"""CombineParallelMatmul concatenates biases that broadcast.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: CombineParallelMatmul. It never checks that each bias is as wide as its product, so the
    biases land on other columns, or do not fit.
Expected: [[11.0, 11.0]]
Got: [[11.0, 21.0]]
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
    def main(
        x: R.Tensor((1, 1), "float32"),
        a: R.Tensor((1, 2), "float32"),
        b: R.Tensor((1, 1), "float32"),
        c: R.Tensor((1,), "float32"),
        d: R.Tensor((2,), "float32"),
    ):
        with R.dataflow():
            y = (R.matmul(x, a) + c, R.matmul(x, b) + d)
            R.output(y)
        return y


def run(module):
    inputs = [
        np.ones((1, 1), "float32"),
        np.ones((1, 2), "float32"),
        np.ones((1, 1), "float32"),
        np.array([10], "float32"),
        np.array([20, 30], "float32"),
    ]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs))[0].numpy().tolist()


expected, got = run(Module), run(relax.transform.CombineParallelMatmul()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
