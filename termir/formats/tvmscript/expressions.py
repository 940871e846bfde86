"""The value of a Python expression in TVMScript: a term, a type, or plain data."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from termir import ops
from termir.ir import (
    OPERATORS,
    Apply,
    Call,
    Effect,
    Expr,
    Op,
    SizeVar,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    dtypes,
)
from termir.ir.expr import new_call
from termir.ops.layout import index_map_of
from termir.term import ParseError, TermirError, brief

from . import primitives
from .operators import COMPOSITES, build_call
from .source import Source, syntax_tree
from .vocabulary import Declaration, Name, Vocabulary, as_value

PRELUDE = {name: Name(name) for name in ("I", "R", "T", "tvm", "TypeVar", "typing", "float")}
ALIASES = {
    **{"tvm.script.relax": "R", "tvm.relax": "R", "R.op": "R", "tvm.script.ir": "I"},
    **{"tvm.script.tirx": "T", "tvm.script.tir": "T", "tvm.tirx": "T", "tvm.tir": "T"},
    **{"tvm.script.parser": "tvm.script", "tvm.script.ir_module": "I.ir_module"},
    **{"typing.TypeVar": "TypeVar", "R.dist.call_tir": "R.call_tir"},
    "R.stop_lift_params": "R.builtin.stop_lift_params",
}
MODULE = Name("the module")

_ON_TENSORS = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "floordiv": "floor_divide"},
    **{"add": "add", "floormod": "mod", "pow": "power", "eq": "equal", "ne": "not_equal"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}
_COMPUTED = frozenset({Call, Apply, TupleGetItem})
_MISTAKES = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
_ABSENT: Any = object()


def member(prefix: str, name: str) -> Name:
    path = f"{prefix}.{name}"
    return Name(ALIASES.get(path, path))


class Evaluator(Vocabulary):
    """Evaluates expressions in a scope. Operands that compute are bound first, left to right."""

    def __init__(self, source: Source, emit: Callable[[Expr, Any], Var]) -> None:
        super().__init__()
        self.source = source
        self.emit = emit
        self.names: dict[str, Any] = dict(PRELUDE)
        self.globals: dict[str, Expr] = {}
        self.used: set[Expr] = set()
        self.declared: tuple[ast.AST, Type, Effect] | None = None
        """The value of the current statement, and what it is if its operator is unknown."""
        self.signature: set[str] | None = None
        """Among parameters' types, the names of the sizes that the function has declared."""
        self._shadowed: list[tuple[str, Any]] = []
        self._scope_reads = 0
        self._known: dict[Any, Any] = {}
        self._members: dict[tuple[str, str], Name] = {}
        self._in_string = False
        self._cases: dict[type, Callable[[Any], Any]] = {
            ast.Constant: lambda node: node.value,
            ast.Name: lambda node: self.lookup(node.id),
            ast.Tuple: lambda node: tuple(self.operands(node.elts)),
            ast.List: lambda node: self.operands(node.elts),
            ast.Dict: self._dict,
            ast.Attribute: self._attribute,
            ast.Subscript: self._subscript,
            ast.Call: self._call,
            ast.UnaryOp: self._unary,
            ast.BinOp: self._binary,
            ast.BoolOp: self._boolean,
            ast.Compare: self._comparison,
            ast.Lambda: self._lambda,
        }

    def define(self, name: str, value: Any) -> None:
        old = self.names.get(name, _ABSENT)
        if type(old) is Name:
            self._known.clear()
        self._shadowed.append((name, old))
        self.names[name] = value

    def mark(self) -> tuple[int, int]:
        return len(self._shadowed), len(self.bound)

    def leave(self, mark: tuple[int, int | None]) -> dict[str, Any]:
        """Forget the names and sizes that came into scope since `mark`; return the names."""
        left = {name: self.names[name] for name, _ in self._shadowed[mark[0] :]}
        while len(self._shadowed) > mark[0]:
            name, old = self._shadowed.pop()
            if self.names[name] is not MODULE and type(self.names[name]) is Name:
                self._known.clear()
            if old is _ABSENT:
                del self.names[name]
            else:
                self.names[name] = old
        while mark[1] is not None and len(self.bound) > mark[1]:
            self.bound.popitem()
        return left

    def declare_size(self, name: str) -> SizeVar:
        size = SizeVar(name)
        self.define(name, size)
        if self.signature is not None:
            self.signature.add(name)
        return size

    def lookup(self, name: str) -> Any:
        value = self.names.get(name, _ABSENT)
        if type(value) is not Name:
            self._scope_reads += 1
            if type(value) is Declaration or (value is _ABSENT and self._in_string):
                return self.declare_size(name)
            if value is _ABSENT:
                raise ParseError(f"the name {name} is not defined")
        return value

    def size_from_text(self, text: str) -> Any:
        self._scope_reads += 1
        if self.signature is not None and text.isidentifier() and text not in self.signature:
            return self.declare_size(text)
        outer, self._in_string = self._in_string, True
        try:
            return self.evaluate(syntax_tree(text.strip(), mode="eval").body)
        except TermirError as error:
            raise ParseError(f"in the size {brief(text)}: {error.message}") from None
        finally:
            self._in_string = outer

    def evaluate(self, node: Any) -> Any:
        try:
            case = self._cases.get(type(node))
            if case is None:
                raise ParseError(f"TVMScript has no expression of the kind {type(node).__name__}")
            return case(node)
        except TermirError as error:
            raise error if self._in_string else error.at(self.source.span(node)) from None
        except _MISTAKES as error:
            # Functions get whatever the text passes: any number of arguments, of any type.
            where = None if self._in_string else self.source.span(node)
            cause = str(error).rpartition("() ")[2]
            raise ParseError(f"this expression is invalid: {cause}", where) from None

    def operand(self, node: Any) -> Any:
        if type(node) is ast.Constant:
            return node.value
        return self.atom(self.evaluate(node), node)

    def atom(self, value: Any, node: Any) -> Any:
        return self.emit(value, node) if type(value) in _COMPUTED else value

    def operands(self, nodes: list[Any]) -> list[Any]:
        values = []
        for node in nodes:
            if type(node) is ast.Starred:
                values += [self.atom(part, node) for part in self.unpack(self.operand(node.value))]
            else:
                values.append(self.operand(node))
        return values

    def unpack(self, value: Any) -> list[Any]:
        if type(value) in (tuple, list):
            return list(value)
        if not isinstance(value, Expr) or type(value.ty) is not TupleType:
            raise ParseError(f"expected a tuple to unpack, found {brief(value)}")
        return [TupleGetItem(value, i) for i in range(len(value.ty.fields))]

    def annotation(self, node: Any) -> Type:
        """A type. One that reads no variable is worked out once for each spelling."""
        spelling = self.source.spelling(node)
        ty: Type | None = self._known.get(spelling)
        if ty is None:
            reads = self._scope_reads
            try:
                ty = self.type(self.evaluate(node))
            except TermirError as error:
                raise error.at(self.source.span(node)) from None
            if reads == self._scope_reads and spelling is not None:
                self._known[spelling] = ty
        return ty

    def _dict(self, node: ast.Dict) -> dict[Any, Any]:
        if None in node.keys:
            raise ParseError("TVMScript has no ** in a dictionary")
        return dict(zip(map(self.operand, node.keys), map(self.operand, node.values)))

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.evaluate(node.value)
        if owner is MODULE:
            if node.attr not in self.globals:
                raise ParseError(f"the module has no function {node.attr}")
            self.used.add(self.globals[node.attr])
            return self.globals[node.attr]
        if type(owner) is not Name:
            raise ParseError(f"{brief(owner)} has no attribute {node.attr}")
        key = owner, node.attr
        return self._members.get(key) or self._members.setdefault(key, member(*key))

    def _subscript(self, node: ast.Subscript) -> Any:
        value, index = self.operand(node.value), self.operand(node.slice)
        if type(value) is Name and value in self.functions:  # T.Buffer[(2,), "int8"]
            return self.functions[value](*index)
        if isinstance(value, Expr) and type(index) is int:
            if index < 0 and type(value.ty) is TupleType:
                index += len(value.ty.fields)
            return TupleGetItem(value, index)
        if type(value) not in (tuple, list, dict):
            raise ParseError(f"{brief(value)} cannot be indexed by {brief(index)}")
        try:
            return value[index]
        except LookupError:
            raise ParseError(f"there is no item {brief(index)}") from None

    def _call(self, node: ast.Call) -> Any:
        func = node.func
        if type(func) is ast.Attribute and func.attr == "astype":
            callee = self.operand(func.value)
            args = [] if type(callee) is Name else [callee]
            callee, args = Name("R.astype"), args + self.operands(node.args)
        else:
            callee, args = self.operand(func), self.operands(node.args)
        if type(callee) is not Name or not all(isinstance(arg, Var) for arg in args):
            return self._applied(callee, args, node)
        # Layers repeat, so a call on variables is worked out once for its types and keywords.
        spellings = [self.source.spelling(keyword) for keyword in node.keywords]
        key, reads = (callee, *[arg.ty for arg in args], *spellings), self._scope_reads
        if (model := self._known.get(key)) is not None:
            return new_call(model.op, tuple(args), model.attrs, model.ty_args)
        call = self._applied(callee, args, node)
        if (
            type(call) is Call
            and call.op is OPERATORS.get(callee[2:])
            and call.args == tuple(args)
            and reads == self._scope_reads
            and None not in spellings
        ):
            self._known[key] = call
        return call

    def _applied(self, callee: Any, args: list[Any], node: ast.Call) -> Any:
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            if keyword.arg is None or keyword.arg in named:
                raise ParseError("expected keyword arguments, each named once")
            named[keyword.arg] = self.operand(keyword.value)
        if type(callee) is not Name:
            if named or not isinstance(callee, Expr):
                raise ParseError(f"{brief(callee)} cannot be called in this way")
            return Apply(callee, tuple(map(as_value, args)))
        if callee in self.functions:
            return self.functions[callee](*args, **named)
        space, _, name = callee.partition(".")
        if space == "R" and name:
            return self._operator(name, args, named, node)
        if space != "T" or named or not name.isidentifier():
            raise ParseError(f"{callee} is not part of TVMScript, and a text is never executed")
        if dtypes.is_dtype(name):
            return primitives.literal(name, *args) if args else Declaration()
        return args[0] if name == "index_map" else primitives.compute(name, *args)

    def _operator(self, name: str, args: list[Any], named: dict[str, Any], node: Any) -> Expr:
        op: Op | None = OPERATORS.get(name)
        if op is None and name in COMPOSITES:
            return self._flattened(COMPOSITES[name](*args, **named), node)  # type: ignore[no-any-return]
        if op is None:
            if self.declared is None or self.declared[0] is not node:
                raise ParseError(
                    f"there is no operator R.{name}; an unknown operator is carried only as "
                    "the value of a binding with a type annotation"
                )
            _, ty, effect = self.declared
            op, named["ty_args"] = ops.opaque_op(name, effect), [ty]
        return build_call(self, op, args, named)

    def _flattened(self, term: Any, node: Any) -> Any:
        if type(term) is not Call:
            return term
        args = [self.atom(self._flattened(arg, node), node) for arg in term.args]
        return term.replace(args=tuple(args))

    def _infix(self, symbol: ast.AST, a: Any, b: Any) -> Any:
        name = primitives.INFIX.get(type(symbol))
        if name is not None and primitives.is_primitive(a) and primitives.is_primitive(b):
            return primitives.compute(name, a, b)
        name = "matmul" if type(symbol) is ast.MatMult else _ON_TENSORS.get(name or "")
        if name is None or not any(isinstance(x, Expr) and type(x) is not Tuple for x in (a, b)):
            raise ParseError(f"{type(symbol).__name__} does not apply to {brief(a)} and {brief(b)}")
        return OPERATORS[name](a, b)

    def _binary(self, node: ast.BinOp) -> Any:
        chain = [node]
        while type(chain[-1].left) is ast.BinOp:  # a long sum is deep, without parentheses
            chain.append(chain[-1].left)
        value = self.evaluate(chain[-1].left)
        for link in reversed(chain):
            value = self._infix(link.op, self.atom(value, link), self.operand(link.right))
        return value

    def _boolean(self, node: ast.BoolOp) -> Any:
        value, *rest = self.operands(node.values)
        for other in rest:
            value = self._infix(node.op, value, other)
        return value

    def _comparison(self, node: ast.Compare) -> Any:
        if len(node.ops) != 1:
            raise ParseError("comparisons cannot be chained")
        return self._infix(node.ops[0], self.operand(node.left), self.operand(node.comparators[0]))

    def _unary(self, node: ast.UnaryOp) -> Any:
        value, kind = self.operand(node.operand), type(node.op)
        if kind is ast.UAdd:
            return value
        if kind is ast.USub:
            if isinstance(value, (int, float)):
                return -value
            primitive = primitives.is_primitive(value)
            return primitives.compute("mul", value, -1) if primitive else ops.negative(value)
        return primitives.compute("not" if kind is ast.Not else "bitwise_not", value)

    def _lambda(self, node: ast.Lambda) -> Any:
        mark = self.mark()
        axes = tuple(self.declare_size(arg.arg) for arg in parameters(node))
        indices = self.sizes(self.evaluate(node.body))
        self.leave(mark)
        return index_map_of(axes, indices or ())


def parameters(node: ast.Lambda | ast.FunctionDef) -> list[ast.arg]:
    args = node.args
    if args.vararg or args.kwarg or args.kwonlyargs or args.defaults:
        raise ParseError("expected only positional parameters, without defaults")
    names = [*args.posonlyargs, *args.args]
    if len({arg.arg for arg in names}) != len(names):
        raise ParseError("two parameters have the same name")
    return names
