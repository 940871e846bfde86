"""`pixel_shuffle` crashes the compiler if the number of channels is symbolic.

Kind: crash
Versions: apache-tvm 0.27.0.post1
Blame: The type inference of `pixel_shuffle`, which reads the channels as a constant without
    checking that they are one.
Expected: A call with c // 4 channels, or an error.
Got: A segmentation fault.
Why: Symbolic sizes are valid, and at worst an error is due.
Found: by `termir fuzz --target tvm`
"""

import contextlib
import multiprocessing
import sys

from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((1, "c", 1, 1), "float32")):
        return x


def attempt():
    x = Module["main"].params[0]
    with contextlib.suppress(RuntimeError, TypeError, ValueError):  # a refusal is a fix
        relax.BlockBuilder().normalize(relax.op.nn.pixel_shuffle(x, 2))


if __name__ == "__main__":
    child = multiprocessing.Process(target=attempt)
    child.start()
    child.join()
    if child.exitcode < 0:
        sys.exit(f"FAULT: the process died of signal {-child.exitcode}")
    sys.exit(child.exitcode and 2)
