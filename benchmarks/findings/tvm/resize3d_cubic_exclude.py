"""Cubic `resize3d` with `cubic_exclude` does not interpolate in depth.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.image.resize3d` computes the weights in depth from those of the width.
Expected: [-0.10135131  0.49999997  1.1013514 ]
Got: [-0.10135131  0.9999997   0.9999997 ]
Why: The data varies along one axis, and the result must be the same whether that is the width or
    the depth.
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
    def main(x: R.Tensor((1, 1, 2, 2, 2), "float32")):
        return R.image.resize3d(x, (3, 3, 3), method="cubic", cubic_exclude=1)


main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
ramp = np.broadcast_to(np.array([0, 1], "float32"), (1, 1, 2, 2, 2))
expected = main(tvm.runtime.tensor(ramp.copy())).numpy()[0, 0, 0, 0]
got = main(tvm.runtime.tensor(ramp.swapaxes(2, 4).copy())).numpy()[0, 0, :, 0, 0]
if not np.allclose(got, expected, atol=1e-3):
    sys.exit(f"FAULT: expected {expected}, got {got}")
