"""A float divided by a constant zero does not compile.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. It inlines scalar constants, and the folder of TIR asserts that a float divisor
    is not zero. FoldConstant fails through it too.
Expected: It compiles.
Got: InternalError: Check failed: fb->value != 0 (0 vs. 0) : Divide by zero
Why: The quotient is an infinity, as it is if the operands are inputs.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main():
        return R.const(1.0, "float32") / R.const(0.0, "float32")


try:
    tvm.compile(Module, "llvm")
except Exception as error:
    if "Divide by zero" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
