"""Resizing to a size of 1 with `align_corners` does not compile.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `get_inx` divides by the size less one.
Expected: It compiles.
Got: InternalError: Check failed: fb->value != 0 (0 vs. 0) : Divide by zero
Why: The operator accepts these operands and infers a type for the call. PyTorch gives the first
    element.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 1, 2, 2), "float32")):
        return R.image.resize2d(x, (1, 1), coordinate_transformation_mode="align_corners")


try:
    tvm.compile(Module, "llvm")
except Exception as error:
    if "Divide by zero" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
