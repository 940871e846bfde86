"""A module, as an exported program."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import torch
from torch._dynamo.source import GetItemSource, LocalSource, TensorProperty, TensorPropertySource
from torch._guards import Source
from torch._subclasses import FakeTensorMode
from torch.export import ExportedProgram, ModuleCallEntry, ModuleCallSignature
from torch.export import graph_signature as specs
from torch.export.graph_signature import InputKind, InputSpec, OutputKind, OutputSpec
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental import _config
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from termir.ir import (
    Function,
    Module,
    PrimType,
    ShapeType,
    Size,
    SizeVar,
    TupleType,
    Type,
    UnsupportedError,
)
from termir.ops.aten.runtime import EXAMPLE_SIZE
from termir.ops.aten.tensors import torch_dtype
from termir.ops.operands import need
from termir.term import NameSupply, Term, TermirError, brief, free_vars, trampoline

from .. import vetting
from ..envelope import Convention, Dimension, Envelope, Leaf, Weight
from .graph import entry_of, trace
from .interpreter import Value, nested, size_value
from .weights import kept_weights, tensors, unfolded

_KINDS = {
    **dict.fromkeys(("parameter", "frozen"), (InputKind.PARAMETER, "p")),
    **dict.fromkeys(("buffer", "transient"), (InputKind.BUFFER, "b")),
    "constant": (InputKind.CONSTANT_TENSOR, "c"),
}
_RESERVED = {*keyword.kwlist, *dir(builtins), "self", "torch", "math", "inf", "nan", "device"} - {
    "input"
}
"""Names that the code of a graph needs for other things."""
_MUTATIONS = {
    InputKind.PARAMETER: OutputKind.PARAMETER_MUTATION,
    InputKind.BUFFER: OutputKind.BUFFER_MUTATION,
    InputKind.USER_INPUT: OutputKind.USER_INPUT_MUTATION,
}


def flat_trees(inputs: int, outputs: int) -> tuple[pytree.TreeSpec, pytree.TreeSpec]:
    return pytree.tree_structure(((0,) * inputs, {})), pytree.tree_structure((0,) * outputs)


def _leaves(ty: Type) -> tuple[list[Type], pytree.TreeSpec]:
    flattened: tuple[list[Type], pytree.TreeSpec] = pytree.tree_flatten(
        trampoline(nested(ty, lambda leaf: leaf))
    )
    return flattened


def _signature(function: Function) -> TupleType:
    return TupleType(tuple([param.ty for param in function.params]))


def _convention(function: Function, stored: Convention | None) -> Convention:
    """The program's own, unless a pass has changed the function's signature."""
    (inputs, tree), (outputs, output_tree) = _leaves(_signature(function)), _leaves(function.ret_ty)
    if stored is not None:
        taken = sum(not leaf.is_literal for leaf in stored.inputs) + len(stored.state)
        given = sum(not leaf.is_literal for leaf in stored.outputs) + len(stored.written)
        if (taken, given) == (len(inputs), len(outputs)):
            return stored
        need(not stored.written, "the program writes to its inputs, so its signature must stay")
    names = [param.name for param in function.params for _ in _leaves(param.ty)[0]]
    input_tree = pytree.tree_structure((pytree.tree_unflatten(inputs, tree), {}))
    results = (Leaf(""),) * len(outputs)
    return Convention(tuple(map(Leaf, names)), results, input_tree, output_tree, None, ())


def _loaded(tree: str) -> pytree.TreeSpec:
    advice = "import what defines the program's inputs and outputs"
    need(vetting.imports_nothing(tree), f"{advice}: it names a module that is not imported")
    try:
        return pytree.treespec_loads(tree)
    except NotImplementedError as error:  # a class is not registered
        raise UnsupportedError(f"{advice}: {error}") from None


def _trees(convention: Convention, strict: bool) -> Sequence[pytree.TreeSpec]:
    """Unless `strict`, a flat tree stands in for one whose classes are not at hand."""
    trees = []
    flat = flat_trees(len(convention.inputs), len(convention.outputs))
    for tree, stand_in in zip((convention.input_tree, convention.output_tree), flat):
        try:
            trees.append(_loaded(tree) if isinstance(tree, str) else tree)
        except UnsupportedError:
            if strict:
                raise
            trees.append(stand_in)
    return trees


class _Inputs:
    """Makes fake inputs, with a symbol for each size variable and each unknown size."""

    def __init__(self, dimensions: Sequence[Dimension]) -> None:
        self.env = ShapeEnv()
        self.mode = FakeTensorMode(shape_env=self.env)
        self.dimensions = {dimension.name: dimension for dimension in dimensions}
        self.symbols: dict[Term, torch.SymInt] = {}
        self.ranges: dict[object, ValueRanges] = {}

    def _new(self, dimension: Dimension, source: Source) -> torch.SymInt:
        _, low, high, example, scale, offset = dimension
        limits = ValueRanges(-int_oo if low is None else low, int_oo if high is None else high)
        example = max(example or min(max(EXAMPLE_SIZE, limits.lower), limits.upper), 2)
        root = self.env.create_symbol(int(example), source, DimDynamic.DYNAMIC)
        self.env.constrain_symbol_range(
            root, max(limits.lower, self.env.var_to_range[root].lower), limits.upper
        )
        self.ranges[root] = limits
        return self.env.create_symintnode(root, hint=int(example), source=source) * scale + offset

    def size(self, size: Size, source: Source) -> int | torch.SymInt:
        if isinstance(size, int):
            return size
        if isinstance(size, SizeVar) and size not in self.symbols:
            dimension = self.dimensions.get(size.name, Dimension(size.name, 0, None, None))
            self.symbols[size] = self._new(dimension, source)
        if size is None or not self.symbols.keys() >= set(free_vars(size)):
            return self._new(Dimension("", 0, None, None), source)
        found = size_value(size, dict(self.symbols))
        if isinstance(found, torch.SymInt):
            self.ranges.setdefault(found.node.expr, bound_sympy(found.node.expr, self.ranges))
        return found

    def all_ranges(self) -> dict[object, ValueRanges]:
        """With those of the sizes that depend on data."""
        found = self.env.var_to_range.items()
        return {s: limits for s, limits in found if self.env.is_unbacked_symint(s)} | self.ranges

    def value(self, ty: Type, position: int) -> Value:
        source = GetItemSource(LocalSource("flat_args"), position)
        if isinstance(ty, ShapeType) and ty.values:
            return self.size(ty.values[0], source)
        if isinstance(ty, PrimType) or ty.shape is None:
            raise UnsupportedError(f"PyTorch has no inputs of type {brief(ty)}")
        places = [
            TensorPropertySource(source, TensorProperty.SIZE, i) for i in range(len(ty.shape))
        ]
        with self.mode:
            return torch.empty(list(map(self.size, ty.shape, places)), dtype=torch_dtype(ty.dtype))


def _argument(x: object) -> specs.ArgumentSpec:
    name, value = (x.name, x.meta["val"]) if isinstance(x, Node) else ("", x)
    for kind, spec in (
        (torch.Tensor, specs.TensorArgument),
        (torch.SymInt, specs.SymIntArgument),
        (torch.SymFloat, specs.SymFloatArgument),
        (torch.SymBool, specs.SymBoolArgument),
    ):
        if isinstance(value, kind):
            return spec(name)
    return specs.ConstantArgument(name, value)


def _traced(
    module: Module, weights: Sequence[Weight], convention: Convention, inputs: _Inputs
) -> tuple[GraphModule, list[Node], list[Node]]:
    """The graph, a placeholder for each weight and piece of state, and one for each input."""
    positions = [i for i, leaf in enumerate(convention.inputs) if not leaf.is_literal]
    types = [*(weight.value.ty for weight in weights), *_leaves(_signature(entry_of(module)))[0]]
    fakes = list(map(inputs.value, types, chain([0] * len(weights), positions, repeat(0))))
    with inputs.mode:
        graph = trace(module, [weight.value for weight in weights], fakes)
    nodes = list(graph.graph.find_nodes(op="placeholder"))
    given = iter(nodes[len(weights) :])
    arguments = [
        graph.graph.placeholder("literal") if leaf.is_literal else next(given)
        for leaf in convention.inputs
    ]
    for node, fake in zip(nodes, fakes):
        node.meta["val"] = fake
    for node, leaf in zip(arguments, convention.inputs):
        node.meta.setdefault("val", leaf.literal)
    return graph, [*nodes[: len(weights)], *given], arguments


def _declare_inputs(
    graph: Graph, weights: Mapping[Node, Weight], arguments: Mapping[Node, Leaf]
) -> list[InputSpec]:
    """Name the placeholders, and put them in PyTorch's order: parameters, buffers, the rest."""
    lifted = sorted(weights, key=lambda node: "pbc".index(_KINDS[weights[node].kind][1]))
    hints = {node: f"{_KINDS[weights[node].kind][1]}_{weights[node].name}" for node in lifted}
    hints |= {node: leaf.name for node, leaf in arguments.items()}
    names = NameSupply({*_RESERVED, *(node.name for node in graph.nodes if node not in hints)})
    for node, hint in reversed(hints.items()):
        if node is not (first := next(iter(graph.nodes))):
            first.prepend(node)
        node.name = node.target = names.fresh(re.sub(r"\W|^(?=\d)|^$", "_", hint, flags=re.ASCII))
    declared = []
    for node in lifted:
        name, kind = weights[node][:2]
        persistent = {"buffer": True, "transient": False}.get(kind)
        declared.append(InputSpec(_KINDS[kind][0], _argument(node), name, persistent))
    return declared + [InputSpec(InputKind.USER_INPUT, _argument(x), None) for x in arguments]


