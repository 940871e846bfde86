"""InlinePrivateFunctions splits a dataflow block and leaves its variables local.

Kind: invalid output
Versions: apache-tvm 0.27.0.post1
Blame: InlinePrivateFunctions. It splices the plain blocks of the callee into the dataflow block of
    the caller.
Expected: A well-formed module.
Got: ValueError: DataflowVar before is not defined.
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
    @R.function(private=True)
    def double(x: R.Tensor((2,), "float32")):
        y = x + x
        return y

    @R.function
    def main(x: R.Tensor((2,), "float32")):
        with R.dataflow():
            before = R.exp(x)
            y = before + Module.double(x)
            R.output(y)
        return y


tvm.compile(Module, "llvm")
after = relax.transform.InlinePrivateFunctions()(Module)
try:
    relax.analysis.well_formed(after)
except Exception as error:
    if "is not defined" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
