"""ConvertLayout raises on `stack`.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. `InferLayoutStack` names the new axis "S", which the layout that the result is
    converted back to lacks.
Expected: A well-formed module.
Got: IndexError: Index -1 out of bounds 5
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
            conv = R.nn.conv2d(x, w)
            y = R.stack([conv, conv], axis=1)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "Index -1 out of bounds" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
