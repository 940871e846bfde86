"""OptimizeLayoutTransform removes two transforms that are not inverses.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: OptimizeLayoutTransform. It compares only the shapes before and after.
Expected: [0.0, 2.0, 4.0, 6.0, 1.0, 3.0, 5.0, 7.0]
Got: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]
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
    def main(x: R.Tensor((2, 2, 2), "float32")):
        with R.dataflow():
            rotated = R.layout_transform(x, lambda i, j, k: (j, k, i))
            y = R.layout_transform(rotated, lambda i, j, k: (j, k, i))
            R.output(y)
        return y


def run(module):
    inputs = [np.arange(8, dtype="float32").reshape(2, 2, 2)]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().ravel().tolist()


expected, got = run(Module), run(relax.transform.OptimizeLayoutTransform()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
