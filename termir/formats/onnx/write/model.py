"""A module as a model: its graph, inside the envelope that it came in, if it came from ONNX."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence

import onnx
from onnx import helper

from termir.ir import (
    Constant,
    Function,
    Module,
    Size,
    SizeVar,
    TensorType,
    Type,
    UnsupportedError,
    conflicts,
    is_subtype,
)
from termir.ir.relations import size_pairs
from termir.ops.onnx import Facts, inference, protos
from termir.ops.onnx.conventions import FIRST_OPSET
from termir.term import NameSupply, TermirError, collector_paused

from .. import envelope
from .carried import same_definition
from .emitter import NeedsOpset, Origin
from .graph import SMALL, Graph, Naming, Value, describes, tensor_of
from .writer import Writer, leaves

_DEFAULT_OPSET = 18


def build(module: Module, opset: int | None) -> tuple[onnx.ModelProto, list[Value]]:
    """The model without its weights, and those."""
    if not isinstance(module, Module):
        raise TermirError(f"expected a module, found a {type(module).__name__}")
    names = dict(module.functions())
    if "main" not in names and len(names) != 1:
        raise UnsupportedError("an ONNX model needs a function `main`, or only one function")
    entry = "main" if "main" in names else next(iter(names))
    if opset is not None and opset not in range(FIRST_OPSET, onnx.defs.onnx_opset_version() + 1):
        raise UnsupportedError(f"opsets go from {FIRST_OPSET} to {onnx.defs.onnx_opset_version()}")
    later = opset
    with collector_paused():
        while True:
            try:
                return _model(module, entry, names[entry], later, opset is not None)
            except NeedsOpset as need:
                if opset is not None:
                    raise UnsupportedError(
                        f"{need.op_type} needs opset {need.opset} here"
                    ) from None
                later = need.opset
            except TermirError as error:
                raise UnsupportedError(f"cannot write @{entry} as ONNX: {error.message}") from error


def _model(
    module: Module, entry: str, function: Function, opset: int | None, is_opset_fixed: bool
) -> tuple[onnx.ModelProto, list[Value]]:
    model = protos.unpack(onnx.ModelProto, module.attrs, envelope.MODEL)
    own = next((e.version for e in model.opset_import if e.domain in ("", "ai.onnx")), None)
    root = Graph(envelope.signature(model.graph))
    root.signature.name = root.signature.name or entry
    root.inputs = _inputs(function, root.signature)
    has_new_inputs = root.signature.input != model.graph.input
    defaults: dict[str | None, Constant | onnx.TensorProto] = {
        tensor.name: tensor for tensor in model.graph.initializer
    }
    defaults |= module.attrs.get(envelope.DEFAULTS, ())
    for value in root.inputs:
        default = defaults.get(value.hint)
        stale = isinstance(default, Constant) and conflicts(default.ty, value.ty)
        value.weight = None if stale else default

    hints = protos.unpack(onnx.GraphProto, module.attrs, envelope.NAMES)
    if has_new_inputs:  # what was declared of the other values may name sizes that are gone
        hints.ClearField("value_info")
    originals = {(entry.key, entry.value) for entry in hints.metadata_props}
    nonempty = set(module.attrs.get(envelope.NONEMPTY, ()))
    facts = Facts(nonzero=[size for at, size in envelope.input_axes(function) if at in nonempty])
    origin = Origin(originals, facts)
    writer = Writer(module, root, opset or own or _DEFAULT_OPSET, origin, is_opset_fixed)
    root.outputs = writer.run(function, root.inputs)
    _outputs(function, root, has_new_inputs)
    naming = Naming(root, hints)
    graph = onnx.GraphProto()
    naming.write(root, graph)
    model.graph.CopyFrom(graph)
    _imports(model, writer, own)
    if envelope.MODEL not in module.attrs:
        _validate(model, naming.weights)
    return model, naming.weights


def _validate(model: onnx.ModelProto, weights: list[Value]) -> None:
    """Refuse a model that `onnx` would, and give its outputs the ranks that its checker needs."""
    draft = onnx.ModelProto()
    draft.CopyFrom(model)
    for value in weights:
        if isinstance(value.weight, Constant) and len(value.weight.raw) >= SMALL:
            draft.graph.input.append(protos.value_info(value.name or "", value.weight.ty))
        else:
            draft.graph.initializer.append(tensor_of(value))
    try:
        inferred = onnx.shape_inference.infer_shapes(draft, check_type=True, strict_mode=True).graph
    except inference.OBJECTIONS as error:
        raise UnsupportedError(" ".join(str(error).split())) from None
    pairs = *zip(model.graph.input, inferred.input), *zip(model.graph.output, inferred.output)
    for info, found in pairs:
        ours, theirs = (protos.as_tensor(protos.read_type(each.type)) for each in (info, found))
        if theirs.ndim is None:
            raise UnsupportedError(f"the input or output {info.name} must have a known rank")
        if ours.ndim is None:
            info.CopyFrom(protos.value_info(info.name, ours.replace(shape=(None,) * theirs.ndim)))


def _same_sizes(info: onnx.ValueInfoProto, ty: Type) -> bool:
    declared = protos.read_type(info.type)
    fixed = all((type(a) is int) == (type(b) is int) for a, b in size_pairs([(declared, ty)]))
    return (
        describes(info, ty)
        and fixed
        and protos.as_tensor(declared).ndim == protos.as_tensor(ty).ndim
    )


def _inputs(function: Function, signature: onnx.GraphProto) -> list[Value]:
    """Declare the inputs. A text format may have respelled their names, but not their order."""
    named = [(param.name, ty) for param in function.params for ty in leaves(param.ty)]
    old = {info.name: info for info in signature.input}
    if len(old) == len(named) and any(name not in old for name, _ in named):
        named = [(name, ty) for name, (_, ty) in zip(old, named)]
    size_names: dict[Size, str] = {}

    def size_name(size: Size) -> str | None:
        if isinstance(size, SizeVar) and size not in size_names:
            repeats = sum(
                isinstance(other, SizeVar) and other.name == size.name for other in size_names
            )
            size_names[size] = f"{size.name}_{len(size_names)}" if repeats else size.name
        return size_names.get(size)

    infos = []
    for name, (_, ty) in zip(_distinct([name for name, _ in named], ()), named):
        if name in old and describes(old[name], ty):
            _update_sizes(old[name], ty, ())
        kept = name in old and _same_sizes(old[name], ty)
        infos.append(old[name] if kept else _info(name, ty, size_name))
    signature.ClearField("input")
    signature.input.extend(infos)
    return [Value(info.name, ty) for info, (_, ty) in zip(infos, named)]


def _outputs(function: Function, root: Graph, has_new_inputs: bool) -> None:
    found, promised = function.body.ty, function.ret_ty
    types, old = (
        leaves(found if is_subtype(found, promised) else promised),
        [*root.signature.output],
    )
    if len(types) != len(root.outputs) or not types:
        raise UnsupportedError("a graph needs at least one output, and a type for each")
    if not (is_kept := len(old) == len(types)):
        hints = [(value.node and value.hint) or "output" for value in root.outputs]
        old = [onnx.ValueInfoProto(name=name) for name in _distinct(hints, root.signature.input)]
    inputs = {
        dim.dim_param for info in root.signature.input for dim in info.type.tensor_type.shape.dim
    }
    unique = len({size.name for size in function.sizes}) == len(function.sizes)

    def size_name(size: Size) -> str | None:
        return size.name if isinstance(size, SizeVar) and unique and size.name in inputs else None

    infos = [
        _declared(info, ty, size_name) if is_kept else _info(info.name, ty, size_name)
        for info, ty in zip(old, types)
    ]
    for info, ty in zip(infos, types) if has_new_inputs else ():
        _update_sizes(info, ty, inputs)
    root.signature.ClearField("output")
    root.signature.output.extend(infos)


def _update_sizes(info: onnx.ValueInfoProto, ty: Type, names: Container[str]) -> None:
    """Fix the sizes that are now numbers."""
    for dim, size in zip(info.type.tensor_type.shape.dim, protos.as_tensor(ty).shape or ()):
        if isinstance(size, int):
            dim.dim_value = size
        elif isinstance(size, SizeVar) and size.name in names:
            dim.dim_param = size.name


def _declared(
    info: onnx.ValueInfoProto, ty: Type, size_name: Callable[[Size], str | None]
) -> onnx.ValueInfoProto:
    """An output as the model declared it, unless that says nothing or is no longer true."""
    if info.HasField("type") and describes(info, ty):
        return info
    return protos.value_info(info.name, ty, size_name)


def _info(name: str, ty: Type, size_name: Callable[[Size], str | None]) -> onnx.ValueInfoProto:
    if not isinstance(ty, TensorType) or ty.dtype is None:
        raise UnsupportedError(f"the input or output {name} must be a tensor of a known dtype")
    return protos.value_info(name, ty, size_name)


def _distinct(hints: Sequence[str], taken: Iterable[onnx.ValueInfoProto]) -> list[str]:
    names = NameSupply(["", *[info.name for info in taken]])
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
