"""FuseOps raises on a dataflow block in a branch.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FuseOps. It leaves a binding there out of its groups, and then looks for its group.
Expected: A well-formed module.
Got: InternalError: Check failed: (it_group != obj2group_.end()) is false: Variable _unused could
    not be found in any group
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
    def main(c: R.Tensor((), "bool"), x: R.Tensor((2,), "float32")):
        if c:
            with R.dataflow():
                _unused = R.const(0.0, "float32")
                R.output()
            y = x
        else:
            y = x
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FuseOps()(Module)
except Exception as error:
    if "could not be found in any group" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
