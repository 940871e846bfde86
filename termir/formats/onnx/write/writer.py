"""Runs a function on `Value`s in place of tensors, which leaves the graph that computes it.

Tuples and functions exist only while it runs: a graph holds their fields, and their bodies inline.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import onnx

from termir import ops
from termir.ir import (
    ANY,
    Apply,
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
    SizeOp,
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
from termir.term import Task, TermirError, brief, postorder, trampoline

from .. import envelope
from . import layers, layout  # noqa: F401 (they register their writers)
from .arithmetic import WRITERS
from .carried import write_carried
from .emitter import Emitter
from .graph import Graph, Names, Node, Value

_MAX_CALLS = 1_000_000
_CARRIED = (ops.onnx.node, ops.onnx.fresh_node)
_LITERALS = (Constant, ShapeExpr, PrimValue)
_ARITHMETIC: dict[str, Any] = {
    "add": ops.add,
    "sub": ops.subtract,
    "mul": ops.multiply,
    "floordiv": ops.floor_divide,
    "floormod": ops.floor_mod,
    "truncdiv": ops.divide,
    "truncmod": ops.mod,
    "min": ops.minimum,
    "max": ops.maximum,
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": ops.less,
    "le": ops.less_equal,
    "gt": ops.greater,
    "ge": ops.greater_equal,
    "and": ops.logical_and,
    "or": ops.logical_or,
    "not": ops.logical_not,
    "select": lambda condition, a, b: ops.where(ops.astype(condition, dtype="bool"), a, b),
}


class _Scope(dict[Any, Any]):
    """What each variable, size and pure term is, here or further out. None if it is not known."""

    def __init__(self, parent: _Scope | None = None) -> None:
        self.parent = parent

    def __missing__(self, key: Any) -> Any:
        scope = self.parent
        while scope is not None and key not in scope:
            scope = scope.parent
        return None if scope is None else scope[key]


class _Closure(NamedTuple):
    function: Function
    scope: _Scope


class _Axis(NamedTuple):
    """Where a size is found: in the shape of a tensor, or in a vector of sizes."""

    holder: Value
    axis: int
    is_tensor: bool


def leaves(ty: Type) -> list[Type]:
    """The tensors that hold a value: a shape is a vector, and a primitive value a scalar."""
    found: list[Type] = []
    stack = [ty]
    while stack:
        match stack.pop():
            case TupleType(fields):
                stack += fields[::-1]
            case ShapeType() as shape:
                found.append(TensorType((shape.ndim,), "int64"))
            case PrimType(dtype):
                found.append(TensorType((), dtype))
            case other if type(other) is TensorType or other is ANY:
                found.append(other)
            case other:
                raise UnsupportedError(f"ONNX has no values of type {brief(other)}")
    return found


def _flat(value: Any) -> list[Value]:
    found, stack = [], [value]
    while stack:
        if type(value := stack.pop()) is tuple:
            stack += value[::-1]
        elif type(value) is Value:
            found.append(value)
        else:
            raise UnsupportedError("an ONNX graph cannot return a function")
    return found


def _nested(ty: Type, values: Iterator[Value]) -> Task[Any]:
    if type(ty) is not TupleType:
        return next(values)
    fields = []
    for field in ty.fields:
        fields.append((yield _nested(field, values)))
    return tuple(fields)


class Writer(Emitter):
    def __init__(self, module: Module, graph: Graph, opset: int) -> None:
        super().__init__(graph, opset)
        self.module = module
        self.carried: dict[Any, None] = {}
        """The attributes of each carried call, which say what the model must import."""
        self._scope = _Scope()
        self._running: set[Function] = set()
        self._calls = self._nesting = 0

    def run(self, function: Function, inputs: list[Value]) -> list[Value]:
        """The function's results, with one value for each of the `leaves` in and out."""
        given = iter(inputs)
        args = [trampoline(_nested(param.ty, given)) for param in function.params]
        return _flat(trampoline(self._apply(_Closure(function, _Scope()), args)))

    def value(self, expr: Expr) -> Any:
        if type(expr) is Constant:
            return self.constant(expr)
        found = self._scope[expr]
        return trampoline(self._operand(expr, self._scope)) if found is None else found

    def fields(self, expr: Any) -> list[Expr]:
        return (
            list(expr.fields)
            if type(expr) is Tuple
            else [expr[i] for i in range(len(expr.ty.fields))]
        )

    def vector(self, shape: Sequence[Size]) -> Value:
        if all(type(size) is int for size in shape):
            return self.constant(const(list(shape), "int64"))
        if self._scope[key := ("vector", *shape)] is None:
            if len(shape) == 1:
                self._scope[key] = self.node("Unsqueeze", self.scalar(shape[0]), axes=[0])
            else:
                self._scope[key] = self.node("Concat", *[self.vector([s]) for s in shape], axis=0)
        return self._scope[key]  # type: ignore[no-any-return]

    def scalar(self, size: Size) -> Value:
        if size is None:
            raise UnsupportedError("a size is not known")
        if isinstance(size, int):
            return self.constant(const(int(size), "int64"))
        terms: dict[Any, Expr] = {}
        for part in postorder(size, enter=lambda part: type(part) is SizeOp and part.op != "value"):
            if self._scope[key := ("size", part)] is None:
                self._scope[key] = self._size(part, terms)
            terms[part] = self._scope[key]
        return self.value(terms[size])  # type: ignore[no-any-return]

    def _size(self, size: Any, terms: dict[Any, Expr]) -> Expr:
        """A size as an int64 expression, given those of its parts."""
        if type(size) is SizeOp and size.op in _ARITHMETIC:
            args = [terms[a] if a in terms else const(int(a), "int64") for a in size.args]
            term = _ARITHMETIC[size.op](*args)
            return term if term.ty.dtype == "int64" else ops.astype(term, dtype="int64")  # type: ignore[no-any-return]
        if type(size) is SizeOp and size.op == "value":
            value = self.node("Cast", self.value(size.args[0]), to=protos.dtype_code("int64"))
        elif (found := self._scope[size]) is not None:
            holder = self._shape(found.holder) if found.is_tensor else found.holder
            value = self.node("Gather", holder, self.scalar(found.axis))
        else:
            raise UnsupportedError(f"ONNX cannot compute the size {brief(size)}")
        self._scope[var := Var("size", TensorType((), "int64"))] = value
        return var

    def _shape(self, tensor: Value) -> Value:
        if self._scope[key := ("shape", tensor)] is None:
            self._scope[key] = self.node("Shape", tensor)
        return self._scope[key]  # type: ignore[no-any-return]

    def _operand(self, expr: Any, scope: _Scope) -> Task[Any]:
        found = scope[expr]
        if found is None:
            found = scope[expr] = yield self._evaluate(expr, scope)
        return found

    def _evaluate(self, expr: Any, scope: _Scope) -> Task[Any]:
        kind = type(expr)
        if kind is Call:
            for arg in expr.args:
                if arg.interned and type(arg) not in _LITERALS:
                    for part in arg.fields if type(arg) is Tuple else (arg,):
                        if part.interned and part.children() and type(part) not in _LITERALS:
                            yield self._operand(part, scope)
            if expr.op in _CARRIED:
                return (yield self._carried(expr, scope))
            return self._call(expr, scope)
        if kind is SeqExpr:
            for binding in expr.bindings():
                value = yield self._evaluate(binding.value, scope)
                self._bind(binding.var, value, scope)
                if type(binding) is MatchCast:
                    self._bind_sizes(binding.sizes, [(binding.var.ty, value)], scope)
            return (yield self._evaluate(expr.body, scope))
        if kind is Tuple:
            fields = []
            for field in expr.fields:
                fields.append((yield self._operand(field, scope)))
            return tuple(fields)
        if kind is TupleGetItem:
            whole = yield self._operand(expr.value, scope)
            if type(whole) is not tuple:
                raise UnsupportedError(
                    f"the type of {brief(expr.value)} must say that it is a tuple"
                )
            return whole[expr.index]
        if kind is Apply:
            parts = []
            for part in (expr.callee, *expr.args):
                parts.append((yield self._operand(part, scope)))
            return (yield self._apply(parts[0], parts[1:]))
        if kind is If:
            return (yield self._branches(expr, scope))
        return self._leaf(expr, scope)

    def _leaf(self, expr: Any, scope: _Scope) -> Any:
        self._scope = scope
        match expr:
            case Var() if scope[expr] is not None:
                return scope[expr]
            case Constant():
                return self.constant(expr)
            case ShapeExpr(values):
                return self.vector(values)
            case PrimValue(value, dtype) if isinstance(value, (int, float)):
                return self.constant(const(value, dtype))
            case PrimValue(value, dtype):
                size = self.scalar(value)
                return (
                    size
                    if dtype == "int64"
                    else self.node("Cast", size, to=protos.dtype_code(dtype))
                )
            case Function():
                return _Closure(expr, scope)
            case Instantiate(function):
                return self._leaf(function, scope)
            case GlobalVar(name) if type(function := self.module[name]) is Function:
                return _Closure(function, _Scope())
        raise UnsupportedError(
            f"ONNX has no counterpart of the {type(expr).__name__} {brief(expr)}"
        )

    def _bind(self, var: Var, value: Any, scope: _Scope) -> None:
        scope[var] = value
        if type(value) is Value and value.hint is None and value.node is not None:
            value.hint, value.ty = var.name, var.ty if type(var.ty) is TensorType else ANY

    def _bind_sizes(self, sizes: Any, pairs: list[tuple[Type, Any]], scope: _Scope) -> None:
        wanted = set(sizes)
        for ty, value in pairs if wanted else ():
            if type(ty) is TupleType and type(value) is tuple:
                pairs += zip(ty.fields, value)
            for axis, size in enumerate(
                getattr(ty, "shape", None) or getattr(ty, "values", None) or ()
            ):
                if size in wanted:
                    wanted.remove(size)
                    scope[size] = _Axis(value, axis, type(ty) is TensorType)

    def _call(self, call: Call, scope: _Scope) -> Any:
        try:
            if call.op not in WRITERS:
                raise UnsupportedError("ONNX has no counterpart of it")
            self._scope = scope
            result = WRITERS[call.op](self, call, *call.args, **call.attrs.mapping)
            return self.value(result) if isinstance(result, Expr) else result
        except TermirError as error:
            raise UnsupportedError(f"{call.op.name}: {error.message}") from error

    def _carried(self, call: Call, scope: _Scope) -> Task[Any]:
        split = len(call.args) - len(call.attrs.get("graphs", ()))
        self._scope = scope
        inputs, graphs = list(map(self.value, call.args)), []
        for closure in inputs[split:]:
            signature = protos.unpack(onnx.GraphProto, closure.function.attrs, protos.SIGNATURE)
            graphs.append((yield self._subgraph(closure, signature)))
        self.carried[call.attrs] = None
        try:
            return write_carried(self, call, inputs[:split], graphs)
        except TermirError as error:
            raise UnsupportedError(f"{call.attrs['op_type']}: {error.message}") from error

    def _apply(self, closure: Any, args: list[Any]) -> Task[Any]:
        if type(closure) is not _Closure:
            raise UnsupportedError("an ONNX graph cannot take a function as an input")
        function, scope = closure.function, _Scope(closure.scope)
        self._calls += 1
        if function in self._running or self._calls > _MAX_CALLS:
            raise UnsupportedError(
                f"ONNX has no recursion, and at most {_MAX_CALLS:,} calls are inlined"
            )
        self._running.add(function)
        scope.update(zip(function.params, args))
        self._bind_sizes(function.sizes, [(p.ty, x) for p, x in zip(function.params, args)], scope)
        outer = self._scope
        result = yield self._evaluate(function.body, scope)
        self._running.remove(function)
        self._scope = outer
        return result

    def _subgraph(self, closure: _Closure, signature: onnx.GraphProto) -> Task[Graph]:
        function, outer = closure.function, self.graph
        envelope.check_nesting(self._nesting)
        self.graph = graph = Graph(signature, [Value(p.name, p.ty) for p in function.params])
        self._nesting += 1
        graph.outputs = _flat((yield self._apply(closure, list(graph.inputs))))
        self._nesting -= 1
        self.graph = outer
        signature.name = signature.name or "body"
        if len(signature.input) != len(graph.inputs) or len(signature.output) != len(graph.outputs):
            names = Names(())
            types = [*(param.ty for param in function.params), *leaves(function.ret_ty)]
            infos = [
                protos.value_info(names.fresh(value.hint or "result"), ty, lambda _: None)
                for value, ty in zip((*graph.inputs, *graph.outputs), types)
            ]
            signature.CopyFrom(envelope.without(signature, "input", "output"))
            signature.input.extend(infos[: len(graph.inputs)])
            signature.output.extend(infos[len(graph.inputs) :])
        return graph

    def _branches(self, expr: If, scope: _Scope) -> Task[Any]:
        condition = yield self._operand(expr.cond, scope)
        if getattr(expr.cond.ty, "dtype", "bool") not in ("bool", None):
            condition = self.node("Cast", condition, to=protos.dtype_code("bool"))
        graphs = []
        for name, branch in (("then_branch", expr.then), ("else_branch", expr.otherwise)):
            closure = _Closure(Function((), branch, branch.ty, False), scope)
            graphs.append((name, (yield self._subgraph(closure, onnx.GraphProto(name=name)))))
        count = len(leaves(expr.ty))
        if any(len(graph.outputs) != count for _, graph in graphs):
            raise UnsupportedError("the branches of an `if` must give tuples of one form")
        node = Node("If", [condition], graphs=graphs)
        self.add(node, count)
        self._scope = scope
        return (yield _nested(expr.ty, iter(node.outputs)))  # type: ignore[arg-type]