def _declare_outputs(
    graph: Graph, convention: Convention, inputs: Mapping[str, InputSpec]
) -> list[OutputSpec]:
    """The new values of what is written come first. `inputs` has those by their old names."""
    output = graph.output_node()
    results = iter(output.args[0])
    returned = [leaf.literal if leaf.is_literal else next(results) for leaf in convention.outputs]
    written = list(results)
    output.args = ((*written, *returned),)
    targets = [inputs[name] for name in convention.written]
    return [
        *(
            OutputSpec(_MUTATIONS[spec.kind], _argument(x), spec.target or spec.arg.name)
            for spec, x in zip(targets, written)
        ),
        *(OutputSpec(OutputKind.USER_OUTPUT, _argument(x), None) for x in returned),
    ]


def _example(node: Node) -> object:
    """Zeros, at the sizes that were traced."""

    def traced(size: object) -> object:
        return size.node.hint if isinstance(size, torch.SymInt) else size

    fake = node.meta["val"]
    if isinstance(fake, torch.Tensor):
        return torch.zeros(list(map(traced, fake.shape)), dtype=fake.dtype)
    return traced(fake)


def _examples(arguments: Sequence[Node], tree: pytree.TreeSpec) -> object:
    """Given examples, PyTorch writes guards on them, with any text between quotes as it is."""
    values = list(map(_example, arguments))
    is_safe = all(vetting.is_plain(value) for value in values if isinstance(value, str))
    return pytree.tree_unflatten(values, tree) if is_safe else None


