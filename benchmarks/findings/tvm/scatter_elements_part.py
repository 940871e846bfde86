"""`scatter_elements` writes to wrong places if the indices are narrower than the data.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `topi.scatter_elements` uses the extents of the indices as the strides of the
    data.
Expected: [[[1.0, 0.0], [1.0, 0.0]]]
Got: [[[1.0, 1.0], [0.0, 0.0]]]
Why: The documentation has `output[indices[i][j]][j] = updates[i][j]`, as ONNX does.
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
    def main(
        x: R.Tensor((1, 2, 2), "float32"),
        i: R.Tensor((1, 2, 1), "int64"),
        updates: R.Tensor((1, 2, 1), "float32"),
    ):
        return R.scatter_elements(x, i, updates, axis=0)


inputs = [
    np.zeros((1, 2, 2), "float32"),
    np.zeros((1, 2, 1), "int64"),
    np.ones((1, 2, 1), "float32"),
]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [[[1.0, 0.0], [1.0, 0.0]]]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
