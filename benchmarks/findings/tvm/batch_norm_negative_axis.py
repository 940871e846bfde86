"""`batch_norm` with a negative axis does not compile.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.nn.batch_norm` removes the axis from a list of axes without normalising
    it.
Expected: It compiles.
Got: ValueError: list.remove(x): x not in list
Why: Type inference accepts the axis, and the documentation says that -1 is the last one.
Found: by reading the source
"""

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2, 2), "float32"), v: R.Tensor((2,), "float32")):
        return R.nn.batch_norm(x, v, v, v, v, axis=-1)[0]


try:
    tvm.compile(Module, "llvm")
except Exception as error:
    if "not in list" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
