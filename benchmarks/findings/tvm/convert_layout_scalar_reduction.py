"""ConvertLayout raises on a reduction of a scalar.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. The layout rule of the reductions takes the layout of a scalar, which has no
    axes, for an unknown one.
Expected: A well-formed module.
Got: InternalError: Check failed: (res != std::string::npos) is false: Invalid SLayout:can't find u
    in source layout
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
    def main(x: R.Tensor((), "float32")):
        with R.dataflow():
            y = R.sum(R.sum(x))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "can't find u" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
