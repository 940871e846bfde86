"""`median` over several axes returns a tuple where its type is a tensor.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `_te_median` sorts along `axis[0]` alone, and returns values and indices.
Expected: Tensor
Got: Array
Why: The operator accepts a list of axes, and infers one tensor for them. If it has no kernel for
    that, an error is due.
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
    def main(x: R.Tensor((2, 3, 1), "float32")):
        return R.median(x, axis=[1, 2])


inputs = [np.arange(6, dtype="float32").reshape(2, 3, 1)]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = "Tensor"
got = main(*map(tvm.runtime.tensor, inputs)).__class__.__name__
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
