"""The inverse indices of `unique` have another rank than their type.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1, numpy 2.4.6
Blame: `relax.run.unique`, which returns what NumPy 2 does: indices in the shape of the operand.
Expected: 1
Got: 2
Why: The result must have the type that TVM infers for the call.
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
    def main(x: R.Tensor((2, 2), "float32")):
        return R.unique(x, return_inverse=True)


inputs = [np.arange(4, dtype="float32").reshape(2, 2)]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = Module["main"].ret_ty.fields[1].ndim
got = main(*map(tvm.runtime.tensor, inputs))[1].numpy().ndim
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
