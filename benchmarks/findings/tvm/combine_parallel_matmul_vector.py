"""CombineParallelMatmul raises if the shared operand is a vector.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: CombineParallelMatmul. The axis of its `split` ignores that a vector operand drops an axis.
Expected: A well-formed module.
Got: ValueError: In ir.Op(span=None, ty=ir.Type(span=None), name="relax.split", description="",
    arguments=(ir.ArgumentInfo(name="x", type_info="Tensor", description="The input tensor.")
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
    def main(
        v: R.Tensor((2,), "float32"), a: R.Tensor((2, 2), "float32"), b: R.Tensor((2, 2), "float32")
    ):
        with R.dataflow():
            y = R.matmul(v, a) + R.matmul(v, b)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.CombineParallelMatmul()(Module)
except Exception as error:
    if "out of range" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
