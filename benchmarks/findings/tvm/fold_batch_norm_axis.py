"""FoldBatchnormToConv2D ignores the axis of the norm and the layout of the convolution.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: FoldBatchnormToConv2D. It adds the bias along axis 1 whatever those are. Nor does it read
    `center` and `scale`.
Expected: [0.0, 1.0, 1.0, 2.0]
Got: [0.0, 0.0, 2.0, 2.0]
Why: An optimisation must keep the results of a valid program.
Found: by `termir fuzz --target tvm`, with baits written from the rules of this pass
"""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

ONE = R.const(np.ones(2, "float32"))
TWO = R.const(np.array([1, 2], "float32"))
WEIGHT = R.const(np.ones((2, 1, 1, 1), "float32"))


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 2, 1, 1), "float32")):
        with R.dataflow():
            conv = R.nn.conv2d(x, WEIGHT, data_layout="NHWC")
            y = R.nn.batch_norm(conv, ONE, TWO, ONE, ONE, axis=3, epsilon=0.0, training=False)[0]
            R.output(y)
        return y


def run(module):
    inputs = [np.arange(2, dtype="float32").reshape(1, 2, 1, 1)]
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(*map(tvm.runtime.tensor, inputs)).numpy().ravel().tolist()


expected, got = run(Module), run(relax.transform.FoldBatchnormToConv2D()(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
