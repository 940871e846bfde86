"""The value of a Python expression in TVMScript: a term, a type, or plain data."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable

from termir import ops
from termir.formats.placeholders import is_placeholder, placeholder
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
from .source import Node, Source, syntax_tree
from .values import Declaration, Name, Omitted, Value
from .vocabulary import Vocabulary, as_value

PRELUDE = {name: Name(name) for name in ("I", "R", "T", "tvm", "TypeVar", "typing", "float")}
ALIASES = {
    **{"tvm.script.relax": "R", "tvm.relax": "R", "R.op": "R", "tvm.script.ir": "I"},
    **{"tvm.script.tirx": "T", "tvm.script.tir": "T", "tvm.tirx": "T", "tvm.tir": "T"},
    **{"tvm.script.parser": "tvm.script", "tvm.script.ir_module": "I.ir_module"},
    **{"typing.TypeVar": "TypeVar", "R.dist.call_tir": "R.call_tir"},
    "R.stop_lift_params": "R.builtin.stop_lift_params",
}
MODULE = Name("the module")
METADATA = Name("metadata")
"""The tables of constants, which `print(module)` refers to and leaves out."""

_ON_TENSORS = {
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "floordiv": "floor_divide"},
    **{"add": "add", "floormod": "mod", "pow": "power", "eq": "equal", "ne": "not_equal"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}
_COMPUTED = (Call, Apply, TupleGetItem)
_MISTAKES = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError)
_ABSENT = Name("nothing")


def member(prefix: str, name: str) -> Name:
    path = f"{prefix}.{name}"
    return Name(ALIASES.get(path, path))


class Evaluator(Vocabulary):
    """Evaluates expressions in a scope. Operands that compute are bound first, left to right."""

    def __init__(self, source: Source, emit: Callable[[Expr, Node], Var]) -> None:
        super().__init__()
        self.source = source
        self.emit = emit
        self.names: dict[str, Value] = dict(PRELUDE)
        self.globals: dict[str, Expr] = {}
        self.used: set[Expr] = set()
        self.declared: tuple[ast.AST, Type, Effect] | None = None
        """The value of the current statement, and what it is if its operator is unknown."""
        self.signature: set[str] | None = None
        """Among parameters' types, the names of the sizes that the function has declared."""
        self.has_placeholders = False
        self._shadowed: list[tuple[str, Value]] = []
        self._scope_reads = 0
        self._types: dict[str | None, Type] = {}
        self._calls: dict[Hashable, Call] = {}
        self._members: dict[tuple[str, str], Name] = {}
        self._in_string = False
        self._cases: dict[type, Callable[..., Value]] = {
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

    def define(self, name: str, value: Value) -> None:
        old = self.names.get(name, _ABSENT)
        if type(old) is Name and old is not _ABSENT:
            self._forget()
        self._shadowed.append((name, old))
        self.names[name] = value

    def _forget(self) -> None:
        """A name such as `R` has changed its meaning, and so may every spelling have."""
        self._types.clear()
        self._calls.clear()

    def mark(self) -> tuple[int, int]:
        return len(self._shadowed), len(self.bound)

    def leave(self, mark: tuple[int, int | None]) -> dict[str, Value]:
        """Forget the names and sizes that came into scope since `mark`; return the names."""
        left = {name: self.names[name] for name, _ in self._shadowed[mark[0] :]}
        while len(self._shadowed) > mark[0]:
            name, old = self._shadowed.pop()
            if self.names[name] is not MODULE and type(self.names[name]) is Name:
                self._forget()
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

    def lookup(self, name: str) -> Value:
        value = self.names.get(name, _ABSENT)
        if type(value) is not Name or value is _ABSENT:
            self._scope_reads += 1
            if type(value) is Declaration or (value is _ABSENT and self._in_string):
                return self.declare_size(name)
            if value is _ABSENT and name == METADATA:
                return METADATA
            if value is _ABSENT and name in self.globals:  # older versions left out `cls.`
                self.used.add(self.globals[name])
                return self.globals[name]
            if value is _ABSENT:
                raise ParseError(f"the name {name} is not defined")
        return value

    def size_from_text(self, text: str) -> Value:
        self._scope_reads += 1
        if self.signature is not None and text.isidentifier() and text not in self.signature:
            return self.declare_size(text)
        outer, self._in_string = self._in_string, True
        try:
            match syntax_tree(text.strip()).body:
                case [ast.Expr(size)]:
                    return self.evaluate(size)
            raise ParseError("expected one expression")
        except TermirError as error:
            raise ParseError(f"in the size {brief(text)}: {error.message}") from None
        finally:
            self._in_string = outer

    def evaluate(self, node: ast.expr) -> Value:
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

    def operand(self, node: ast.expr) -> Value:
        if type(node) is ast.Constant:
            return node.value
        return self.atom(self.evaluate(node), node)

    def atom(self, value: Value, node: Node) -> Value:
        if isinstance(value, _COMPUTED) and not is_placeholder(value):
            return self.emit(value, node)
        return value

    def operands(self, nodes: list[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            if type(node) is ast.Name and isinstance(known := self.names.get(node.id), Var):
                self._scope_reads += 1
                values.append(known)
            elif type(node) is ast.Starred:
                values += [self.atom(part, node) for part in self.unpack(self.operand(node.value))]
            else:
                values.append(self.operand(node))
        return values

    def unpack(self, value: Value) -> list[Value]:
        if type(value) is tuple or type(value) is list:
            return list(value)
        if not isinstance(value, Expr) or type(value.ty) is not TupleType:
            raise ParseError(f"expected a tuple to unpack, found {brief(value)}")
        return [TupleGetItem(value, i) for i in range(len(value.ty.fields))]

    def annotation(self, node: ast.expr) -> Type:
        """A type. One that reads no variable is worked out once for each spelling."""
        spelling = self.source.spelling(node)
        ty = self._types.get(spelling)
        if ty is None:
            reads = self._scope_reads
            try:
                ty = self.type(self.evaluate(node))
            except TermirError as error:
                raise error.at(self.source.span(node)) from None
            if reads == self._scope_reads and spelling is not None:
                self._types[spelling] = ty
        return ty

    def _dict(self, node: ast.Dict) -> dict[Value, Value]:
        keys = [key for key in node.keys if key is not None]
        if len(keys) != len(node.keys):
            raise ParseError("TVMScript has no ** in a dictionary")
        return dict(zip(map(self.operand, keys), map(self.operand, node.values)))

    def _attribute(self, node: ast.Attribute) -> Value:
        owner = self.names.get(node.value.id) if type(node.value) is ast.Name else None
        if type(owner) is not Name:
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

    def _subscript(self, node: ast.Subscript) -> Value:
        value, index = self.operand(node.value), self.operand(node.slice)
        if value is METADATA and type(index) is str:
            return Omitted(index)
        if type(value) is Omitted and type(index) is int and index >= 0:
            self.has_placeholders = True
            return placeholder(value.key, index)
        if type(value) is Name and value in self.functions:  # T.Buffer[(2,), "int8"]
            return self.functions[value](*self.unpack(index))
        if isinstance(value, Expr) and type(index) is int:
            if index < 0 and type(value.ty) is TupleType:
                index += len(value.ty.fields)
            return TupleGetItem(value, index)
        if isinstance(value, dict) and index in value:
            return value[index]
        if not isinstance(value, tuple | list | dict):
            raise ParseError(f"{brief(value)} cannot be indexed by {brief(index)}")
        if (
            isinstance(value, dict)
            or type(index) is not int
            or not -len(value) <= index < len(value)
        ):
            raise ParseError(f"there is no item {brief(index)}")
        return value[index]

    def _call(self, node: ast.Call) -> Value:
        func = node.func
        if type(func) is not ast.Attribute:
            callee, args = self.operand(func), self.operands(node.args)
        elif func.attr == "astype":
            callee = self.operand(func.value)
            args = [] if type(callee) is Name else [callee]
            callee, args = Name("R.astype"), args + self.operands(node.args)
        else:
            callee, args = self.evaluate(func), self.operands(node.args)
        variables = tuple([arg for arg in args if isinstance(arg, Var)])
        if type(callee) is not Name or len(variables) != len(args):
            return self._applied(callee, args, node)
        # Layers repeat, so a call on variables is worked out once for its types and keywords.
        spellings = tuple(map(self.source.spelling, node.keywords))
        key, reads = (callee, *[arg.ty for arg in variables], *spellings), self._scope_reads
        if (model := self._calls.get(key)) is not None:
            return new_call(model.op, variables, model.attrs, model.ty_args)
        call = self._applied(callee, args, node)
        if (
            type(call) is Call
            and call.op is OPERATORS.get(callee[2:])
            and call.args == variables
            and reads == self._scope_reads
            and None not in spellings
        ):
            self._calls[key] = call
        return call

    def _applied(self, callee: Value, args: list[Value], node: ast.Call) -> Value:
        named: dict[str, Value] = {}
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
        named.pop("is_size_var", None)
        if space != "T" or named or not name.isidentifier():
            raise ParseError(f"{callee} is not part of TVMScript, and a text is never executed")
        if dtypes.is_dtype(name):
            return primitives.literal(name, *args) if args else Declaration()
        return args[0] if name == "index_map" else primitives.compute(name, *args)

    def _operator(self, name: str, args: list[Value], named: dict[str, Value], node: Node) -> Expr:
        op: Op | None = OPERATORS.get(name)
        if op is None and name in COMPOSITES:
            return self._flattened(COMPOSITES[name](*args, **named), node)
        if op is None:
            if self.declared is None or self.declared[0] is not node:
                raise ParseError(
                    f"there is no operator R.{name}; an unknown operator is carried only as "
                    "the value of a binding with a type annotation"
                )
            _, ty, effect = self.declared
            op, named["ty_args"] = ops.opaque_op(name, effect), [ty]
        return build_call(self, op, args, named)

    def _flattened(self, term: Expr, node: Node) -> Expr:
        if type(term) is not Call:
            return term
        args = [as_value(self.atom(self._flattened(arg, node), node)) for arg in term.args]
        return term.replace(args=tuple(args))

    def _infix(self, symbol: ast.AST, a: Value, b: Value) -> Value:
        name = primitives.INFIX.get(type(symbol))
        if name is not None and primitives.is_primitive(a) and primitives.is_primitive(b):
            return primitives.compute(name, a, b)
        name = "matmul" if type(symbol) is ast.MatMult else _ON_TENSORS.get(name or "")
        if name is None or not any(isinstance(x, Expr) and type(x) is not Tuple for x in (a, b)):
            raise ParseError(f"{type(symbol).__name__} does not apply to {brief(a)} and {brief(b)}")
        call: Expr = OPERATORS[name](a, b)
        return call

    def _binary(self, node: ast.BinOp) -> Value:
        chain = [node]
        while type(chain[-1].left) is ast.BinOp:  # a long sum is deep, without parentheses
            chain.append(chain[-1].left)
        value = self.evaluate(chain[-1].left)
        for link in reversed(chain):
            value = self._infix(link.op, self.atom(value, link), self.operand(link.right))
        return value

    def _boolean(self, node: ast.BoolOp) -> Value:
        value, *rest = self.operands(node.values)
        for other in rest:
            value = self._infix(node.op, value, other)
        return value

    def _comparison(self, node: ast.Compare) -> Value:
        if len(node.ops) != 1:
            raise ParseError("comparisons cannot be chained")
        return self._infix(node.ops[0], self.operand(node.left), self.operand(node.comparators[0]))

    def _unary(self, node: ast.UnaryOp) -> Value:
        value, kind = self.operand(node.operand), type(node.op)
        if kind is ast.UAdd:
            return value
        if kind is ast.USub:
            if isinstance(value, (int, float)):
                return -value
            primitive = primitives.is_primitive(value)
            return (
                primitives.compute("mul", value, -1) if primitive else ops.negative(as_value(value))
            )
        return primitives.compute("not" if kind is ast.Not else "bitwise_not", value)

    def _lambda(self, node: ast.Lambda) -> Value:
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
