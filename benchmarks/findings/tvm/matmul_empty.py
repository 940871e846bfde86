"""`matmul` over a symbolic axis of size 0 returns uninitialised memory.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. The result is set to zero in the first step of the sum, and there is none.
Expected: [[0.0, 0.0]]
Got: [[1.0, 1.0]]
Why: An empty sum is 0, as it is if the size is static. The script runs the kernel on a result that
    holds ones.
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
    def main(a: R.Tensor((1, "k"), "float32"), b: R.Tensor(("k", 2), "float32")):
        return R.matmul(a, b)


kernel = relax.transform.LegalizeOps()(Module)["matmul"].with_attr("global_symbol", "main")
tensors = [tvm.runtime.tensor(np.ones(shape, "float32")) for shape in ((1, 0), (0, 2), (1, 2))]
tvm.compile(kernel, "llvm")(*tensors)
expected, got = [[0.0, 0.0]], tensors[2].numpy().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
