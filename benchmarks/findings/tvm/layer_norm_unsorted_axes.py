"""`layer_norm` over unsorted axes transposes gamma and beta.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.nn.layer_norm` sorts the axes, but not those of the parameters.
Expected: [[0.0, 2.0], [1.0, 3.0]]
Got: [[0.0, 1.0], [2.0, 3.0]]
Why: Type inference requires axis i of the parameters to be as long as `axes[i]` of the data. Where
    the sizes differ, the kernel reads out of bounds.
Found: by `termir fuzz --target tvm`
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
        x: R.Tensor((2, 2), "float32"),
        gamma: R.Tensor((2, 2), "float32"),
        beta: R.Tensor((2, 2), "float32"),
    ):
        return R.nn.layer_norm(x, gamma, beta, axes=[1, 0])


inputs = [
    np.ones((2, 2), "float32"),
    np.ones((2, 2), "float32"),
    np.array([[0, 1], [2, 3]], "float32"),
]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [[0.0, 2.0], [1.0, 3.0]]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
