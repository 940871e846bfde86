"""A functional graph of ATen operators, as a function."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from termir import ops
from termir.ir import (
    UNIT,
    Binding,
    BindingBlock,
    Block,
    Call,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    If,
    MatchCast,
    PrimType,
    PrimValue,
    ShapeType,
    SizeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    TypeCheckError,
    UnsupportedError,
    Var,
    VarBinding,
    as_expr,
    conflicts,
    function,
    seq,
)
from termir.ir.relations import is_subtype, sizes_bound_by
from termir.ops.aten.runtime import number_type
from termir.ops.aten.targets import name_of, resolve
from termir.ops.aten.tensors import ORDINARY, dtype_name, to_constant
from termir.term import Span, Term, TermirError, free_vars, postorder

from . import layers, pointwise, shapes  # noqa: F401 (they fill the table)
from .common import READERS, Fields
from .sizes import Symbols

aten = torch.ops.aten

Value: TypeAlias = "Expr | SizeExpr | int | float | Fields | GraphModule | None"
"""What a node stands for. The fields of a mapped operator are bound only as they are used."""

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_PYTORCH = re.compile(r"[/\\]torch[/\\](nn|_\w+|fx|export|utils|autograd)[/\\]|^<")
_IMPLIED = (aten._assert_tensor_metadata.default, aten.sym_constrain_range_for_size.default)
_READS_STORAGE = ("aten.as_strided", "aten.resize", "aten.set", "aten.sym_s", "aten.sym_is")
_SETTINGS = (torch.dtype, torch.layout, torch.memory_format, torch.device)


def span_of(node: Node) -> Span | None:
    """The innermost line of the model's own code."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not _PYTORCH.search(frame[0])] or frames
    return Span(str(Path(own[-1][0])), int(own[-1][1]), 1) if own else None


def _arguments(node: Node) -> dict[str, object]:
    """Every argument of an operator, in its schema's order."""
    parameters = node.target._schema.arguments
    given = dict(zip([parameter.name for parameter in parameters], node.args), **node.kwargs)
    return {p.name: given.get(p.name, p.default_value) for p in parameters}


def _has_effect(node: Node) -> bool:
    if not isinstance(node.target, OpOverload) or node.target in _IMPLIED:
        return False
    is_random = torch.Tag.nondeterministic_seeded in node.target.tags
    given = _arguments(node) if is_random else {}
    is_off = given.get("dropout_p") == 0 or given.get("train") is False
    return (is_random and not is_off) or not node.target._schema.returns


def _is_row_major(x: torch.Tensor) -> bool:
    """Whether it is all of its storage, in order."""
    step = 1
    for size, stride in zip(x.shape[::-1], x.stride()[::-1]):
        if not statically_known_true((size == 1) | (stride == step)):
            return False
        step = step * size
    is_whole = x.untyped_storage().nbytes() == step * x.element_size()
    return bool(statically_known_true(is_whole & (x.storage_offset() == 0)))


