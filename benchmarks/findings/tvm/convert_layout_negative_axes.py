"""ConvertLayout raises on `permute_dims` with a negative axis.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. `InferLayoutPermuteDims` spells the axes as letters without normalising them.
Expected: A well-formed module.
Got: InternalError: Invalid layout @A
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
    def main(x: R.Tensor((2, 2), "float32")):
        with R.dataflow():
            y = R.permute_dims(x, [-1, 0])
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "Invalid layout" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
