"""A `ModelProto` as a module: one binding for each node, and a function for each subgraph."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Hashable, Iterable, MutableMapping, Sequence
from contextlib import nullcontext
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import onnx
from onnx import AttributeProto, GraphProto, NodeProto, helper

from termir import ops
from termir.ir import (
    ANY,
    Attrs,
    BlockBuilder,
    Call,
    Constant,
    DataflowVar,
    Expr,
    Function,
    If,
    MatchCast,
    Module,
    Op,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    sizes_bound_by,
)
from termir.ops.onnx import Facts, inference, protos
from termir.ops.onnx.operands import Known
from termir.term import ParseError, TermirError, collector_paused, free_vars, substitute

from .. import envelope
from .carried import Definitions, validate
from .common import Site
from .inputs import Shapes, parameters, with_shapes
from .nodes import read_node
from .shapes import Inference, is_complete, named
from .weights import INVALID, Weight, Weights

_Inputs = Sequence[Expr | None]
_Values = MutableMapping[str, Expr]


_MAX_READINGS = 6
"""A graph is read again when its nodes have shown more of the inputs' sizes. Twice is usual."""


class Options(NamedTuple):
    freeze: bool
    trust_axis_names: bool
    shapes: Shapes | None


def read(
    model: onnx.ModelProto,
    source: str,
    folder: str | os.PathLike[str] | None,
    options: Options,
    data: Iterable[bytes | None] = (),
) -> Module:
    if not isinstance(model, onnx.ModelProto):
        raise TermirError(f"expected an onnx.ModelProto, found a {type(model).__name__}")
    reader = _Reader(model, None if folder is None else os.fspath(folder))
    try:
        with collector_paused():
            return reader.module(options, data)
    except (TermirError, *INVALID) as error:
        kind = UnsupportedError if isinstance(error, UnsupportedError) else ParseError
        cause = " ".join(str(error).split())
        raise kind(f"{source}: {reader.place()}{cause}") from error


