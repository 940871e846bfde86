"""`repeat` of a scalar does not compile.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. It flattens the operand starting from a first size that a scalar lacks.
Expected: It compiles.
Got: IndexError: Index out of range. size: 0, got index 0
Why: The operator accepts these operands and infers a type for the call.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((), "float32")):
        return R.repeat(x, 3)


try:
    tvm.compile(Module, "llvm")
except Exception as error:
    if "Index out of range" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
