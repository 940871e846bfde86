"""Building typed terms from syntax. Each term's type follows from its children."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, TypeVar

from termir import ir
from termir.analysis.places import Occurrence, ParsedModule, Place
from termir.ir import ANY, Attrs, Expr, FuncType, SeqExpr, Type, TypeCheckError, Var
from termir.ir.builder import new_binding, new_dataflow_var, new_var
from termir.term import ParseError, Span, Task, Term, TermirError, brief, postorder, trampoline

from . import operators
from . import syntax as s
from .infer import TypeArguments, wants_instance
from .partial import Incomplete, Partial, finish, own

E = TypeVar("E", bound=Term)


def mixing(branches: list[Expr], cond: Expr | None) -> str | None:
    """What Relay objects to in an `if` or `match`, which only the keyword `mixed` allows."""
    if cond is not None and getattr(cond.ty, "dtype", None) not in (None, "bool"):
        return f"expected a condition of dtype bool, found {brief(cond.ty)}"
    for branch in branches[1:]:
        first, other = branches[0].ty, branch.ty
        if ir.conflicts(first, other) and ir.conflicts(other, first):
            return f"one branch gives {brief(first)} and another {brief(other)}"
    return None


def pattern_types(case: ir.Constructor | None, ty: Type, count: int) -> tuple[Type, ...] | None:
    """The types of the fields of a constructor's or a tuple's pattern, if it can match a `ty`."""
    if case is None and ty is ANY:
        return (ANY,) * count
    if case is None:
        return ty.fields if type(ty) is ir.TupleType else None
    if type(ty) is ir.DataType and ty.name == getattr(case.ty.ret, "name", None):
        return ir.field_types(case, ty)
    return None


@dataclass(slots=True)
class _Frame:
    """The blocks of a body that is being built, whose text ends at token `end`."""

    end: int
    blocks: list[ir.Block] = field(default_factory=list)
    bindings: list[ir.Binding] = field(default_factory=list)

    def close(self) -> None:
        if self.bindings:
            self.blocks.append(ir.BindingBlock(tuple(self.bindings)))
            self.bindings = []


class ModuleBuilder:
    """Raises `Incomplete` where the program lacks something that inference has not supplied."""

    def __init__(self, program: s.Program, type_arguments: TypeArguments | None = None) -> None:
        self.program = program
        self.type_arguments = type_arguments or {}
        self.terms: dict[Any, Any] = {}
        """The term for each binder, shared node and declaration met so far."""
        self.promised: dict[s.Lambda, FuncType] = {}
        """The signatures of functions that were used before they were finished."""
        self.started: set[s.Declaration] = set()
        self._finished: dict[Any, Any] = {}
        self.matches: list[tuple[ir.Match, Span]] = []
        self.written: dict[s.Declaration, list[Occurrence]] = {}

    def module(self) -> ir.Module:
        program = self.program
        types = [
            ir.TypeDef(name, tuple(map(self.constructor, d.constructors)), d.extern, d.params)
            for name, d in ((name, found.value) for name, found in program.types.items())
        ]
        functions = {name: trampoline(self.definition(d)) for name, d in program.functions.items()}
        attrs = {key: Attrs.of(trampoline(self.definition(d))) for key, d in program.attrs.items()}
        module = ir.Module(functions, types, **attrs)
        try:
            ir.check(module)
        except TermirError as error:
            raise self.located(error, module) from None
        return ParsedModule(module, {n: self.written[d] for n, d in program.functions.items()})

    def located(self, error: TermirError, module: ir.Module) -> TermirError:
        """The checker knows only where variables are; here is where the rest is."""
        if "the match has no clause" in error.message:
            for match, span in self.matches:
                if not match.partial and ir.missing_case(match, module.type_def):
                    return type(error)(error.message, span)
        for table, spelling in ((self.program.functions, "@{}"), (self.program.types, "of {}")):
            for name, declaration in table.items():
                if re.match(rf"[^:]*{re.escape(spelling.format(name))}[: ]", error.message):
                    return error.at(declaration.source.span(declaration.at))
        return error

    def finish(self, ty: Partial | None) -> Type:
        if ty is None:
            raise Incomplete
        return finish(ty, own, self._finished)

    def constructor(self, name: str) -> ir.Constructor:
        if name not in self.terms:
            ty: Any = self.finish(self.program.constructor_type(name))
            self.terms[name] = ir.Constructor(name, ty)
        return self.terms[name]  # type: ignore[no-any-return]

    def definition(self, declaration: s.Declaration) -> Task[Any]:
        if declaration not in self.terms:
            self.started.add(declaration)
            builder, node = Builder(self, declaration), declaration.value
            try:
                task = builder.attribute(node) if type(node) is dict else builder.value(node)
                self.terms[declaration] = yield task
            except TermirError as error:
                raise error.at(declaration.source.span(builder.at)) from None
            self.written[declaration] = [
                (term, Place(declaration.name, self.terms.get(binder), builder.span(at)))
                for term, binder, at in builder.written
            ]
        return self.terms[declaration]

    def attributes(self, declaration: s.Declaration, attrs: dict[str, Any]) -> Any:
        return trampoline(Builder(self, declaration).attribute(attrs)) if attrs else attrs

    def global_var(self, name: str) -> Task[ir.GlobalVar]:
        """A function is built before its uses, unless they are part of it."""
        declaration = self.program.functions[name]
        if declaration in self.started and declaration not in self.terms:
            return ir.GlobalVar(name, Builder(self, declaration).promise(declaration.value))
        return ir.GlobalVar(name, (yield self.definition(declaration)).ty)


class Builder:
    """Builds one definition."""

    def __init__(self, module: ModuleBuilder, declaration: s.Declaration) -> None:
        self.module, self.program, self.terms = module, module.program, module.terms
        self.finish = module.finish
        self.span = declaration.source.span
        self.at = declaration.at
        self.frames: list[_Frame] = []
        self.reach = 0
        """The last use of the shared node being built, where its effects must still be in scope."""
        self.binder: s.Binder | None = None
        """That of the innermost binding around what is being built."""
        self.written: list[tuple[Term, s.Binder | None, int]] = []

    def noted(self, term: E, at: int) -> E:
        """Record that the text has this term at this token."""
        self.written.append((term, self.binder, at))
        return term

    def declare(self, binder: s.Binder, ty: Type | None = None) -> Var:
        """The binder's variable, whose type is its annotation, or `ty`, or what was inferred."""
        var: Var | None = self.terms[binder.again] if binder.again else binder.var
        if var is None:
            if binder.annotation is not None:
                ty = self.finish(binder.annotation)
            elif ty is None:
                ty = self.finish(binder.inferred)
            make = new_dataflow_var if binder.dataflow else new_var
            var = make(binder.name, ty, self.span(binder.at))
        self.terms[binder] = var
        return var

    def bound(self, term: Expr, name: str = "t") -> Var:
        """A variable for the value of a term that is not pure."""
        depth = len(self.frames) - 1
        while depth and self.frames[depth].end < self.reach:
            depth -= 1
        var: Var = new_var(name, term.ty, self.span(self.at))
        self.frames[depth].bindings.append(new_binding(var, term))
        return var

    def used(self, node: Any, term: Expr, instantiate: bool = True) -> Expr:
        """The term with the instantiation and application that its text leaves implicit."""
        ty = term.ty
        if type(ty) is not FuncType or type(node) is s.Verbatim:
            return term
        bare = self.program.is_bare_constructor(node)
        if ty.type_params and (instantiate or bare):
            types = self.module.type_arguments.get(node)
            if types is None:
                raise Incomplete
            term = self.bound(term) if term.effect else term
            term = ir.Instantiate(term, tuple(map(self.finish, types)))
        return ir.Apply(term) if bare else term

    def operands(self, nodes: list[Any]) -> Task[list[Expr]]:
        terms = []
        for node in nodes:
            term = self.terms[node.target] if type(node) is s.Use else (yield self.value(node))
            if type(term.ty) is FuncType:
                term = self.used(node, term)
            terms.append(self.bound(term) if term.effect else term)
        return terms

    def value(self, node: Any) -> Task[Any]:
        if type(node) is s.Application:
            return (yield from self.application(node))
        if isinstance(node, Expr):
            return node
        self.at = node.at
        match node:
            case s.Use(_, target):
                return self.terms[target]
            case s.Body():
                return (yield from self.body(node))
            case s.Shared():
                return (yield from self.shared(node))
            case s.Lambda():
                return self.noted((yield from self.function(node)), node.at)
            case s.Global(_, name, None):
                return (yield from self.module.global_var(name))
            case s.Global(_, name, annotation) if annotation is not None:
                return ir.GlobalVar(name, self.finish(annotation))
            case s.Name(_, name):
                return self.module.constructor(name)
            case s.Instance(at, function, types):
                term = yield self.value(function)
                self.at = at
                term = self.bound(term) if term.effect else term
                return ir.Instantiate(term, tuple(map(self.finish, types)))
            case s.Verbatim(_, inner):
                return (yield self.value(inner))
            case s.Fields(_, items):
                return self.noted(ir.Tuple(tuple((yield from self.operands(items)))), node.at)
            case s.Projection(at, whole, index):
                (term,) = yield from self.operands([whole])
                self.at = at
                return self.noted(ir.TupleGetItem(term, index), at)
            case s.Foreign(_, text, ty, None):
                return ir.ExternFunc(text, self.finish(ty))
            case s.Foreign(_, text, ty, attrs):
                signature: Any = self.finish(ty)
                return ir.PrimFunc(text, signature, Attrs.of((yield self.attribute(attrs))))
        return self.noted((yield from self.control(node)), node.at)

    def application(self, node: s.Application) -> Task[Expr]:
        operator = self.program.operator(node)
        if operator is None:
            function, *args = yield from self.operands([node.function, *node.args])
            self.at = node.at
            if node.attrs:
                raise ParseError("only an operator's call takes attributes")
            if not args and self.program.is_bare_constructor(node.function):
                return function
            return self.noted(ir.Apply(function, tuple(args)), node.at)
        name, types = operator
        args = yield from self.operands(node.args)
        attrs = (yield self.attribute(node.attrs)) if node.attrs else node.attrs
        self.at = node.at
        if name == "ref" and node.content is not None:
            types = [node.content]
        elif node.annotation is not None and not operators.is_known(name):
            types = [*types, node.annotation]
        call = operators.call(name, args, attrs, (*map(self.finish, types),), self.program.dialect)
        if not isinstance(call, ir.Call) or call.args != tuple(args):  # an expansion's parts too
            for part in postorder(call, enter=lambda part: part not in args)[:-1]:
                if isinstance(part, ir.Call) and part not in args:
                    self.noted(part, node.at)
        return call if call in args else self.noted(call, node.at)

    def attribute(self, value: Any) -> Task[Any]:
        """The value with terms for the expressions in it."""
        if type(value) is s.Quoted:
            outer, self.frames = self.frames, []
            value = yield self.value(value.value)
            self.frames = outer
        elif type(value) is dict or type(value) is tuple:
            items = list(value.values() if type(value) is dict else value)
            for number, item in enumerate(items):
                if type(item) in (dict, tuple, s.Quoted):
                    items[number] = yield self.attribute(item)
            value = dict(zip(value, items)) if type(value) is dict else tuple(items)
        return value

    def shared(self, node: s.Shared) -> Task[Expr]:
        outer, self.reach = self.reach, node.reach if node.once else self.reach
        term = self.used(node.value, (yield self.value(node.value)), instantiate=False)
        self.terms[node] = self.bound(term) if node.once and term.effect else term
        self.reach = outer
        return self.terms[node]  # type: ignore[no-any-return]

    def body(self, node: s.Body) -> Task[Expr]:
        frame = _Frame(node.end)
        self.frames.append(frame)
        outer, self.reach = self.reach, 0
        yield from self.statements(node.statements, frame)
        result = self.used(node.result, (yield self.value(node.result)))
        if type(result) is not SeqExpr and result.effect:
            result = self.bound(result, "result")
        self.reach = outer
        self.frames.pop().close()
        if frame.blocks or any(type(part) is s.Group for part in node.statements):
            return SeqExpr(tuple(frame.blocks), result)
        return result

    def statements(self, statements: list[Any], frame: _Frame) -> Task[None]:
        for statement in statements:
            if type(statement) is s.Let:
                binding = yield from self.binding(statement)
                frame.bindings.append(binding)
            elif type(statement) is s.Shared:
                yield from self.shared(statement)
            elif statement.kind:
                frame.close()
                yield from self.statements(statement.statements, frame)
                frame.blocks.append(statement.kind(tuple(frame.bindings)))
                frame.bindings = []

    def binding(self, node: s.Let) -> Task[ir.Binding]:
        binder = node.binder
        if node.recursive:
            var = self.declare(binder, self.promise(s.function_of(node.value)))
        outer, self.binder = self.binder, binder
        value = yield self.value(node.value)
        self.binder = outer
        if type(value.ty) is FuncType:
            value = self.used(node.value, value, wants_instance(binder.annotation))
        if not node.recursive:
            var = self.declare(binder, value.ty)
        if node.sizes is None:
            return ir.VarBinding(var, value)
        return ir.MatchCast(var, value, tuple(node.sizes))

    def params(self, node: s.Lambda) -> tuple[Var, ...]:
        return tuple([self.terms[p] if p in self.terms else self.declare(p) for p in node.params])

    def result_type(self, node: s.Lambda) -> Type:
        return self.finish(node.inferred.parts[-1] if node.inferred else node.ret)

    def promise(self, node: s.Lambda) -> FuncType:
        """The signature of a function whose body is not built yet."""
        if node not in self.module.promised:
            result = Var("result", self.result_type(node))
            shell = ir.Function(self.params(node), result, pure=node.purity.pure)
            ty = shell.replace(type_params=node.type_params, sizes=node.sizes).ty
            self.module.promised[node] = ty
        return self.module.promised[node]

    def function(self, node: s.Lambda) -> Task[ir.Function]:
        params = self.params(node)
        attrs = Attrs.of((yield self.attribute(node.attrs))) if node.attrs else ir.NO_ATTRS
        body = yield self.value(node.body)
        self.at = node.at
        promised = node in self.module.promised
        pure = node.purity.pure and (node.purity.fixed or not body.effect)
        if promised and pure != node.purity.pure:
            raise Incomplete
        ret = self.result_type(node) if promised or node.ret is not None else body.ty
        return ir.Function(params, body, ret, pure, attrs, node.type_params, node.sizes)

    def control(self, node: s.Conditional | s.Cases) -> Task[Expr]:
        is_if = isinstance(node, s.Conditional)
        (subject,) = yield from self.operands([node.cond if is_if else node.value])  # type: ignore[union-attr]
        patterns, branches = [], []
        for number, branch in enumerate(node.branches):
            if isinstance(node, s.Cases):
                patterns.append((yield self.pattern(node.patterns[number], subject.ty)))
            branches.append((yield self.value(branch)))
        self.at = node.at
        if not node.mixed and (objection := mixing(branches, subject if is_if else None)):
            raise TypeCheckError(objection)
        if isinstance(node, s.Conditional):
            return ir.If(subject, *branches)
        match = ir.Match(subject, tuple(map(ir.Clause, patterns, branches)), node.partial)
        self.module.matches.append((match, self.span(node.at)))
        return match

    def pattern(self, node: s.Pattern | s.Binder | None, ty: Type) -> Task[Term]:
        if node is None:
            return ir.WildcardPattern()
        if isinstance(node, s.Binder):
            return self.declare(node, ty)
        self.at = node.at
        constructor = None if node.name is None else self.module.constructor(node.name)
        types, fields = pattern_types(constructor, ty, len(node.fields)), []
        if types is None or len(types) != len(node.fields):
            what = f"{node.name or 'a tuple'} with {len(node.fields)} fields"
            raise TypeCheckError(f"the pattern of {what} cannot match a {brief(ty)}")
        for inner, inner_ty in zip(node.fields, types):
            fields.append((yield self.pattern(inner, inner_ty)))
        if constructor is None:
            return ir.TuplePattern(tuple(fields))
        return ir.ConstructorPattern(constructor, tuple(fields))