def _in_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """The nodes, each after those that it reads from. Runtimes accept them in any order."""
    producers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    needs = {
        i: [producers[x] for n in protos.nodes_within([node]) for x in n.input if x in producers]
        for i, node in enumerate(nodes)
    }
    try:
        return [nodes[i] for i in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        raise ValueError(f"{nodes[error.args[1][0]].output[0]!r} depends on itself") from None


def _is_literal(term: Expr) -> bool:
    """Whether it is the same for all operands of the same types."""
    if isinstance(term, Tuple):
        return all(map(_is_literal, term.fields))
    return isinstance(term, (Constant, PrimValue, ShapeExpr))


def _is_source(value: Expr) -> bool:
    """Whether unknown sizes of its result begin here, as with `NonZero`, and so are given names.

    Those of a vendor's node are not: a cast would hide the node from the patterns of its users.
    """
    if not isinstance(value, Call):
        return isinstance(value, If)
    return not value.attrs.get("domain") and all(is_complete(x.ty) for x in value.args)


class _Undefined(ValueError):
    """A node reads a name that nothing before it defines."""


def _operands(names: Sequence[str], values: _Values) -> list[Expr | None]:
    try:
        return [values[name] if name else None for name in names]
    except KeyError as error:
        raise _Undefined(f"nothing defines {error.args[0]!r}") from None


def _strings(weight: onnx.TensorProto) -> Expr:
    attrs = protos.read_attributes([helper.make_attribute("value", weight)])
    return Call(ops.onnx.node, (), Attrs.of(attrs, op_type="Constant", opset=1, domain=""))


class _Reader:
    def __init__(self, model: onnx.ModelProto, folder: str | None) -> None:
        self.model = model
        self.definitions = Definitions(model)
        self.opsets = self.definitions.opsets
        self.declared: dict[str, onnx.TypeProto] = {}
        self.names = GraphProto()
        self.weights = Weights(folder, self.names)
        self.recognized: dict[Hashable, tuple[Op, Attrs, list[int | Expr]]] = {}
        """For a kind of node on operands of some types, its call, with positions for variables."""
        self.sorts = self.has_control = False
        self.originals: set[tuple[str, str]] = set()
        self.depth = 0
        self.inference = Inference(Facts())
        self.at: NodeProto | None = None

    def place(self) -> str:
        node = self.at
        return (
            f"node {node.name or next(iter(node.output), '')!r} ({node.op_type}): " if node else ""
        )

    def module(self, options: Options, data: Iterable[bytes | None]) -> Module:
        model, graph = self.model, self.model.graph
        if not graph.output or not self.opsets:
            raise ValueError(
                f"the model has no {'opset' if graph.output else 'graph with outputs'}"
            )
        if self.opsets.get("", 1) > (newest := onnx.defs.onnx_opset_version()):
            raise UnsupportedError(f"opset {self.opsets['']} is past the onnx package's {newest}")
        if model.training_info:
            raise UnsupportedError("a model with training graphs cannot be rewritten")
        shell = envelope.without(model, "graph")
        shell.graph.CopyFrom(envelope.signature(graph))
        shell.ir_version = max(model.ir_version, 4)
        for function in shell.functions:
            self.weights.embed(
                a for node in protos.nodes_within(function.node) for a in node.attribute
            )
        self.definitions = Definitions(shell)

        weights = self.weights.of(graph, data)
        if options.freeze or model.ir_version < 4:  # until then each weight had to be an input
            inputs = [info for info in graph.input if info.name not in weights]
            shell.graph.ClearField("input")
            shell.graph.input.extend(inputs)
        defaults = {i.name: weights.pop(i.name) for i in shell.graph.input if i.name in weights}
        shell.graph.initializer.extend(v for v in defaults.values() if not isinstance(v, Constant))
        params = parameters(shell.graph.input, options.trust_axis_names)
        main = self.settled(with_shapes(params, options.shapes or {}), weights)

        for op_type, dtype in sorted(self.originals):
            self.names.metadata_props.add(key=op_type, value=dtype)
        attrs: dict[str, object] = {
            envelope.MODEL: protos.pack(shell),
            envelope.NAMES: protos.pack(self.names),
            envelope.DEFAULTS: [pair for pair in defaults.items() if isinstance(pair[1], Constant)],
            envelope.EXTERNAL: self.weights.external,
            envelope.NONEMPTY: envelope.axes_with(main, self.inference.facts.nonzero),
        }
        return Module({"main": main}, attrs=Attrs.of({k: v for k, v in attrs.items() if v}))

    def settled(self, params: list[Var], weights: dict[str, Weight]) -> Function:
        """The graph, on parameters that share the sizes which its nodes force to be equal."""
        facts = Facts(sizes_bound_by([param.ty for param in params]))
        for readings in range(1, _MAX_READINGS + 1):
            facts.is_hopeful &= readings < _MAX_READINGS
            try:
                main = self.main(params, weights, facts)
            except _Undefined:
                self.sorts = True
                main = self.main(params, weights, facts)
            if facts.settle():
                break
            params = [Var(param.name, substitute(param.ty, facts.merged)) for param in params]
        return main

    def main(self, params: list[Var], weights: dict[str, Weight], facts: Facts) -> Function:
        graph, self.inference, self.depth = self.model.graph, Inference(facts), 0
        self.names.ClearField("node")
        self.names.ClearField("value_info")
        builder = BlockBuilder(params)
        values: _Values = {param.name: param for param in params}
        kinds = {node.op_type for node in graph.node}
        self.has_control = any(self.may_branch(op_type) for op_type in kinds) and any(
            attribute.type == AttributeProto.GRAPH for n in graph.node for attribute in n.attribute
        )
        with nullcontext() if self.has_control else builder.dataflow():
            results = [
                builder.output(value, info.name) if isinstance(value, DataflowVar) else value
                for value, info in zip(self.body(graph, builder, values, weights), graph.output)
            ]
        result = results[0] if len(results) == 1 else Tuple(tuple(results))
        return builder.function(result, global_symbol="main")

    def may_branch(self, op_type: str) -> bool:
        schema = protos.schema_of(op_type, self.opsets.get("", 1))
        return not schema or any(
            a.type == onnx.defs.OpSchema.AttrType.GRAPH for a in schema.attributes.values()
        )

    def body(
        self, graph: GraphProto, builder: BlockBuilder, values: _Values, weights: dict[str, Weight]
    ) -> list[Expr]:
        """Emit the graph's nodes, and return its outputs."""
        self.names.value_info.extend(graph.value_info)
        self.declared |= {info.name: info.type for info in (*graph.value_info, *graph.output)}
        own = values.maps[0] if isinstance(values, ChainMap) else values
        for name, weight in weights.items():
            own.setdefault(
                name,
                weight if isinstance(weight, Constant) else builder.emit(_strings(weight), name),
            )
        public = {info.name for info in graph.output}
        if "" in public:
            raise ValueError("an output of the graph has no name")
        for node in _in_order(graph.node) if self.sorts else graph.node:
            self.at = node
            outputs = node.output[:]
            while outputs and not outputs[-1]:
                outputs.pop()
            result = self.node(node, outputs, values, builder)
            given = [name for name in outputs if name] if "" in outputs else outputs
            if len(given) == 1 and not isinstance(result, If):
                parts = [result]
            else:
                whole = self.bound(result, "lv", builder)
                parts = [TupleGetItem(whole, index) for index in range(len(given))]
            for name, part in zip(given, parts):
                if name in own:
                    raise ValueError(f"{name!r} is defined twice")
                own[name] = self.bound(part, name, builder, name in public)
            if given and not isinstance(result, Constant):
                self.note(node, given)
        self.at = None
        results = _operands([info.name for info in graph.output], values)
        return [result for result in results if result is not None]

    def note(self, node: NodeProto, outputs: list[str]) -> None:
        stub = self.names.node.add(name=node.name or None, op_type=node.op_type, output=outputs)
        if node.doc_string or node.metadata_props:
            stub.MergeFrom(
                NodeProto(doc_string=node.doc_string, metadata_props=node.metadata_props)
            )

    def bound(self, value: Expr, name: str, builder: BlockBuilder, public: bool = False) -> Expr:
        """A variable or a constant for the value, whose inner calls are named too."""
        if not value.interned or isinstance(value, Constant):
            return value
        if not isinstance(value, If) and Call in map(type, parts := value.children()):
            inner = [builder.emit(p, f"{name}_part") if isinstance(p, Call) else p for p in parts]
            value = value.rebuild(tuple(inner))
        value, ty = self.inference.typed(value)
        kind = Var if public or self.has_control or self.depth else DataflowVar
        if not (public or is_complete(ty)) and _is_source(value):
            unknown = sizes_bound_by([cast := named(ty)], free_vars(ty))
            if unknown:
                return builder.add(MatchCast(kind(name, cast), value, unknown))
        var = builder.add(VarBinding(kind(name, ty), value))
        self.inference.follow(var, value)
        return var

    def node(
        self, node: NodeProto, outputs: list[str], values: _Values, builder: BlockBuilder
    ) -> Expr:
        op_type = node.op_type
        standard = self.definitions.is_standard(node)
        if standard and op_type == "Constant" and len(node.attribute) == len(outputs) == 1:
            constant = self.weights.constant(node.attribute[0])
            if isinstance(constant, Constant):
                return constant
        inputs = _operands(node.input[:], values)
        while inputs and inputs[-1] is None:
            inputs.pop()
        if standard:
            inputs = self.as_tensors(node, inputs, builder)
            if op_type == "Identity" and len(inputs) == len(outputs) == 1 and inputs[0] is not None:
                return inputs[0]
            if op_type == "If":
                return self.branches(node, inputs, len(outputs), values)
            found = self.counterpart(node, inputs, len(outputs))
            if found is None and not self.inference.constants.keys().isdisjoint(inputs):
                folded = [x if x is None else self.inference.constants.get(x, x) for x in inputs]
                found = self.counterpart(node, folded, len(outputs))
            if found is not None:
                return found
        return self.carried(node, inputs, outputs, values)

    def as_tensors(
        self, node: NodeProto, inputs: list[Expr | None], builder: BlockBuilder
    ) -> list[Expr | None]:
        """What an unknown node gave is cast to the dtype that it must share with another input."""
        if not any(x is not None and x.ty is ANY for x in inputs):
            return inputs
        dtypes = protos.shared_dtypes(node.op_type, self.opsets[""], inputs)
        return [
            builder.match_cast(x, TensorType(None, dtype), name)
            if x is not None and x.ty is ANY and dtype
            else x
            for x, dtype, name in zip(inputs, dtypes, node.input)
        ]

    def counterpart(self, node: NodeProto, inputs: _Inputs, outputs: int) -> Expr | None:
        """`read_node`, remembered: a model repeats a few kinds of node many times."""
        attributes = node.attribute[:]
        given = [x for x in inputs if x is not None]
        operands = [x if x is None or x.interned else x.ty for x in inputs]
        key = (node.op_type, outputs, *map(AttributeProto.SerializeToString, attributes), *operands)
        if key in self.recognized:
            op, attrs, args = self.recognized[key]
            return Call(op, tuple([given[a] if isinstance(a, int) else a for a in args]), attrs)
        values = {attribute.name: protos.value_of(attribute) for attribute in attributes}
        found = read_node(node.op_type, Site(self.opsets[""], outputs), inputs, values)
        dtypes = [protos.as_tensor(x.ty).dtype for x in given]
        self.originals |= {(node.op_type, dtype) for dtype in dtypes if dtype}
        if isinstance(found, Call) and len(set(inputs)) == len(inputs):
            args = [arg if arg.interned else given.index(arg) for arg in found.args]
            if all(isinstance(arg, int) or _is_literal(arg) for arg in args):
                self.recognized[key] = found.op, found.attrs, args
        return found

    def subgraph(self, graph: GraphProto, values: _Values) -> tuple[BlockBuilder, Tuple]:
        """Its inputs are known by dtype only, since a loop may change their shapes."""
        node = self.at
        types = [protos.read_type(info.type) for info in graph.input]
        params = [
            Var(info.name, ty.replace(shape=None) if isinstance(ty, TensorType) else ty)
            for info, ty in zip(graph.input, types)
        ]
        builder = BlockBuilder(params)
        inner: _Values = ChainMap[str, Expr]({param.name: param for param in params}, values)
        envelope.check_nesting(self.depth)
        self.depth += 1
        with self.inference.in_subgraph():
            results = self.body(graph, builder, inner, self.weights.of(graph))
        self.depth, self.at = self.depth - 1, node
        return builder, Tuple(tuple(results))

    def branches(self, node: NodeProto, inputs: _Inputs, count: int, values: _Values) -> If:
        graphs = {attribute.name: attribute.g for attribute in node.attribute}
        if (
            len(inputs) != 1
            or inputs[0] is None
            or sorted(graphs) != ["else_branch", "then_branch"]
        ):
            raise ValueError("expected one condition, a then_branch and an else_branch")
        if any(len(graph.output) != count or graph.input for graph in graphs.values()):
            raise ValueError(f"each branch must have no inputs and {count} outputs")
        parts = [self.subgraph(graphs[name], values) for name in ("then_branch", "else_branch")]
        return If(inputs[0], *[builder.finish(result) for builder, result in parts])

    def carried(
        self, node: NodeProto, inputs: _Inputs, outputs: list[str], values: _Values
    ) -> Expr:
        attrs = self.definitions.attributes(node, inputs, outputs, self.weights)
        schema, pure = self.definitions.schema(node), self.definitions.is_pure(node)
        graphs = {a.name: a.g for a in node.attribute if a.type == AttributeProto.GRAPH}
        args = [value for value in inputs if value is not None]
        for graph in graphs.values():
            builder, result = self.subgraph(graph, values)
            signature = {protos.SIGNATURE: protos.pack(envelope.signature(graph))}
            args.append(body := builder.function(result, None, **signature))
            pure = pure and body.pure
        types, complaint = inference.infer(attrs, tuple(map(Known.of, args)))
        if schema and not graphs and not self.depth:
            if complaint and all(arg.ty is not ANY for arg in args):
                raise ValueError(complaint)
            validate(node, schema)
        declared = tuple([self.declared_type(name) for name in outputs if name])
        informs = any(ty is ANY and other is not ANY for ty, other in zip(types, declared))
        op = ops.onnx.node if pure else ops.onnx.fresh_node
        return Call(op, tuple(args), attrs, declared if informs else ())

    def declared_type(self, name: str) -> Type:
        """Only the dtype and rank: declared sizes are often those of one example input."""
        ty = protos.read_type(self.declared[name]) if name in self.declared else ANY
        if not isinstance(ty, TensorType) or ty.shape is None:
            return ty
        return TensorType(None if self.depth else (None,) * len(ty.shape), ty.dtype)
