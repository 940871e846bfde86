"""`layer_norm` ignores `center` and `scale`.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. It does not pass them on. Nor does it for `group_norm` and `instance_norm`.
Expected: [-1.0, 1.0]
Got: [0.0, 2.0]
Why: The documentation says that `center` tells whether beta is added.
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
    def main(
        x: R.Tensor((2,), "float32"),
        gamma: R.Tensor((2,), "float32"),
        beta: R.Tensor((2,), "float32"),
    ):
        return R.nn.layer_norm(x, gamma, beta, axes=[0], epsilon=0.0, center=False)


inputs = [np.array([0, 2], "float32"), np.ones((2,), "float32"), np.ones((2,), "float32")]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [-1.0, 1.0]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
