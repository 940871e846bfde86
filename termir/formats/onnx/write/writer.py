"""Runs a function on `Value`s in place of tensors, which leaves the graph that computes it.

Tuples and functions exist only while it runs: a graph holds their fields, and their bodies inline.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import NamedTuple, TypeAlias

import onnx

from termir import ops
from termir.ir import (
    ANY,
    AnyType,
    Apply,
    Attrs,
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Instantiate,
    MatchCast,
    Module,
    PrimType,
    PrimValue,
    SeqExpr,
    ShapeExpr,
    ShapeType,
    Size,
    SizeVar,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    const,
)
from termir.ops.onnx import protos
from termir.term import NameSupply, Task, TermirError, brief, trampoline

from .. import counterparts, envelope
from . import fused, layers, layout  # noqa: F401 (they register their writers)
from .arithmetic import write_counterpart
from .carried import write_carried
from .common import Written
from .emitter import Emitter, NeedsOpset, Origin
from .graph import Graph, Node, Value
from .sizes import Axis, Sizes, Table

_MAX_CALLS = 1_000_000
_CARRIED = (ops.onnx.node, ops.onnx.fresh_node)
_LITERALS = (Constant, ShapeExpr, PrimValue)


class _Closure(NamedTuple):
    function: Function
    scope: _Scope


_Result: TypeAlias = "Value | _Closure | tuple[_Result, ...]"


class _Scope:
    """What is known of each variable, pure term and size, here or further out."""

    def __init__(self, g: Emitter, outer: _Scope | None = None) -> None:
        self.results: Table[Expr, _Result] = Table(outer.results if outer else None)
        self.sizes: Sizes = Sizes(g, outer.sizes if outer else None)


def leaves(ty: Type) -> list[Type]:
    """The tensors that hold a value."""
    found: list[Type] = []
    stack = [ty]
    while stack:
        match stack.pop():
            case TupleType(fields):
                stack += fields[::-1]
            case TensorType() | ShapeType() | PrimType() as leaf:
                found.append(protos.as_tensor(leaf))
            case AnyType():
                found.append(ANY)
            case other:
                raise UnsupportedError(f"ONNX has no values of type {brief(other)}")
    return found


def _flat(result: _Result) -> list[Value]:
    found, stack = [], [result]
    while stack:
        match stack.pop():
            case Value() as value:
                found.append(value)
            case _Closure():
                raise UnsupportedError("an ONNX graph cannot return a function")
            case fields:
                stack += fields[::-1]
    return found


def _checked(written: object) -> Written:
    """A writer may be a user's."""
    if written is None or isinstance(written, (Value, Expr, tuple)):
        return written
    raise UnsupportedError(f"its writer must give a value or an expression, found {brief(written)}")


def _nested(ty: Type, values: Iterator[Value]) -> Task[_Result]:
    if not isinstance(ty, TupleType):
        return next(values)
    fields = []
    for field in ty.fields:
        fields.append((yield _nested(field, values)))
    return tuple(fields)


