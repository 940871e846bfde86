"""FuseTransposeMatmul raises on `x @ x.T`.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FuseTransposeMatmul. It takes two arguments from a fused function that has one parameter.
Expected: A well-formed module.
Got: IndexError: Index out of range. size: 1, got index 1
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
    def main(x: R.Tensor((2, 2), "float32")):
        with R.dataflow():
            y = R.matmul(x, R.permute_dims(x))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FuseTransposeMatmul()(Module)
except Exception as error:
    if "Index out of range" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
