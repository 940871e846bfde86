"""The archives of `torch.export.save`, read without the pickles and code that they may hold."""

from __future__ import annotations

import json
import zipfile
from os import PathLike, fspath

import torch
from torch._export.serde import schema, serialize
from torch.export.pt2_archive import PT2ArchiveReader, PT2ArchiveWriter, _package, constants
from torch.utils import _pytree as pytree

from termir.ir import Module, UnsupportedError
from termir.ops.aten.runtime import first_line
from termir.term import ParseError, TermirError, collector_paused

from ..files import replacing
from . import vetting
from .envelope import Envelope
from .read.program import read_program
from .write.program import flat_trees, write_program

_MODEL = "model"
_PROGRAM = constants.MODELS_FILENAME_FORMAT.format(_MODEL)
_TABLES = {
    constants.WEIGHTS_DIR: constants.WEIGHTS_CONFIG_FILENAME_FORMAT,
    constants.CONSTANTS_DIR: constants.CONSTANTS_CONFIG_FILENAME_FORMAT,
}


def load(path: str | PathLike[str]) -> Module:
    name = fspath(path)
    try:
        with open(name, "rb") as file:
            if not zipfile.is_zipfile(file):
                raise ParseError("it is not an archive of torch.export.save")
        with collector_paused():
            return _read(PT2ArchiveReader(name))
    except OSError as error:
        raise TermirError(f"cannot read {name}: {error.strerror}") from None
    except TermirError as error:
        error.message = f"{name}: {error.message}"
        raise
    except Exception as error:  # PyTorch's readers have no error of their own
        raise ParseError(f"{name}: PyTorch cannot read it: {first_line(error)}") from error


def _check_weights(reader: PT2ArchiveReader) -> None:
    for folder, table in _TABLES.items():
        if f"{folder}{_MODEL}.pt" in reader.get_file_names():
            raise UnsupportedError("its weights are pickled; export it with a newer PyTorch")
        config = _package._load_payload_config(reader, table.format(_MODEL)).config
        for name, entry in config.items():
            vetting.check_path(name)
            is_tensor = entry.path_name.startswith(("weight_", "tensor_"))
            if entry.use_pickle or not is_tensor:
                raise UnsupportedError(f"{name} is pickled, and unpickling it could run any code")


def _read(reader: PT2ArchiveReader) -> Module:
    """The sample inputs are pickled, and are left unread."""
    if _PROGRAM not in reader.get_file_names():
        raise ParseError("it holds no exported program")
    stored = serialize._bytes_to_dataclass(schema.ExportedProgram, reader.read_bytes(_PROGRAM))
    vetting.check_program(stored)
    _check_weights(reader)

    # The pytrees stay text, so the classes that they name need not be at hand.
    graph = stored.graph_module
    called = graph.module_call_graph[0].signature
    inputs = [s for s in graph.signature.input_specs if s.type in ("user_input", "constant_input")]
    outputs = [s for s in graph.signature.output_specs if s.type == "user_output"]
    trees = map(pytree.treespec_dumps, flat_trees(len(inputs), len(outputs)))
    graph.module_call_graph = [
        schema.ModuleCallEntry("", schema.ModuleCallSignature([], [], *trees))
    ]
    graph.metadata, graph.treespec_namedtuple_fields = {}, {}
    guards, stored.guards_code = stored.guards_code, []

    weights = _package._load_state_dict(reader, _MODEL), _package._load_constants(reader, _MODEL)
    return read_program(
        serialize.ExportedProgramDeserializer().deserialize(stored, *weights),
        (called.in_spec, called.out_spec, called.forward_arg_names, guards),
    )


class _Writer(PT2ArchiveWriter):  # type: ignore[misc]
    """Puts in the pytrees that a module holds as text."""

    trees: dict[str, str]

    def write_bytes(self, name: str, data: bytes) -> None:
        if name == _PROGRAM and self.trees:
            document = json.loads(data)
            document["graph_module"]["module_call_graph"][0]["signature"].update(self.trees)
            data = json.dumps(document).encode()
        super().write_bytes(name, data)


def save(module: Module, path: str | PathLike[str]) -> None:
    convention, trees = Envelope.of(module).convention, {}
    if convention is not None and isinstance(convention.output_tree, str):
        trees["out_spec"] = convention.output_tree
    if convention is not None and isinstance(convention.input_tree, str):
        trees["in_spec"] = convention.input_tree
    program = write_program(module, strict=False)
    with replacing(path) as draft, torch.no_grad(), collector_paused():
        try:
            with _Writer(fspath(draft)) as writer:
                writer.trees = trees
                _package._package_exported_programs(writer, {_MODEL: program})
        except (RuntimeError, NotImplementedError) as error:
            raise UnsupportedError(f"cannot write {fspath(path)}: {first_line(error)}") from error
