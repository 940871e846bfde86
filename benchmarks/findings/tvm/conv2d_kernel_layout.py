"""`conv2d` ignores the order of H and W in `kernel_layout`.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.nn.conv` takes the spatial axes in the order in which they come.
Expected: 2.0
Got: 1.0
Why: In the layout OIWH, the weight at [0, 0, 0, 1] is that of row 1 and column 0, as type inference
    has it.
Found: by comparing compiled results with termir's evaluator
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
    def main(x: R.Tensor((1, 1, 2, 2), "float32"), w: R.Tensor((1, 1, 2, 2), "float32")):
        return R.nn.conv2d(x, w, kernel_layout="OIWH")


inputs = [np.array([[[[0, 1], [2, 3]]]], "float32"), np.array([[[[0, 1], [0, 0]]]], "float32")]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = 2.0
got = main(*map(tvm.runtime.tensor, inputs)).numpy().item()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
