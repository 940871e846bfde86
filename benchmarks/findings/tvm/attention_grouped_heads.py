"""`attention` reads the wrong keys and values if they have fewer heads than the queries.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `_te_attention` reshapes them as if they had as many.
Expected: [1.0, 1.0, 2.0, 2.0]
Got: [1.0, 2.0, 1.0, 2.0]
Why: Type inference accepts any divisor of the number of heads. With one key, each head must give
    the value of its batch.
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
    def main(q: R.Tensor((2, 1, 2, 1), "float16"), v: R.Tensor((2, 1, 1, 1), "float16")):
        return R.nn.attention(q, v, v)


inputs = [np.ones((2, 1, 2, 1), "float16"), np.array([1, 2], "float16").reshape(2, 1, 1, 1)]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [1.0, 1.0, 2.0, 2.0]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().ravel().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
