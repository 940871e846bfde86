"""FuseTransposeMatmul raises if the transpose has another use.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FuseTransposeMatmul. The fused function then returns a tuple, which it takes for a tensor.
Expected: A well-formed module.
Got: AttributeError: 'TupleType' object has no attribute 'dtype'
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
    def main(x: R.Tensor((2, 2), "float32"), w: R.Tensor((2, 2), "float32")):
        with R.dataflow():
            t = R.permute_dims(w)
            y = R.matmul(x, t) + t
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FuseTransposeMatmul()(Module)
except Exception as error:
    if "'TupleType' object has no attribute 'dtype'" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
