"""Relax functions from their statements, in the normal form that TVM's parser builds."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

from termir.formats.placeholders import with_typed_placeholders
from termir.ir import (
    ANY,
    UNIT,
    Attrs,
    Binding,
    BindingBlock,
    Block,
    CheckError,
    DataflowBlock,
    DataflowVar,
    Effect,
    Expr,
    Function,
    FuncType,
    If,
    MatchCast,
    PrimType,
    SizeExpr,
    SizeVar,
    Type,
    TypeCheckError,
    Var,
    VarBinding,
    conflicts,
    const,
    erase,
    is_subtype,
    seq,
    sizes_bound_by,
)
from termir.ir.builder import new_binding, new_dataflow_var, new_var
from termir.term import ParseError, Span, TermirError, brief, find_all, free_vars

from . import primitives
from .expressions import Evaluator, parameters
from .legalize import ScriptSpan
from .source import Node, Source
from .values import Cast, Declaration, Name, Value
from .vocabulary import as_data, as_value

DECLARED_RETURN = "tvmscript.declared_return"
"""TVM accepts a return annotation that the body contradicts. Such a function returns `R.Any`,
and this attribute keeps the annotation for the printer."""


class Signature(NamedTuple):
    params: tuple[Var, ...]
    sizes: tuple[SizeVar, ...]
    ret: Type | None
    pure: bool
    private: bool
    names: dict[str, Value]
    """What the signature brings into scope."""

    @property
    def ty(self) -> FuncType:
        params = tuple(erase(param.ty, self.params) for param in self.params)
        ret = ANY if self.ret is None else erase(self.ret, self.params)
        return FuncType(params, ret, self.pure, sizes=self.sizes)


class _Body:
    """The blocks of a function or a branch, as far as they are read."""

    def __init__(self) -> None:
        self.blocks: list[tuple[type[Block], list[Binding]]] = []
        self.bindings: list[Binding] = []
        self.outputs: set[ast.AST] | None = None
        """In a dataflow block, the nodes that define its outputs."""
        self.open(BindingBlock)

    def open(self, kind: type[Block]) -> None:
        """Start a block; one that follows another of its kind continues that one."""
        if self.blocks and not self.bindings:
            self.blocks.pop()
        if not self.blocks or self.blocks[-1][0] is not kind:
            self.blocks.append((kind, []))
        self.bindings = self.blocks[-1][1]

    def finish(self, result: Expr) -> Expr:
        return seq([kind(tuple(bindings)) for kind, bindings in self.blocks], result)


class FunctionReader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.scope = Evaluator(source, self.temporary)
        self.body: _Body | None = None
        self.attrs: dict[str, Value] = {}
        self.pure = True
        self.temporaries = 0
        self.value_spans: dict[Span | None, Span] = {}
        """Where each assignment has its value, by where it has its target."""
        self.statements: dict[type, Callable[..., None]] = {
            ast.Assign: self.assignment,
            ast.AnnAssign: self.annotated_assignment,
            ast.AugAssign: self.augmented_assignment,
            ast.Expr: self.expression,
            ast.With: self.dataflow,
            ast.If: self.branches,
            ast.FunctionDef: self.local_function,
            ast.Pass: lambda node: None,
        }

    def decorator(self, node: ast.FunctionDef | ast.ClassDef) -> tuple[Value, dict[str, Value]]:
        """The name of a definition's decorator, and its options."""
        if len(node.decorator_list) != 1:
            raise ParseError(
                f"{node.name} needs one decorator: @I.ir_module, @R.function or @T.prim_func",
                self.source.span(node),
            )
        (call,) = node.decorator_list
        if not isinstance(call, ast.Call):
            return self.scope.evaluate(call), {}
        if call.args:
            raise ParseError("a decorator takes only keyword arguments", self.source.span(call))
        options = {str(item.arg): self.scope.evaluate(item.value) for item in call.keywords}
        return self.scope.evaluate(call.func), options

    def signature(self, node: ast.FunctionDef) -> Signature:
        kind, options = self.decorator(node)
        if kind != "R.function" or options.keys() - {"pure", "private", "check_well_formed"}:
            raise ParseError("expected @R.function, with the options pure and private")
        if not all(type(value) is bool for value in options.values()):
            raise ParseError("the options of @R.function are True or False")
        scope = self.scope
        mark = scope.mark()
        scope.signature = set()
        for name in self.source.type_parameters.get(node.lineno, ()):
            scope.declare_size(name)
        declared = scope.mark()
        params = self.params(node)
        sizes = sizes_bound_by([param.ty for param in params], scope.bound)
        if sizes and any(find_all(param.ty, FuncType) for param in params):
            # A function type binds only the sizes that the other parameters do not.
            names = {name: scope.names[name] for name in scope.signature}
            scope.leave(declared)
            for name, value in names.items():
                scope.define(name, value)
            scope.bound.update(dict.fromkeys(sizes))
            params = self.params(node)
        scope.bound.update(dict.fromkeys(sizes))
        scope.signature = None
        ret = None if node.returns is None else scope.annotation(node.returns)
        pure, private = options.get("pure") is not False, options.get("private") is True
        return Signature(params, sizes, ret, pure, private, scope.leave(mark))

    def params(self, node: ast.FunctionDef) -> tuple[Var, ...]:
        params = []
        for arg in parameters(node):
            span = ScriptSpan(*self.source.span(arg))
            if arg.annotation is None:
                raise ParseError(f"the parameter {arg.arg} needs a type annotation", span)
            params.append(Var(arg.arg, self.scope.annotation(arg.annotation), span))
            self.scope.define(arg.arg, params[-1])
            if type(params[-1].ty) is PrimType and self.scope.signature is not None:
                self.scope.signature.add(arg.arg)
                match arg.annotation:  # `R.Prim(value="n")` of older versions binds `n`
                    case ast.Call(_, _, [ast.keyword("value", ast.Constant(str(size)))]) if (
                        size.isidentifier() and size not in self.scope.signature
                    ):
                        self.scope.define(size, params[-1])
                        self.scope.signature.add(size)
        return tuple(params)

    def function(self, node: ast.FunctionDef, signature: Signature, public: bool) -> Function:
        scope, outer = self.scope, (self.body, self.attrs, self.pure)
        mark = scope.mark()
        for name, value in signature.names.items():
            scope.define(name, value)
        scope.bound.update(dict.fromkeys(signature.sizes))
        self.body, self.attrs = _Body(), {"global_symbol": node.name} if public else {}
        self.pure = signature.pure
        *statements, last = node.body
        if type(last) is ast.With and type(last.body[-1]) is ast.Return:
            statements.append(last)
            last = last.body.pop()
        self.run(statements)
        if type(last) is not ast.Return:
            self.run([last])
            raise ParseError(f"{node.name} must end with a return", self.source.span(last))
        try:
            result = as_value(() if last.value is None else scope.operand(last.value))
            body, ret = self.body.finish(result), signature.ret
            inferred = erase(body.ty, [p for p in signature.params if type(p.ty) is PrimType])
            if ret is not None and conflicts(body.ty, ret):
                self.attrs[DECLARED_RETURN], ret = ret, ANY
            elif ret is None or is_subtype(inferred, ret):
                ret = inferred
            attrs = Attrs.of(self.attrs)
            made = Function(signature.params, body, ret, signature.pure, attrs, (), signature.sizes)
        except TermirError as error:
            raise error.at(self.source.span(last)) from None
        if signature.private and "global_symbol" in attrs:
            raise CheckError("a private function cannot have a global_symbol")
        self.body, self.attrs, self.pure = outer
        scope.leave(mark)
        return made

    def run(self, statements: list[ast.stmt]) -> None:
        cases = self.statements
        for node in statements:
            try:
                cases.get(type(node), _refuse)(node)
            except TermirError as error:
                raise error.at(self.source.span(node)) from None

    def variable(self, name: str, ty: Type, node: Node) -> Var:
        """A new variable, which is a `DataflowVar` unless it must outlive the block."""
        if self.body is None:
            raise ParseError("nothing can be computed outside the body of a function")
        outputs = self.body.outputs
        make: Callable[..., Var] = (
            new_var if outputs is None or node in outputs else new_dataflow_var
        )
        return make(name, ty, self.source.span(node))

    def add(self, binding: Binding) -> Var:
        assert self.body is not None
        self.body.bindings.append(binding)
        return binding.var

    def temporary(self, value: Expr, node: Node) -> Var:
        self.temporaries += 1
        value = with_typed_placeholders(value) if self.scope.has_placeholders else value
        prefix = "gv" if self.body is None or self.body.outputs is None else "lv"
        var = self.variable(f"{prefix}{self.temporaries}", value.ty, node)
        return self.add(new_binding(var, value))

    def worst_effect(self) -> Effect:
        """What an unknown operator must be taken to do here."""
        in_dataflow = self.body is not None and self.body.outputs is not None
        return Effect.PURE if self.pure or in_dataflow else Effect.EFFECTFUL

    def assignment(self, node: ast.Assign) -> None:
        if len(node.targets) != 1:
            raise ParseError("an assignment has one target")
        self.assign(node.targets[0], self.scope.evaluate(node.value), None, node.value)

    def annotated_assignment(self, node: ast.AnnAssign) -> None:
        if node.value is None:
            raise CheckError("a variable is declared here without a value, so it would be free")
        ty = self.scope.annotation(node.annotation)
        self.scope.declared = node.value, ty, self.worst_effect()
        self.assign(node.target, self.scope.evaluate(node.value), ty, node.value)

    def augmented_assignment(self, node: ast.AugAssign) -> None:
        value = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        self.assign(node.target, self.scope.evaluate(value))

    def assign(
        self, target: ast.expr, value: Value, ty: Type | None = None, text: Node | None = None
    ) -> None:
        if type(target) is ast.Name:
            if not isinstance(value, Expr):
                value = self.converted(target, value, ty)
                if value is None:
                    return
            if self.scope.has_placeholders:
                value = with_typed_placeholders(value, ANY if ty is None else ty)
            if ty is None:
                ty = value.ty
            elif ty is not value.ty and conflicts(value.ty, ty):
                raise TypeCheckError(
                    f"{target.id} is declared as {brief(ty)}, but its value is a {brief(value.ty)}"
                )
            var = self.variable(target.id, ty, target)
            self.scope.define(target.id, self.add(new_binding(var, value)))
            if text is not None:
                self.value_spans[var.span] = self.source.span(text)
        elif isinstance(target, ast.Tuple | ast.List):
            parts = self.scope.unpack(self.scope.atom(value, target))
            if len(parts) != len(target.elts):
                raise ParseError(f"{len(parts)} values cannot go to {len(target.elts)} names")
            for inner, part in zip(target.elts, parts):
                self.assign(inner, part)
        else:
            raise ParseError("expected a name, or a tuple of names, to assign to")

    def converted(self, target: ast.Name, value: Value, ty: Type | None) -> Expr | None:
        """The term to bind for a Python value; None if the assignment is done without one."""
        scope, name = self.scope, target.id
        if type(value) is Declaration:
            if not primitives.is_primitive(known := scope.names.get(name)) or type(known) is int:
                scope.declare_size(name)
        elif type(value) is Cast:
            if ty is not None and not (is_subtype(ty, value.ty) and is_subtype(value.ty, ty)):
                raise TypeCheckError(f"{name} is declared as {brief(ty)}, unlike its match_cast")
            sizes = sizes_bound_by([value.ty], scope.bound)
            scope.bound.update(dict.fromkeys(sizes))
            var = self.variable(name, value.ty, target)
            scope.define(name, self.add(MatchCast(var, value.value, sizes)))
        elif isinstance(value, (int, float)):
            made = primitives.literal(ty.dtype, value) if type(ty) is PrimType else const(value)
            return as_value(made)
        elif type(value) is tuple or isinstance(value, SizeExpr):
            return as_value(value)
        else:
            scope.define(name, value)
        return None

    def directive(self, node: ast.AST) -> str | None:
        """The name that a statement calls, such as R.output."""
        call = getattr(node, "value", None) if type(node) is ast.Expr else node
        if type(call) is not ast.Call:
            return None
        root = call.func
        while type(root) is ast.Attribute:
            root = root.value
        if type(root) is not ast.Name or type(self.scope.names.get(root.id)) is not Name:
            return None
        callee = self.scope.evaluate(call.func)
        return callee if type(callee) is Name else None

    def settings(self, call: ast.expr) -> Attrs:
        """The one dictionary that a directive is given."""
        match call:
            case ast.Call(_, [argument], []):
                if type(settings := as_data(self.scope.operand(argument))) is Attrs:
                    return settings
        raise ParseError("expected one argument, a dictionary", self.source.span(call))

    def expression(self, node: ast.Expr) -> None:
        directive = self.directive(node)
        if directive == "R.func_attr":
            self.attrs.update(self.settings(node.value).items())
        elif directive == "R.output":
            raise ParseError("R.output belongs directly inside `with R.dataflow():`")
        elif type(node.value) is not ast.Constant:
            self.scope.declared = node.value, UNIT, Effect.EFFECTFUL
            value = self.scope.evaluate(node.value)
            if not isinstance(value, Expr) or value.ty not in (UNIT, ANY):
                raise ParseError("a value other than the empty tuple must be given a name")
            self.add(new_binding(self.variable("_", UNIT, node), value))

    def dataflow(self, node: ast.With) -> None:
        body, scope = self.body, self.scope
        assert body is not None
        item, *more = node.items
        if more or item.optional_vars or self.directive(item.context_expr) != "R.dataflow":
            raise ParseError("expected `with R.dataflow():`")
        if body.outputs is not None:
            raise CheckError("dataflow blocks do not nest")
        marks = [s for s in node.body if type(s) is ast.Expr and self.directive(s) == "R.output"]
        if len(marks) > 1:
            raise ParseError("a dataflow block has one R.output", self.source.span(marks[1]))
        statements = [s for s in node.body if not marks or s is not marks[0]]
        outputs = self.definitions(marks[0].value if marks else None, statements)
        body.open(DataflowBlock)
        body.outputs, mark = set(outputs.values()), (scope.mark()[0], None)
        self.run(statements)
        for name, value in scope.leave(mark).items():
            if name in outputs or type(value) is SizeVar:
                scope.define(name, value)
        body.outputs = None
        body.open(BindingBlock)

    def definitions(self, call: ast.expr | None, statements: list[ast.stmt]) -> dict[str, ast.AST]:
        """For each argument of R.output, the last place in the block that defines it."""
        wanted = {
            getattr(arg, "id", ""): arg for arg in (call.args if type(call) is ast.Call else ())
        }
        found: dict[str, ast.AST] = {}
        pending: list[ast.AST] = list(statements)
        while pending and len(found) < len(wanted):
            match node := pending.pop():
                case ast.AnnAssign(target) | ast.AugAssign(target):
                    pending.append(target)
                case ast.Name(name) | ast.FunctionDef(name) if name in wanted:
                    found.setdefault(name, node)
                case ast.Assign(parts) | ast.Tuple(parts) | ast.List(parts):
                    pending += parts
        for name, arg in wanted.items():
            if name not in found:
                message = "R.output takes the names of variables that this block defines"
                raise ParseError(message, self.source.span(arg))
        return found

    def branches(self, node: ast.If) -> None:
        body = self.body
        assert body is not None
        if body.outputs is not None:
            raise CheckError("a dataflow block cannot hold control flow")
        if not node.orelse:
            raise ParseError("an if needs an else")
        condition = as_value(self.scope.operand(node.test))
        name, then = self.branch(node.body, "then")
        other, otherwise = self.branch(node.orelse, "else")
        self.body = body
        if name != other:
            raise ParseError(f"both branches must end by binding one name: {name} or {other}")
        value = If(condition, then, otherwise)
        self.scope.define(name, self.add(VarBinding(self.variable(name, value.ty, node), value)))

    def branch(self, statements: list[ast.stmt], suffix: str) -> tuple[str, Expr]:
        body = self.body = _Body()
        mark = self.scope.mark()
        self.run(statements)
        self.scope.leave(mark)
        bindings = next((bindings for _, bindings in body.blocks[::-1] if bindings), None)
        if bindings is None or type(bindings[-1].var) is DataflowVar:
            raise ParseError("a branch must end with a binding", self.source.span(statements[-1]))
        last = bindings[-1]
        name, result = last.var.name, last.var
        if type(last) is VarBinding and isinstance(last.value, Var):
            result = last.value
            bindings.pop()
        elif type(last.value) is not Function or result not in free_vars(last.value):
            result = result.replace(name=f"{name}_{suffix}")
            bindings[-1] = last.replace(var=result)
        return name, body.finish(result)

    def local_function(self, node: ast.FunctionDef) -> None:
        signature = self.signature(node)
        var = self.variable(node.name, signature.ty, node)
        self.scope.define(node.name, var)
        function = self.function(node, signature, public=False)
        if function.ty is not var.ty and var not in free_vars(function):
            var = var.replace(ty=function.ty)
            self.scope.define(node.name, var)
        self.add(VarBinding(var, function))


def _refuse(node: ast.stmt) -> None:
    if type(node) is ast.Return:
        raise ParseError("a return must be the last statement of its function")
    raise ParseError(f"a Relax function has no statement of the kind {type(node).__name__}")
