"""`resize3d` applies the region of interest to the wrong axes.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.image.resize3d` takes `roi[0]` for the width and `roi[2]` for the depth.
Expected: [4.0, 5.0, 6.0, 7.0, 4.0, 5.0, 6.0, 7.0]
Got: [1.0, 1.0, 3.0, 3.0, 5.0, 5.0, 7.0, 7.0]
Why: `roi` is documented as [start_d, start_h, start_w, end_d, end_h, end_w].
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
        return R.image.resize3d(
            x,
            (2, 2, 2),
            (1.0, 0.0, 0.0, 1.0, 1.0, 1.0),
            coordinate_transformation_mode="tf_crop_and_resize",
        )


inputs = [np.arange(8, dtype="float32").reshape(1, 1, 2, 2, 2)]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [4.0, 5.0, 6.0, 7.0, 4.0, 5.0, 6.0, 7.0]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().ravel().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
