"""DataflowUseInplaceCalls raises if the first operand is a constant.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: DataflowUseInplaceCalls. Its in-place index counts the constant, which legalization has
    folded into the kernel.
Expected: A well-formed module.
Got: ValueError: In-place index 0 is out of range (must be between -1 and 0, inclusive, but is 1)
Why: The module is well formed and compiles without the pass, which must rewrite it or leave it
    alone.
Found: by `termir fuzz --target tvm`, with baits written from the rules of this pass
"""

import sys

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), "float32")):
        with R.dataflow():
            y = R.multiply(R.const(2.0, "float32"), R.exp(x))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.DataflowUseInplaceCalls()(Module)
except Exception as error:
    if "In-place index" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
