"""ConvertLayout raises on a pool in a blocked layout.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. `InferLayoutPool1d` and its like insist on the rank of a plain layout.
Expected: A well-formed module.
Got: InternalError: Check failed: tensor_ty->ndim == 3 (4 vs. 3) : Unsupported initial layout
Why: The module is well formed and compiles without the pass, which must rewrite it or leave it
    alone.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 1, 1, 2), "float32")):
        with R.dataflow():
            y = R.nn.max_pool1d(x, layout="NCW2c")
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "Unsupported initial layout" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
