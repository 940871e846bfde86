"""CombineParallelMatmul takes a size variable for a weight.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: CombineParallelMatmul. The matcher of `RewriteBindings` counts the variables of a type among
    the operands of a call.
Expected: A well-formed module.
Got: TypeError: Cannot treat type `ir.PrimType` as type `relax.TensorType`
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
    def main(x: R.Tensor(("n", 1), "float32"), a: R.Tensor((1, 1), "float32")):
        with R.dataflow():
            y = R.matmul(x, a) + R.matmul(x, R.const([[1.0]], "float32"))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.CombineParallelMatmul()(Module)
except Exception as error:
    if "PrimType" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
