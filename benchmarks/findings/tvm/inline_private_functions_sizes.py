"""InlinePrivateFunctions leaves the size variables of the callee unbound.

Kind: invalid output
Versions: apache-tvm 0.27.0.post1
Blame: InlinePrivateFunctions. It does not substitute the sizes of the arguments.
Expected: A well-formed module.
Got: ValueError: Var n is not defined.
Why: The module is well formed and compiles without the pass, which must rewrite it or leave it
    alone.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T


@I.ir_module
class Module:
    @R.function(private=True)
    def zeros(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return R.zeros((n,), "float32")

    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return Module.zeros(x)


tvm.compile(Module, "llvm")
after = relax.transform.InlinePrivateFunctions()(Module)
try:
    relax.analysis.well_formed(after)
except Exception as error:
    if "is not defined" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
