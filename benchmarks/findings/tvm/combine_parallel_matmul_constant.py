"""CombineParallelMatmul raises on any product whose left operand is a constant.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: CombineParallelMatmul. `GetBranchInfo` casts the operand to `Var`.
Expected: A well-formed module.
Got: TypeError: Cannot treat type `ir.GenericConst` as type `ir.Var`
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
    def main(x: R.Tensor((1, 1), "float32")):
        with R.dataflow():
            y = R.matmul(R.const([[1.0]], "float32"), x)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.CombineParallelMatmul()(Module)
except Exception as error:
    if "Cannot treat type" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
