"""ConvertLayout raises on a `match_cast` to an unknown rank.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. It cannot convert between an unknown layout and a known one, and asserts that
    it never has to.
Expected: A well-formed module.
Got: InternalError: Check failed: (!NLayoutEqual()(from, LayoutDecision::InitUnknownDim()) &&
    !NLayoutEqual()(to, LayoutDecision::InitUnknownDim())) is false: Cannot convert when exactl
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
    def main(x: R.Tensor((1, 2, 2, 2), "float32"), w: R.Tensor((2, 2, 1, 1), "float32")):
        with R.dataflow():
            unranked = R.match_cast(R.nn.conv2d(x, w), R.Tensor(dtype="float32"))
            y = R.match_cast(unranked, R.Tensor((1, 2, 2, 2), "float32"))
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module)
except Exception as error:
    if "exactly one of the layouts" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