def _check_text(convention: Convention, weights: Sequence[Weight], tree: pytree.TreeSpec) -> None:
    """A module may come from a file, and PyTorch puts these into code."""
    parts = [tree]
    for part in parts:
        parts += part.children()
    keys = [key for part in parts for key in pytree.tree_leaves(part.context)]
    for path in (*keys, *[weight.name for weight in weights]):
        if isinstance(path, str):
            vetting.check_path(path)
    for guard in convention.guards:
        vetting.check_guard(guard)
    for name in convention.argument_names or ():
        vetting.check_name(name)


def write_program(module: Module, strict: bool = True) -> ExportedProgram:
    if not isinstance(module, Module):
        raise TermirError(f"expected a module to write, found {brief(module)}")
    envelope = Envelope.of(module)
    convention = _convention(entry_of(module), envelope.convention)
    module = unfolded(module, envelope.weights)
    weights = kept_weights(module, envelope.weights, convention.state)
    trees = _trees(convention, strict)
    _check_text(convention, [*weights, *convention.state], trees[0])

    # A program that PyTorch traced assumed that its sizes were at least 2. Others may be less.
    with _config.patch(backed_size_oblivious=envelope.convention is None):
        inputs = _Inputs(envelope.dimensions)
        root, lifted, arguments = _traced(module, weights, convention, inputs)
    input_specs = _declare_inputs(
        root.graph,
        dict(zip(lifted, (*weights, *convention.state))),
        dict(zip(arguments, convention.inputs)),
    )
    by_name = {spec.target: spec for spec in input_specs[: len(lifted)]}
    by_name |= zip([leaf.name for leaf in convention.inputs], input_specs[len(lifted) :])
    output_specs = _declare_outputs(root.graph, convention, by_name)
    root.recompile()

    state_dict, constants = tensors(weights, convention.state)
    names = convention.argument_names and list(convention.argument_names)
    program = ExportedProgram(
        root,
        root.graph,
        specs.ExportGraphSignature(input_specs, output_specs),
        state_dict,
        inputs.all_ranges(),
        [ModuleCallEntry("", ModuleCallSignature([], [], *trees, names))],
        _examples(arguments, trees[0]),
        constants,
    )
    program._guards_code = list(dict.fromkeys([*convention.guards, *program._guards_code]))
    return program
