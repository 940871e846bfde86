"""`eye_like` ignores `dtype`.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. It uses the dtype of the operand.
Expected: int32
Got: float32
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
        return R.eye_like(x, dtype="int32")


inputs = [np.arange(4, dtype="float32").reshape(2, 2)]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = "int32"
got = main(*map(tvm.runtime.tensor, inputs)).numpy().dtype.name
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
