"""A module as a model: its graph, inside the envelope that it came in, if it came from ONNX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

from termir.ir import (
    ANY,
    Function,
    Module,
    SizeVar,
    TensorType,
    Type,
    UnsupportedError,
    conflicts,
    is_subtype,
    size_pairs,
)
from termir.ops.onnx import protos
from termir.ops.onnx.carried import FIRST_OPSET
from termir.term import TermirError, collector_paused

from .. import envelope
from .carried import same_definition
from .emitter import NeedsOpset
from .graph import Graph, Layout, Names, Value, describes
from .writer import Writer, leaves

_DEFAULT_OPSET = 18


def build(module: Module, opset: int | None) -> tuple[onnx.ModelProto, list[Value]]:
    """The model without its weights, and those."""
    if not isinstance(module, Module):
        raise TermirError(f"expected a module, found a {type(module).__name__}")
    names = [name for name, _ in module.functions()]
    if "main" not in names and len(names) != 1:
        raise UnsupportedError("an ONNX model needs a function `main`, or only one function")
    entry = "main" if "main" in names else names[0]
    if opset is not None and opset not in range(FIRST_OPSET, onnx.defs.onnx_opset_version() + 1):
        raise UnsupportedError(f"opsets go from {FIRST_OPSET} to {onnx.defs.onnx_opset_version()}")
    later = opset
    with collector_paused():
        while True:
            try:
                return _model(module, entry, later)
            except NeedsOpset as need:
                if opset is not None:
                    raise UnsupportedError(
                        f"{need.op_type} needs opset {need.opset} here"
                    ) from None
                later = need.opset
            except TermirError as error:
                raise UnsupportedError(f"cannot write @{entry} as ONNX: {error.message}") from error


def _model(module: Module, entry: str, opset: int | None) -> tuple[onnx.ModelProto, list[Value]]:
    function: Any = module[entry]
    model = protos.unpack(onnx.ModelProto, module.attrs, envelope.MODEL)
    own = next((e.version for e in model.opset_import if e.domain in ("", "ai.onnx")), None)
    root = Graph(envelope.signature(model.graph))
    root.signature.name = root.signature.name or entry
    root.inputs = _inputs(function, root.signature)
    defaults: dict[Any, Any] = {tensor.name: tensor for tensor in model.graph.initializer}
    defaults |= module.attrs.get(envelope.DEFAULTS, ())
    for value in root.inputs:
        default = defaults.get(value.hint)
        value.weight = None if conflicts(getattr(default, "ty", ANY), value.ty) else default

    writer = Writer(module, root, opset or own or _DEFAULT_OPSET)
    root.outputs = writer.run(function, root.inputs)
    _outputs(function, root)
    layout = Layout(root, protos.unpack(onnx.GraphProto, module.attrs, envelope.NAMES))
    graph = onnx.GraphProto()
    layout.write(root, graph)
    model.graph.CopyFrom(graph)
    _imports(model, writer, own)
    return model, layout.weights


def _same_sizes(info: onnx.ValueInfoProto, ty: Type) -> bool:
    declared = protos.read_type(info.type)
    fixed = all((type(a) is int) == (type(b) is int) for a, b in size_pairs([(declared, ty)]))
    return describes(info, ty) and fixed and getattr(declared, "ndim", 0) == getattr(ty, "ndim", 0)


def _inputs(function: Function, signature: onnx.GraphProto) -> list[Value]:
    """Declare the inputs. A text format may have respelled their names, but not their order."""
    named = [(param.name, ty) for param in function.params for ty in leaves(param.ty)]
    old = {info.name: info for info in signature.input}
    if len(old) == len(named) and any(name not in old for name, _ in named):
        named = [(name, ty) for name, (_, ty) in zip(old, named)]
    size_names: dict[Any, str] = {}

    def size_name(size: Any) -> str | None:
        if type(size) is SizeVar and size not in size_names:
            repeats = sum(other.name == size.name for other in size_names)
            size_names[size] = f"{size.name}_{len(size_names)}" if repeats else size.name
        return size_names.get(size)

    infos = []
    for name, (_, ty) in zip(_distinct([name for name, _ in named], ()), named):
        kept = name in old and _same_sizes(old[name], ty)
        infos.append(old[name] if kept else _info(name, ty, size_name))
    signature.ClearField("input")
    signature.input.extend(infos)
    return [Value(info.name, ty) for info, (_, ty) in zip(infos, named)]


def _outputs(function: Function, root: Graph) -> None:
    found, promised = function.body.ty, function.ret_ty
    types, old = (
        leaves(found if is_subtype(found, promised) else promised),
        [*root.signature.output],
    )
    if len(types) != len(root.outputs) or not types:
        raise UnsupportedError("a graph needs at least one output, and a type for each")
    if len(old) != len(types):
        hints = [(value.node and value.hint) or "output" for value in root.outputs]
        old = [onnx.ValueInfoProto(name=name) for name in _distinct(hints, root.signature.input)]
    inputs = {
        dim.dim_param for info in root.signature.input for dim in info.type.tensor_type.shape.dim
    }
    unique = len({size.name for size in function.sizes}) == len(function.sizes)

    def size_name(size: Any) -> str | None:
        return size.name if type(size) is SizeVar and unique and size.name in inputs else None

    infos = [
        info if info.HasField("type") and describes(info, ty) else _info(info.name, ty, size_name)
        for info, ty in zip(old, types)
    ]
    root.signature.ClearField("output")
    root.signature.output.extend(infos)


def _info(name: str, ty: Type, size_name: Any) -> onnx.ValueInfoProto:
    if ty is ANY or (type(ty) is TensorType and ty.dtype is None):
        raise UnsupportedError(f"the input or output {name} must be a tensor of a known dtype")
    return protos.value_info(name, ty, size_name)


def _distinct(hints: Sequence[str], taken: Any) -> list[str]:
    names = Names(info.name for info in taken)
    return list(map(names.fresh, hints))


def _imports(model: onnx.ModelProto, writer: Writer, own: int | None) -> None:
    """Declare the opsets and local functions that the nodes need, and an IR version for them."""
    imports = {"" if e.domain == "ai.onnx" else e.domain: e for e in model.opset_import}
    functions = {(f.domain, f.name, f.overload) for f in model.functions}
    standard = any(not node.domain for node in protos.nodes_within(model.graph.node))
    wanted = {"": writer.opset} if standard or own or not imports else {}
    for attrs in writer.carried:
        if domain := attrs["domain"]:
            wanted[domain] = max(wanted.get(domain, 0), attrs["opset"])
        for function in protos.functions_of(attrs):
            if (key := (function.domain, function.name, function.overload)) not in functions:
                functions.add(key)
                model.functions.append(function)
    for domain, version in wanted.items():
        entry = imports.get(domain) or model.opset_import.add(domain=domain)
        entry.version = max(entry.version, version) if domain else writer.opset
    if writer.opset == own or "" not in wanted:
        return
    for function in model.functions:
        for entry in (entry for entry in function.opset_import if not entry.domain):
            for node in protos.nodes_within(function.node):
                if not node.domain and not same_definition(
                    node.op_type, entry.version, writer.opset
                ):
                    raise UnsupportedError(
                        f"the local function {function.name} needs opset {entry.version}"
                    )
    lowest = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    model.ir_version = max(model.ir_version, lowest, 8 if model.functions else 4)
    model.producer_name = model.producer_name or "termir"
