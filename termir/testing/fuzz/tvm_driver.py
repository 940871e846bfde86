"""Reads, optimises and runs a program with TVM.

A finding has it as a script, with the text of `vm` for its import, so that it needs only TVM and
NumPy. It then prints the results without and with the passes.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tvm
from tvm import relax

from termir.formats.tvm.vm import build, native, plain

_FUSION = ("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR")
_ARGUMENTS: dict[str, tuple[object, ...]] = {
    "ConvertLayout": ({"relax.nn.conv2d": ["NHWC", "OHWI"]},),
    "ConvertToDataflow": (1,),
}


def read(text: str) -> tvm.IRModule:
    return tvm.script.from_source(text)


def optimise(module: tvm.IRModule, passes: Sequence[str]) -> tvm.IRModule:
    steps = {"Fuse": _FUSION, "compile": ()}
    for name in passes:
        for step in steps.get(name, (name,)):
            module = getattr(relax.transform, step)(*_ARGUMENTS.get(step, ()))(module)
    return module


def execute(module: tvm.IRModule, inputs: Sequence[object], without: Sequence[str] = ()) -> object:
    return plain(build(module, without)["main"](*map(native, inputs)))


if __name__ == "__main__":
    folder = Path(__file__).parent
    program = (folder / "program.tvmscript").read_text("utf-8")
    arrays = list(np.load(folder / "inputs.npz").values())
    print("expected:", (folder / "expected.txt").read_text("utf-8"), end="")
    for chosen in ([], (folder / "passes.txt").read_text("utf-8").split()):
        print(f"after {chosen}:", execute(optimise(read(program), chosen), arrays))
