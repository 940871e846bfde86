"""StaticPlanBlockMemory reuses storage that a branch allocates.

Kind: crash
Versions: apache-tvm 0.27.0.post1
Blame: StaticPlanBlockMemory, in the default pipeline. Code after the `if` uses the storage even if
    the branch was not taken.
Expected: -2
Got: A segmentation fault.
Why: The program is valid, and runs with that pass disabled.
Found: by `termir fuzz --target tvm`
"""

import multiprocessing
import sys

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(c: R.Tensor((), "bool"), x: R.Tensor((2,), "float32")):
        if c:  # noqa: SIM108 (TVMScript)
            y = R.sum(R.exp(x))
        else:
            y = R.sum(R.negative(x))
        return y


def attempt():
    main = relax.VirtualMachine(tvm.compile(Module, "llvm"), tvm.cpu())["main"]
    got = main(tvm.runtime.tensor(np.array(False)), tvm.runtime.tensor(np.ones(2, "float32")))
    if got.numpy() != -2:
        sys.exit(f"FAULT: expected -2, got {got}")


if __name__ == "__main__":
    child = multiprocessing.Process(target=attempt)
    child.start()
    child.join()
    if child.exitcode < 0:
        sys.exit(f"FAULT: the process died of signal {-child.exitcode}")
    sys.exit(child.exitcode)
