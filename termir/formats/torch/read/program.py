"""An exported program, as a module."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, InputSpec, OutputKind
from torch.fx import GraphModule, Node
from torch.utils._pytree import TreeSpec, treespec_dumps

from termir.ir import Constant, Module, UnsupportedError
from termir.ops.aten.runtime import first_line
from termir.ops.aten.tensors import to_constant
from termir.term import TermirError, brief, collector_paused

from ..envelope import Convention, Dimension, Envelope, Leaf, Weight
from .common import READERS
from .graph import Value, read_graph
from .sizes import Symbols

Calling = tuple[object, object, Sequence[str] | None, Sequence[str]]
"""The trees of a program's inputs and outputs, the names of its arguments, and its guards."""

_MUTATIONS = (
    OutputKind.BUFFER_MUTATION,
    OutputKind.PARAMETER_MUTATION,
    OutputKind.USER_INPUT_MUTATION,
)
_SIZES = (torch.ops.aten.sym_size.int, torch.ops.aten.sym_numel.default)
"""Their values are read from the nodes' symbols."""


@cache
def decompositions() -> dict[OpOverload, Callable[..., object]]:
    """PyTorch's own ways into Core ATen, for the operators that we do not map."""
    table = torch.export.default_decompositions().materialize()
    return {op: decompose for op, decompose in table.items() if op not in READERS}


def _is_ready(node: Node) -> bool:
    """Whether a node is functional and has no decomposition, and so needs no tracing."""
    op = node.target
    if isinstance(op, OpOverload) and op not in READERS and op not in _SIZES:
        return not (op._schema.is_mutable or op._can_decompose() or op in decompositions())
    return not (isinstance(op, HigherOrderOperator) and op.name().startswith("wrap"))


def functional(program: ExportedProgram) -> ExportedProgram:
    graphs = [part for part in program.graph_module.modules() if isinstance(part, GraphModule)]
    if all(_is_ready(node) for graph in graphs for node in graph.graph.nodes):
        return program
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of its own code
            return program.run_decompositions(decompositions())
    except Exception as error:  # it traces the program again, so any operator may raise
        raise UnsupportedError(f"PyTorch cannot decompose it: {first_line(error)}") from error


def _tree(tree: TreeSpec) -> object:
    try:
        return treespec_dumps(tree)
    except (NotImplementedError, TypeError):  # it has a class that is registered under no name
        return tree


def _kind(spec: InputSpec, tensor: torch.Tensor) -> str:
    if spec.kind is InputKind.PARAMETER:
        return "parameter" if tensor.requires_grad else "frozen"
    if spec.kind is InputKind.BUFFER:
        return "buffer" if spec.persistent else "transient"
    return "constant"


def _leaf(arg: object) -> Leaf:
    name = getattr(arg, "name", "")
    return Leaf(name, True, arg.value) if isinstance(arg, ConstantArgument) else Leaf(name)


def _ranged(dimension: Dimension, program: ExportedProgram) -> Dimension:
    """Tracing assumes that a size is at least 2, where the program may allow less."""
    for symbol, limits in program.range_constraints.items():
        if str(symbol) == dimension.name and limits.lower.is_Integer and limits.lower.is_finite:
            return dimension._replace(low=int(limits.lower))
    return dimension


def read_program(original: ExportedProgram, calling: Calling | None = None) -> Module:
    if not isinstance(original, ExportedProgram):
        raise TermirError(f"expected an ExportedProgram, found {brief(original)}")
    called = original.module_call_graph[0].signature
    own = _tree(called.in_spec), _tree(called.out_spec), called.forward_arg_names
    input_tree, output_tree, names, guards = calling or (*own, original._guards_code)
    program = functional(original)
    signature, tensors = program.graph_signature, program.state_dict | program.constants

    results = list(zip(signature.output_specs, program.graph.output_node().args[0]))
    outputs = [(_leaf(s.arg), x) for s, x in results if s.kind is OutputKind.USER_OUTPUT]
    written = {s.target: x for s, x in results if s.kind in _MUTATIONS}
    if len(outputs) + len(written) < len(results):
        raise UnsupportedError("there is no counterpart of an effect token or a joint graph")

    inputs: dict[Node, Leaf] = {}
    state: dict[Node, Weight] = {}
    weights: list[Weight] = []
    values: dict[Node, Value] = {}
    shared: dict[object, Constant] = {}
    for spec, node in zip(signature.input_specs, program.graph.find_nodes(op="placeholder")):
        if spec.kind is InputKind.USER_INPUT:
            inputs[node] = leaf = _leaf(spec.arg)
            if leaf.is_literal:
                values[node] = spec.arg.value
        elif not isinstance(tensor := tensors.get(spec.target), torch.Tensor):
            raise UnsupportedError(f"there is no counterpart of the {spec.kind.name} {node.name}")
        elif spec.target in written:
            state[node] = Weight(
                spec.target, _kind(spec, tensor), to_constant(tensor.clone()), True
            )
        else:
            place = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
            values[node] = shared.setdefault(place, to_constant(tensor))  # tied weights are one
            weights.append(
                Weight(spec.target, _kind(spec, tensor), shared[place], bool(node.users))
            )

    symbols = Symbols()
    with collector_paused():
        main = read_graph(
            program.graph_module,
            [*(node for node, leaf in inputs.items() if not leaf.is_literal), *state],
            [*(x for leaf, x in outputs if not leaf.is_literal), *written.values()],
            values,
            symbols,
        )
    convention = Convention(
        tuple(inputs.values()),
        tuple([leaf for leaf, _ in outputs]),
        input_tree,
        output_tree,
        None if names is None else tuple(names),
        tuple(guards),
        tuple(state.values()),
        tuple(written),
    )
    dimensions = tuple([_ranged(dimension, original) for dimension in symbols.dimensions])
    return Module({"main": main}, attrs=Envelope(tuple(weights), dimensions, convention).attrs())
