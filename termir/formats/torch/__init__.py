"""PyTorch's exported programs. PyTorch is imported on first use.

See docs/pytorch.md.
"""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from termir.ir import Module
from termir.ops.aten import require_torch

if TYPE_CHECKING:
    from torch.export import ExportedProgram

__all__ = ["from_exported", "load", "save", "to_exported"]


def load(path: str | PathLike[str]) -> Module:
    """The program in a file of `torch.export.save`. Nothing in it is unpickled or executed."""
    require_torch()
    from . import archive

    return archive.load(path)


def save(module: Module, path: str | PathLike[str]) -> None:
    """Write what `to_exported` gives, for `torch.export.load`."""
    require_torch()
    from . import archive

    archive.save(module, path)


def from_exported(program: ExportedProgram) -> Module:
    """The function `main`, whose constants share their memory with the program's weights.

    It takes the program's inputs, flattened, and then the buffers that the program writes to. It
    gives the program's outputs, and then the new value of each input and buffer that is written.
    """
    from .read.program import read_program

    return read_program(program)


def to_exported(module: Module) -> ExportedProgram:
    """`main`, or the only function, with the functions that it calls inlined."""
    require_torch()
    from .write.program import write_program

    return write_program(module)