class Writer(Emitter):
    def __init__(
        self, module: Module, graph: Graph, opset: int, origin: Origin, is_opset_fixed: bool
    ) -> None:
        super().__init__(graph, opset, origin)
        self.is_opset_fixed = is_opset_fixed
        self.module = module
        self.carried: dict[Attrs, None] = {}
        """The attributes of each carried call, which say what the model must import."""
        self.scope = _Scope(self)
        self._running: set[Function] = set()
        self._calls = self._nesting = 0

    def run(self, function: Function, inputs: list[Value]) -> list[Value]:
        """The function's results, with one value for each of the `leaves` in and out."""
        given = iter(inputs)
        args = [trampoline(_nested(param.ty, given)) for param in function.params]
        return _flat(trampoline(self.apply(_Closure(function, _Scope(self)), args)))

    def result(self, expr: Expr) -> _Result:
        if (found := self.scope.results.find(expr)) is not None:
            return found
        return self.constant(expr) if isinstance(expr, Constant) else trampoline(self.operand(expr))

    def value(self, expr: Expr) -> Value:
        if not isinstance(found := self.result(expr), Value):
            raise UnsupportedError(f"expected a tensor, found {brief(expr)}")
        return found

    def operand(self, expr: Expr) -> Task[_Result]:
        found = self.scope.results.find(expr)
        if found is None:
            found = self.scope.results[expr] = yield _evaluate(expr, self)
        return found

    def variable(self, value: Value, ty: Type) -> Var:
        self.scope.results[var := Var("part", ty)] = value
        return var

    def vector(self, shape: Sequence[Size]) -> Value:
        return self.scope.sizes.vector(tuple(shape))

    def scalar(self, size: Size) -> Value:
        return self.scope.sizes.scalar(size)

    def bind(self, var: Var, result: _Result) -> None:
        self.scope.results[var] = result
        if not isinstance(result, Value) or result.node is None:
            return
        ty = var.ty if isinstance(var.ty, TensorType) else ANY
        if result.hint is None:
            result.hint, result.ty = var.name, ty
        if ty.is_open and ty.shape and None not in ty.shape:
            self.scope.sizes.offer(result, ty.shape)

    def bind_sizes(self, sizes: Sequence[SizeVar], pairs: list[tuple[Type, _Result]]) -> None:
        wanted: set[Size] = set(sizes)
        for ty, result in pairs if wanted else ():
            if isinstance(ty, TupleType) and not isinstance(result, (Value, _Closure)):
                pairs += zip(ty.fields, result)
            shape = ty.values if isinstance(ty, ShapeType) else protos.as_tensor(ty).shape
            for axis, size in enumerate(shape or ()):
                if size in wanted and isinstance(result, Value):
                    wanted.remove(size)
                    self.scope.sizes.axes[size] = Axis(result, axis, isinstance(ty, TensorType))

    def call(self, call: Call) -> _Result:
        """By the operator's writer, its counterpart or its expansion."""
        op, shape = call.op, call.ty.shape if isinstance(call.ty, TensorType) else None
        if shape and 0 in shape and None not in shape and not self.originals and op is not ops.full:
            empty = ops.full(ShapeExpr(shape), const(0, call.ty.dtype))
            return self.result(empty)  # runtimes trip on the others
        written: Written = None
        try:
            if isinstance(op.onnx, str):
                row = counterparts.declared(op, op.onnx)
                written = write_counterpart(row, self, call, *call.args, **call.attrs.mapping)
            elif op.onnx is not None:
                written = _checked(op.onnx(self, call, *call.args, **call.attrs.mapping))
        except NeedsOpset:
            if not self.is_opset_fixed or (written := op.expand(call)) is None:
                raise
        if written is None and (written := op.expand(call)) is None:
            raise UnsupportedError("ONNX has no counterpart of it")
        return self.result(written) if isinstance(written, Expr) else written

    def carry(self, call: Call) -> Task[_Result]:
        split, graphs = len(call.args) - len(call.attrs.get("graphs", ())), []
        for body in map(self.result, call.args[split:]):
            if not isinstance(body, _Closure):
                raise UnsupportedError("a subgraph must be a function")
            signature = protos.unpack(onnx.GraphProto, body.function.attrs, protos.SIGNATURE)
            graphs.append((yield self.subgraph(body, signature)))
        self.carried[call.attrs] = None
        try:
            outputs = write_carried(self, call, list(map(self.value, call.args[:split])), graphs)
        except TermirError as error:
            raise UnsupportedError(f"{call.attrs['op_type']}: {error.message}") from error
        return outputs[0] if len(outputs) == 1 else outputs

    def apply(self, closure: _Result, args: list[_Result]) -> Task[_Result]:
        if not isinstance(closure, _Closure):
            raise UnsupportedError("an ONNX graph cannot take a function as an input")
        function, outer = closure.function, self.scope
        self._calls += 1
        if function in self._running or self._calls > _MAX_CALLS:
            raise UnsupportedError(
                f"ONNX has no recursion, and at most {_MAX_CALLS:,} calls are inlined"
            )
        self._running.add(function)
        self.scope = _Scope(self, closure.scope)
        self.scope.results.update(zip(function.params, args))
        self.bind_sizes(function.sizes, [(p.ty, x) for p, x in zip(function.params, args)])
        for param, arg in zip(function.params, args):
            if isinstance(arg, Value) and isinstance(param.ty, TensorType) and param.ty.shape:
                self.scope.sizes.tensors.setdefault(param.ty.shape, arg)
        result: _Result = yield _evaluate(function.body, self)
        self._running.remove(function)
        self.scope = outer
        return result

    def subgraph(self, closure: _Closure, signature: onnx.GraphProto) -> Task[Graph]:
        function, outer = closure.function, self.graph
        envelope.check_nesting(self._nesting)
        self.graph = graph = Graph(signature, [Value(p.name, p.ty) for p in function.params])
        self._nesting += 1
        graph.outputs = _flat((yield self.apply(closure, list(graph.inputs))))
        self._nesting -= 1
        self.graph = outer
        signature.name = signature.name or "body"
        if len(signature.input) != len(graph.inputs) or len(signature.output) != len(graph.outputs):
            names = NameSupply([""])
            types = [*(param.ty for param in function.params), *leaves(function.ret_ty)]
            infos = [
                protos.value_info(names.fresh(value.hint or "result"), ty)
                for value, ty in zip((*graph.inputs, *graph.outputs), types)
            ]
            signature.CopyFrom(envelope.without(signature, "input", "output"))
            signature.input.extend(infos[: len(graph.inputs)])
            signature.output.extend(infos[len(graph.inputs) :])
        return graph


