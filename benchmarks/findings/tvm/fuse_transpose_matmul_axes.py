"""FuseTransposeMatmul raises on a `permute_dims` without axes that is not of a matrix.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FuseTransposeMatmul. Its check lists `axes`, which is None, and for a vector it indexes past
    the rank.
Expected: A well-formed module.
Got: TypeError: 'NoneType' object is not iterable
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
    def main(x: R.Tensor((2, 2), "float32"), w: R.Tensor((2, 2, 2), "float32")):
        with R.dataflow():
            y = R.matmul(x, R.permute_dims(w))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FuseTransposeMatmul()(Module)
except Exception as error:
    if "'NoneType' object is not iterable" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
