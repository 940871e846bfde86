"""`mean` of int32 returns int64.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. It divides by an int64 count and does not convert back. `variance` and `std`
    share the code.
Expected: int32
Got: int64
Why: The result must have the type that TVM infers for the call.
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
    def main(x: R.Tensor((2,), "int32")):
        return R.mean(x)


inputs = [np.array([1, 3], "int32")]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = str(Module["main"].ret_ty.dtype)
got = main(*map(tvm.runtime.tensor, inputs)).numpy().dtype.name
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