class Reader:
    def __init__(self, graph: GraphModule, symbols: Symbols) -> None:
        self.graph, self.symbols = graph, symbols
        self.values: dict[Node, Value] = {}
        self.bindings: list[Binding] = []
        self.sizes: set[Term] = set()
        """The size variables that are bound."""
        self.is_plain = not any(
            _has_effect(node) or isinstance(node.target, torch._ops.HigherOrderOperator)
            for node in graph.graph.nodes
        )

    def type_of(self, fake: object, binds: bool = False) -> Type:
        if isinstance(fake, torch.Tensor):
            if fake.layout != torch.strided:
                raise UnsupportedError(f"there is no counterpart of a tensor of {fake.layout}")
            size = self.symbols.bind if binds else self.symbols.size
            return TensorType(tuple(map(size, fake.shape)), dtype_name(fake.dtype))
        if isinstance(fake, (tuple, list)):
            return TupleType(tuple([self.type_of(field, binds) for field in fake]))
        return UNIT if fake is None else number_type(fake)

    def parameter(self, node: Node) -> Var:
        """An integer that is never negative is a shape of one size, and so may be that of axes."""
        fake = node.meta["val"]
        if isinstance(fake, (int, torch.SymInt)) and statically_known_true(fake >= 0):
            self.values[node] = size = self.symbols.bind(fake)
            var = Var(node.name, ShapeType((size,)))
        else:
            var = Var(node.name, self.type_of(fake, binds=True))
            self.values[node] = self._number(var, fake)
        self.sizes.update(free_vars(var.ty))
        return var

    def _number(self, var: Var, fake: object) -> Value:
        """An integer that is known only at run time may be a size from here on."""
        if not isinstance(fake, torch.SymInt):
            return var
        return self.symbols.known.setdefault(fake.node.expr, var.as_size())

    def body(self, results: Sequence[object]) -> tuple[list[Block], list[Expr]]:
        """Read the calls, once the placeholders have their values."""
        for node in self.graph.graph.nodes:
            if node.op not in ("placeholder", "output"):
                try:
                    self.values[node] = self._read(node)
                except TermirError as error:
                    raise error.at(span_of(node)).inside(node.name) from None
        fields = list(map(self._operand, results))
        if not self.is_plain:
            return [BindingBlock(tuple(self.bindings))], fields
        outputs: dict[Expr, Var] = {
            x: Var(x.name, x.ty, x.span) for x in fields if isinstance(x, DataflowVar)
        }
        self.bindings += [VarBinding(output, x) for x, output in outputs.items()]
        return [DataflowBlock(tuple(self.bindings))], [outputs.get(x, x) for x in fields]

    def _value(self, arg: object) -> object:
        if isinstance(arg, (tuple, list)):
            return list(map(self._value, arg))
        return self.values[arg] if isinstance(arg, Node) else arg

    def _operand(self, arg: object) -> Expr:
        if isinstance(arg, (tuple, list)):
            return Tuple(tuple(map(self._operand, arg)))
        value = self._value(arg)
        if isinstance(value, GraphModule):
            return self._function(value)
        if isinstance(arg, Node) and isinstance(arg.meta.get("val"), torch.SymBool):
            return value if isinstance(value, Expr) else PrimValue(value, "bool")
        return ops.null_value() if value is None else as_expr(value)

    def _read(self, node: Node) -> Value:
        fake = node.meta.get("val")
        if node.op == "get_attr":
            found = reduce(getattr, node.target.split("."), self.graph)
            return to_constant(found) if isinstance(found, torch.Tensor) else found
        if node.target in _IMPLIED:
            return None
        is_size = isinstance(fake, (int, torch.SymInt, torch.SymBool))
        if is_size and (size := self.symbols.size(fake)) is not None:
            return size
        if node.target is operator.getitem:
            whole = self.values[node.args[0]]
            assert isinstance(whole, (Expr, list))
            field = whole[node.args[1]]
            return None if field is None or fake is None else self._bind(node, field)
        if node.target is torch.ops.higher_order.cond:
            return self._bind(node, self._branches(*node.args))
        reads_storage = str(node.target).startswith(_READS_STORAGE)
        if reads_storage and not _is_row_major(node.args[0].meta["val"]):
            raise UnsupportedError(f"{node.target} depends on how its operand lies in memory")
        mapped = self._mapped(node)
        if isinstance(mapped, list):
            return mapped
        return self._bind(node, self._carried(node) if mapped is None else mapped)

    def _mapped(self, node: Node) -> Expr | Fields | None:
        """Our operators for a node, unless their type functions or its reader decline."""
        if node.target not in READERS:
            return None
        fakes = tree_leaves([each.meta.get("val") for each in (node, *node.all_input_nodes)])
        tensors = [fake for fake in fakes if isinstance(fake, torch.Tensor)]
        if any(isinstance(fake, (float, torch.SymFloat, torch.SymBool)) for fake in fakes):
            return None
        if any(dtype_name(x.dtype) not in ORDINARY for x in tensors):
            return None
        if len({x.device for x in tensors if x.ndim}) > 1:
            raise UnsupportedError("a program must stay on one device")
        ty = self.type_of(node.meta["val"])
        try:
            result = READERS[node.target](ty, *map(self._value, _arguments(node).values()))
        except (TypeCheckError, UnsupportedError):
            return None
        pairs = [(result, ty)]
        if isinstance(ty, TupleType) and isinstance(result, list):
            if any(user.target is not operator.getitem for user in node.users):
                return None
            used = [user.args[1] for user in node.users if user.users]
            pairs = [(result[index], ty.fields[index]) for index in used]
        fits = all(isinstance(x, Expr) and not conflicts(x.ty, want) for x, want in pairs)
        return result if fits else None

    def _carried(self, node: Node) -> Expr:
        name = name_of(node.target)
        resolve(name)
        operands, attrs = list(node.args), {}
        if isinstance(node.target, OpOverload):
            if node.target._schema.is_mutable:
                raise UnsupportedError(f"{name} writes to an operand")
            operands = []
            defaults = {p.name: p for p in node.target._schema.arguments if p.has_default_value()}
            for key, arg in reversed(_arguments(node).items()):
                if any(isinstance(leaf, Node) for leaf in tree_leaves(arg)):
                    operands.insert(0, arg)
                elif (
                    operands
                    or key not in defaults
                    or repr(arg) != repr(defaults[key].default_value)
                ):
                    is_setting = isinstance(arg, _SETTINGS)
                    attrs[key] = str(arg).removeprefix("torch.") if is_setting else arg
        op = ops.aten.effectful_node if _has_effect(node) else ops.aten.node
        ty = self.type_of(node.meta.get("val"))
        call: Expr = op(*map(self._operand, operands), target=name, attrs=attrs, ty_args=ty)
        return call

    def _inner(self, graph: GraphModule) -> Reader:
        """Symbols that a subgraph binds go out of scope with it."""
        inner = Reader(graph, Symbols())
        inner.symbols.known, inner.sizes = dict(self.symbols.known), set(self.sizes)
        return inner

    def _result(self) -> Expr:
        (results,) = self.graph.graph.output_node().args
        is_tuple = isinstance(results, (tuple, list))
        blocks, fields = self.body(results if is_tuple else [results])
        return seq(blocks, Tuple(tuple(fields)) if is_tuple else fields[0])

    def _function(self, graph: GraphModule) -> Function:
        inner = self._inner(graph)
        params = list(map(inner.parameter, graph.graph.find_nodes(op="placeholder")))
        made = function(params, inner._result())
        return made.replace(sizes=tuple([size for size in made.sizes if size not in self.sizes]))

    def _branches(self, test: Node, then: Node, otherwise: Node, operands: Sequence[Node]) -> Expr:
        def branch(graph: GraphModule) -> Expr:
            inner = self._inner(graph)
            given = [self.values[x] if isinstance(x, Node) else x for x in operands]
            inner.values.update(zip(graph.graph.find_nodes(op="placeholder"), given))
            return inner._result()

        return If(self._operand(test), branch(self.values[then]), branch(self.values[otherwise]))

    def _bind(self, node: Node, value: Expr) -> Value:
        """Name each call of a node's value. Where PyTorch knows its type better, cast it."""
        span, fake = span_of(node), node.meta.get("val")
        is_local = self.is_plain and isinstance(value.ty, (TensorType, TupleType))
        kind = DataflowVar if is_local else Var
        named: dict[Term, Expr] = {}
        for part in postorder(value, enter=lambda t: isinstance(t, (Call, Tuple, TupleGetItem))):
            if isinstance(part, (Call, Tuple, TupleGetItem)):
                named[part] = part.rebuild(tuple([named.get(x, x) for x in part.children()]))
            if isinstance(part, (Call, TupleGetItem, If)):
                var = kind(node.name if part is value else "lv", part.ty, span)
                self.bindings.append(VarBinding(var, named.get(part, part)))
                named[part] = var
        result = named.get(value, value)
        if isinstance(result, Var) and isinstance(result.ty, PrimType):
            return self._number(result, fake)
        if isinstance(fake, torch.Tensor):
            ty = self.type_of(fake, binds=True)
            if not is_subtype(result.ty, ty):
                new = sizes_bound_by([ty], self.sizes)
                self.sizes.update(new)
                self.bindings.append(MatchCast(cast := kind(node.name, ty, span), result, new))
                return cast
        return result


def read_graph(
    graph: GraphModule,
    inputs: Sequence[Node],
    results: Sequence[object],
    constants: Mapping[Node, Value],
    symbols: Symbols,
) -> Function:
    """The function of some placeholders, given the others. Several results make a tuple."""
    reader = Reader(graph, symbols)
    reader.values.update(constants)
    params = list(map(reader.parameter, inputs))
    blocks, fields = reader.body(results)
    return function(params, seq(blocks, fields[0] if len(fields) == 1 else Tuple(tuple(fields))))
