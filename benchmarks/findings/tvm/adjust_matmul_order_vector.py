"""AdjustMatmulOrder reassociates products with a vector.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: AdjustMatmulOrder. A product with a 1-D operand drops an axis, so it is not associative. With
    other shapes the same cause raises, changes the rank or, for `v @ (M @ v)`, crashes.
Expected: [[6.0, 7.0], [22.0, 27.0]]
Got: [[6.0, 10.0], [22.0, 26.0]]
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
        a: R.Tensor((2, 2), "float32"),
        v: R.Tensor((2,), "float32"),
        b: R.Tensor((2, 2, 2), "float32"),
    ):
        with R.dataflow():
            y = R.matmul(a, R.matmul(v, b))
            R.output(y)
        return y


def run(module):
    inputs = [
        np.arange(4, dtype="float32").reshape(2, 2),
        np.arange(2, dtype="float32"),
        np.arange(8, dtype="float32").reshape(2, 2, 2),
    ]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()


expected, got = run(Module), run(relax.transform.AdjustMatmulOrder()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
