"""FastMathTransform raises on a call of a function.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FastMathTransform. It reads `call.op.name`, which only an operator has.
Expected: A well-formed module.
Got: AttributeError: 'GlobalVar' object has no attribute 'name'
Why: The module is well formed and compiles without the pass, which must rewrite it or leave it
    alone.
Found: by reading the source
"""

import sys

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def double(x: R.Tensor((2,), "float32")):
        return x + x

    @R.function
    def main(x: R.Tensor((2,), "float32")):
        with R.dataflow():
            y = Module.double(x)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FastMathTransform()(Module)
except Exception as error:
    if "no attribute 'name'" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
