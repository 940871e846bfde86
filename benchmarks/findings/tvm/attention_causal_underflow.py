"""Causal `attention` gives NaN if the visible scores are well below zero.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `_te_attention` masks with 0 before it takes the maximum, so every exponential
    of a row underflows.
Expected: [1.0, 1.0]
Got: [nan, 1.0]
Why: The first query sees one key, so softmax gives that key the weight 1 whatever its score.
Found: by reading the source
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
    def main(q: R.Tensor((1, 2, 1, 1), "float16"), v: R.Tensor((1, 2, 1, 1), "float16")):
        return R.nn.attention(q, -q, v, causal_mask="TopLeft")


inputs = [np.full((1, 2, 1, 1), 5, "float16"), np.ones((1, 2, 1, 1), "float16")]
main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
expected = [1.0, 1.0]
got = main(*map(tvm.runtime.tensor, inputs)).numpy().ravel().tolist()
if got != expected:
    sys.exit(f"FAULT: expected {expected}, got {got}")
