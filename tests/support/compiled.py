"""Running a module as TVM compiles it."""

import numpy as np

import termir
from tests.conformance.programs import read_with_tvm


def compiled_by_tvm(module):
    """A function like `termir.run`, without its first argument."""
    import tvm

    theirs = read_with_tvm(termir.dumps(module, "tvmscript"))
    machine = tvm.relax.VirtualMachine(tvm.compile(theirs, "llvm"), tvm.cpu())

    def sent(value):
        return (
            tvm.runtime.tensor(value) if isinstance(value, np.ndarray) else tuple(map(sent, value))
        )

    def received(value):
        return value.numpy() if hasattr(value, "numpy") else tuple(map(received, value))

    return lambda *args, entry="main": received(machine[entry](*map(sent, args)))
