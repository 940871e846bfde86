"""ConvertLayout reorders the result of `repeat` without an axis.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: ConvertLayout. The layout rule of `repeat` keeps its operand in NHWC, and then flattens it.
Expected: [0, 1, 2, 3], as without the pass.
Got: [0, 2, 1, 3]
Why: `repeat` without an axis flattens in row-major order, and a layout pass must keep values.
Found: by comparing compiled results with termir's evaluator
"""

import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 2, 1, 2), "float32"), w: R.Tensor((2, 2, 1, 1), "float32")):
        with R.dataflow():
            y = R.repeat(R.nn.conv2d(x, w), 1)
            R.output(y)
        return y


def run(module):
    x, w = np.arange(4, dtype="float32").reshape(1, 2, 1, 2), np.eye(2, dtype="float32")
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return main(tvm.runtime.tensor(x), tvm.runtime.tensor(w.reshape(2, 2, 1, 1))).numpy().tolist()


expected = run(Module)
got = run(relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(Module))
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
