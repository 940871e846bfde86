"""`median` over several axes returns a tuple where its type is a tensor.

Kind: wrong result
Versions: apache-tvm 0.27.0.post1
Blame: LegalizeOps. `_te_median` sorts along `axis[0]` alone, and returns values and indices.
Expected: The tensor [1, 4], or an error.
Got: An Array of two tensors.
Why: The operator accepts a list of axes, and infers one tensor for them. If it has no kernel for
    that, an error is due.
Found: by comparing compiled results with termir's evaluator
"""

import re
import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import relax as R

x, builder = relax.Var("x", R.Tensor((2, 3, 1), "float32")), relax.BlockBuilder()
try:
    with builder.function("main", [x]):
        builder.emit_func_output(R.median(x, axis=[1, 2]))
    built = tvm.compile(builder.get(), "llvm")
except (RuntimeError, TypeError, ValueError) as error:
    if not re.search("median|axis|axes", str(error), re.IGNORECASE):
        raise
    sys.exit()  # a refusal of several axes is a fix
main = relax.VirtualMachine(built, tvm.cpu())["main"]
got = main(tvm.runtime.tensor(np.arange(6, dtype="float32").reshape(2, 3, 1)))
got = got.numpy().tolist() if isinstance(got, tvm.runtime.Tensor) else type(got).__name__
if got != [1, 4]:
    sys.exit(f"FAULT: expected [1, 4], got {got}")
