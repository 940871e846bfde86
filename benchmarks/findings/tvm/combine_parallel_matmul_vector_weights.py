"""CombineParallelMatmul raises on weights that are vectors.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: CombineParallelMatmul. `rhs_dim - 2` wraps around in `batch_dims_compatible`.
Expected: A well-formed module.
Got: IndexError: Index 1 out of bounds 1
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
    def main(
        x: R.Tensor((2, 2), "float32"), a: R.Tensor((2,), "float32"), b: R.Tensor((2,), "float32")
    ):
        with R.dataflow():
            y = R.matmul(x, a) + R.matmul(x, b)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.CombineParallelMatmul()(Module)
except Exception as error:
    if "out of bounds" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
