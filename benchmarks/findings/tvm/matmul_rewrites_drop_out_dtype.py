"""Rewrites of `matmul` drop its `out_dtype`.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: ExpandMatmulOfSum, which builds its new products without the attribute. So does
    ReorderTakeAfterMatmul.
Expected: [[400]]
Got: [[-112]]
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
    def main(x: R.Tensor((1, 1), "int8"), a: R.Tensor((1, 1), "int8")):
        with R.dataflow():
            y = R.matmul(x, a + a, out_dtype="int32")
            R.output(y)
        return y


def run(module):
    inputs = [np.array([[100]], "int8"), np.array([[2]], "int8")]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()


expected, got = run(Module), run(relax.transform.ExpandMatmulOfSum()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
