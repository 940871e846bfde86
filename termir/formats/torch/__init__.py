"""PyTorch's exported programs and compiled graphs. PyTorch is imported on first use.

See docs/pytorch.md.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from termir.ir import Module
from termir.ops.aten import require_torch

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.fx import GraphModule

__all__ = ["backend", "from_exported", "load", "save", "to_exported"]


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


def backend(
    graph: GraphModule, inputs: Sequence[object], options: Mapping[str, object] | None = None
) -> Callable[..., object]:
    """`torch.compile(model, backend="termir", options=...)`; see `compiler.Options`."""
    from .compiler import compile_graph

    return compile_graph(graph, inputs, options or {})
