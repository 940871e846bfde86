"""A transpose of an empty tensor does not compile.

Kind: error
Versions: apache-tvm 0.27.0.post1
Blame: RewriteDataflowReshape, in the default pipeline. It makes a `reshape` of the kernel, and
    there a size of 0 means "as in the operand".
Expected: It compiles.
Got: ValueError: Reshape expects the new shape to be convertible from the old shape. However, the
    old shape is R.shape([1, 1, 0]), with product T.int64(0), while the new shape is R.shap
Why: Tensors may be empty, and the same program compiles outside a dataflow block.
Found: by `termir fuzz --target tvm`
"""

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, 1, 0), "float32")):
        with R.dataflow():
            t = R.permute_dims(x, [0, 2, 1])
            y = t + t
            R.output(y)
        return y


try:
    tvm.compile(Module, "llvm")
except Exception as error:
    if "Reshape expects" not in str(error):
        raise
    sys.exit(f"FAULT: {type(error).__name__}: {error}")
