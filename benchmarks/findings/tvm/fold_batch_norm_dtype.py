"""FoldBatchnormToConv2D raises on every dtype but float32.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: FoldBatchnormToConv2D. It makes epsilon a float32.
Expected: A well-formed module.
Got: TypeError: Binary operators must have the same datatype for both operands.  However,
    R.add(metadata["ir.GenericConst"][0], T.float32(1.0000000000000001e-05))
Why: The module is well formed and compiles without the pass, which must rewrite it or leave it
    alone.
Found: by `termir fuzz --target tvm`, with baits written from the rules of this pass
"""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

ONE = R.const(np.ones(1, "float16"))
WEIGHT = R.const(np.ones((1, 1, 1, 1), "float16"))


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 1, 1, 1), "float16")):
        with R.dataflow():
            y = R.nn.batch_norm(R.nn.conv2d(x, WEIGHT), ONE, ONE, ONE, ONE, 1, training=False)[0]
            R.output(y)
        return y


tvm.compile(Module, "llvm")
try:
    relax.transform.FoldBatchnormToConv2D()(Module)
except Exception as error:
    if "same datatype" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
