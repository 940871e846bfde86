"""`argmax` gives -1 if every element is the least of its dtype.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. The reducer starts from that value with the index -1, and keeps the lower index
    on a tie.
Expected: 0
Got: -1
Why: The result must be an index into the operand.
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
    def main(x: R.Tensor((2,), "uint8")):
        return R.argmax(x)


inputs = [np.array([0, 0], "uint8")]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = 0
got = main(*map(tvm.runtime.tensor, inputs)).numpy().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