@singledispatch
def _evaluate(expr: Expr, w: Writer) -> Task[_Result]:
    """The leaves are here. Each kind that has operands to evaluate has a function below."""
    yield from ()
    match expr:
        case Var() if (found := w.scope.results.find(expr)) is not None:
            return found
        case Constant():
            return w.constant(expr)
        case ShapeExpr(values):
            return w.vector(values)
        case PrimValue(int() | float() as number, dtype):
            return w.constant(const(number, dtype))
        case PrimValue(size, dtype):
            return w.scalar(size) if dtype == "int64" else w.cast(w.scalar(size), dtype)
        case Function():
            return _Closure(expr, w.scope)
        case Instantiate(function):
            return w.result(function)
        case GlobalVar(name) if isinstance(definition := w.module[name], Function):
            return _Closure(definition, _Scope(w))
    raise UnsupportedError(f"ONNX has no counterpart of the {type(expr).__name__} {brief(expr)}")


@_evaluate.register
def _(expr: Call, w: Writer) -> Task[_Result]:
    for arg in expr.args:  # now, so that the operator's writer does not recurse into them
        for part in arg.fields if isinstance(arg, Tuple) else (arg,):
            if part.interned and not isinstance(part, _LITERALS) and part.children():
                yield w.operand(part)
    if expr.op in _CARRIED:
        return (yield from w.carry(expr))
    try:
        return w.call(expr)
    except TermirError as error:
        raise UnsupportedError(f"{expr.op.name}: {error.message}") from error


@_evaluate.register
def _(expr: SeqExpr, w: Writer) -> Task[_Result]:
    for binding in expr.bindings():
        w.bind(binding.var, result := (yield _evaluate(binding.value, w)))
        if isinstance(binding, MatchCast):
            w.bind_sizes(binding.sizes, [(binding.var.ty, result)])
    body: _Result = yield _evaluate(expr.body, w)
    return body


@_evaluate.register
def _(expr: Tuple, w: Writer) -> Task[_Result]:
    fields = []
    for field in expr.fields:
        fields.append((yield w.operand(field)))
    return tuple(fields)


@_evaluate.register
def _(expr: TupleGetItem, w: Writer) -> Task[_Result]:
    whole: _Result = yield w.operand(expr.value)
    if isinstance(whole, (Value, _Closure)):
        raise UnsupportedError(f"the type of {brief(expr.value)} must say that it is a tuple")
    return whole[expr.index]


@_evaluate.register
def _(expr: Apply, w: Writer) -> Task[_Result]:
    parts = []
    for part in (expr.callee, *expr.args):
        parts.append((yield w.operand(part)))
    return (yield from w.apply(parts[0], parts[1:]))


@_evaluate.register
def _(expr: If, w: Writer) -> Task[_Result]:
    condition = yield w.operand(expr.cond)
    if protos.as_tensor(expr.cond.ty).dtype not in ("bool", None):
        condition = w.cast(condition, "bool")
    graphs = []
    for name, branch in (("then_branch", expr.then), ("else_branch", expr.otherwise)):
        closure = _Closure(Function((), branch, branch.ty, False), w.scope)
        graphs.append((name, (yield w.subgraph(closure, onnx.GraphProto(name=name)))))
    count = len(leaves(expr.ty))
    if any(len(graph.outputs) != count for _, graph in graphs):
        raise UnsupportedError("the branches of an `if` must give tuples of one form")
    outputs = w.add(Node("If", [condition], graphs=graphs), count)
    return (yield from _nested(expr.ty, iter(outputs)))
