"""ConvertLayout raises on `dropout`.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. `dropout` has the layout rule of an operator with one result, but has two.
Expected: A well-formed module.
Got: InternalError: Check failed: (msgs[i].IsNested()) is false: Expected nested to match tuple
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
    def main(x: R.Tensor((1, 2, 2, 2), "float32"), w: R.Tensor((2, 2, 1, 1), "float32")):
        with R.dataflow():
            y = R.nn.dropout(R.nn.conv2d(x, w))[0]
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "Expected nested" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
