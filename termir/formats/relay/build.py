"""Building typed terms from syntax. Each term's type follows from its children."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self, TypeVar

from termir import ir
from termir.analysis.places import Occurrence, ParsedModule, Place
from termir.formats.placeholders import with_typed_placeholders
from termir.ir import Attrs, Expr, FuncType, SeqExpr, Type, TypeCheckError, Var
from termir.ir.builder import new_binding, new_dataflow_var, new_var
from termir.ir.exhaustive import missing_case
from termir.term import ParseError, Span, Task, Term, TermirError, brief, postorder, trampoline

from . import operators
from . import syntax as s
from .branches import mixing, pattern_types
from .infer import TypeArguments, wants_instance
from .partial import Incomplete, Partial, final, finish

E = TypeVar("E", bound=Term)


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


class _Written(NamedTuple):
    """The terms of one definition, each with the binder around it and its token."""

    span: Callable[[int], Span]
    terms: list[tuple[Term, s.Binder | None, int]]


def _occurrences(
    written: dict[str, _Written], variables: dict[s.Binder | None, Var], name: str
) -> list[Occurrence]:
    span, terms = written[name]
    return [(term, Place(name, variables.get(binder), span(at))) for term, binder, at in terms]


class ModuleBuilder:
    """Raises `Incomplete` where the program lacks something that inference has not supplied."""

    def __init__(self, program: s.Program, type_arguments: TypeArguments | None = None) -> None:
        self.program = program
        self.type_arguments = type_arguments or {}
        self.terms: dict[s.Binder | s.Shared, Expr] = {}
        """The term for each variable and shared node met so far."""
        self.definitions: dict[str, ir.Definition] = {}
        self.constructors: dict[str, ir.Constructor] = {}
        self.variables: dict[s.Binder | None, Var] = {}
        self.early: dict[s.Lambda, FuncType] = {}
        """The signatures of functions that were used before they were finished."""
        self.matches: list[tuple[ir.Match, Span]] = []
        self.written: dict[str, _Written] = {}
        """For each definition that has been begun, where its terms are in the text."""
        self._finished: dict[Partial, Partial] = {}

    def module(self) -> ir.Module:
        program = self.program
        types = [
            ir.TypeDef(
                name, tuple(map(self.constructor, data.constructors)), data.extern, data.params
            )
            for name, data in program.types.items()
        ]
        functions = {name: trampoline(self.definition(d)) for name, d in program.functions.items()}
        attrs = {
            key: Attrs.of(self.attributes(d, d.attrs)) for key, d in program.directives.items()
        }
        module = ir.Module(functions, types, **attrs)
        try:
            ir.check(module)
        except TermirError as error:
            raise self.located(error, module) from None
        return ParsedModule(module, partial(_occurrences, self.written, self.variables))

    def located(self, error: TermirError, module: ir.Module) -> TermirError:
        """The checker knows only where variables are; here is where the rest is."""
        if "the match has no clause" in error.message:
            for match, span in self.matches:
                if not match.partial and missing_case(match, module.type_def):
                    return type(error)(error.message, span)
        for table, spelling in ((self.program.functions, "@{}"), (self.program.types, "of {}")):
            for name, declaration in table.items():
                if re.match(rf"[^:]*{re.escape(spelling.format(name))}[: ]", error.message):
                    return error.at(declaration.source.span(declaration.at))
        return error

    def finish(self, ty: Partial | None) -> Type:
        if ty is None:
            raise Incomplete
        return finish(ty, final, self._finished)

    def signature(self, ty: Partial) -> FuncType:
        signature = self.finish(ty)
        assert isinstance(signature, FuncType)
        return signature

    def constructor(self, name: str) -> ir.Constructor:
        if name not in self.constructors:
            signature = self.signature(self.program.constructor_type(name))
            self.constructors[name] = ir.Constructor(name, signature)
        return self.constructors[name]

    def definition(self, source: s.Definition) -> Task[ir.Definition]:
        if (name := source.name) not in self.definitions:
            with Builder(self, source) as builder:
                self.written[name] = _Written(builder.span, builder.written)
                self.definitions[name] = yield builder.value(source.value)
        return self.definitions[name]

    def attributes(self, declaration: s.Declaration, attrs: s.Attributes) -> s.Attributes:
        with Builder(self, declaration) as builder:
            return trampoline(builder.attributes(attrs))

    def global_var(self, name: str) -> Task[ir.GlobalVar]:
        """A function is built before its uses, unless they are part of it."""
        source = self.program.functions[name]
        is_unfinished = name in self.written and name not in self.definitions
        if is_unfinished and isinstance(source.value, s.Lambda):
            return ir.GlobalVar(name, Builder(self, source).early_signature(source.value))
        if is_unfinished:
            raise ParseError(f"only a function can use @{name} in its own definition")
        return ir.GlobalVar(name, (yield self.definition(source)).ty)


class Builder:
    """Builds one definition."""

    def __init__(self, module: ModuleBuilder, declaration: s.Declaration) -> None:
        self.module, self.program, self.terms = module, module.program, module.terms
        self.finish = module.finish
        self.span = declaration.source.span
        self.at = declaration.at
        self.frames: list[_Frame] = []
        self.last_use = 0
        """The last use of the shared node being built, where its effects must still be in scope."""
        self.binder: s.Binder | None = None
        """That of the innermost binding around what is being built."""
        self.written: list[tuple[Term, s.Binder | None, int]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """An error that has no place gets that of the node being built."""
        if isinstance(error, TermirError):
            raise error.at(self.span(self.at)) from None

    def noted(self, term: E, at: int) -> E:
        """Record that the text has this term at this token."""
        self.written.append((term, self.binder, at))
        return term

    def declare(self, binder: s.Binder, ty: Type | None = None) -> Var:
        """The binder's variable, whose type is its annotation, or `ty`, or what was inferred."""
        var = self.module.variables[binder.again] if binder.again else binder.var
        if var is None:
            if binder.annotation is not None:
                ty = self.finish(binder.annotation)
            elif ty is None:
                ty = self.finish(binder.inferred)
            make = new_dataflow_var if binder.dataflow else new_var
            var = make(binder.name, ty, self.span(binder.at))
        self.terms[binder] = self.module.variables[binder] = var
        return var

    def bound(self, term: Expr, name: str = "t") -> Var:
        """A variable for the value of a term that is not pure."""
        depth = len(self.frames) - 1
        while depth and self.frames[depth].end < self.last_use:
            depth -= 1
        var: Var = new_var(name, term.ty, self.span(self.at))
        self.frames[depth].bindings.append(new_binding(var, term))
        return var

    def used(self, node: s.Node, term: Expr, instantiate: bool = True) -> Expr:
        """The term with the instantiation and application that its text leaves implicit."""
        ty = term.ty
        if not isinstance(ty, FuncType) or isinstance(node, s.Verbatim):
            return term
        bare = self.program.is_bare_constructor(node)
        if ty.type_params and (instantiate or bare):
            types = self.module.type_arguments.get(node)
            if types is None:
                raise Incomplete
            term = self.bound(term) if term.effect else term
            term = ir.Instantiate(term, tuple(map(self.finish, types)))
        return ir.Apply(term) if bare else term

    def operands(self, nodes: list[s.Node], params: Sequence[Type] = ()) -> Task[list[Expr]]:
        """An argument stays polymorphic if its parameter is."""
        terms: list[Expr] = []
        for node in nodes:
            term = self.terms[node.target] if isinstance(node, s.Use) else (yield self.value(node))
            if type(term.ty) is FuncType:
                param = params[len(terms)] if len(terms) < len(params) else None
                term = self.used(
                    node, term, not (isinstance(param, FuncType) and param.type_params)
                )
            terms.append(self.bound(term) if term.effect else term)
        return terms

    def value(self, node: s.Node) -> Task[Expr]:
        if isinstance(node, s.Application):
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
            case s.Global(_, name, annotation):
                if annotation is None:
                    return (yield from self.module.global_var(name))
                return ir.GlobalVar(name, self.finish(annotation))
            case s.Name(_, name):
                return self.module.constructor(name)
            case s.Instance(at, function, types):
                term: Expr = yield self.value(function)
                self.at = at
                term = self.bound(term) if term.effect else term
                return ir.Instantiate(term, tuple(map(self.finish, types)))
            case s.Verbatim(_, inner):
                verbatim: Expr = yield self.value(inner)
                return verbatim
            case s.Fields(_, items):
                return self.noted(ir.Tuple(tuple((yield from self.operands(items)))), node.at)
            case s.Projection(at, whole, index):
                (term,) = yield from self.operands([whole])
                self.at = at
                return self.noted(ir.TupleGetItem(term, index), at)
            case s.Conditional():
                return self.noted((yield from self.conditional(node)), node.at)
            case s.Cases():
                return self.noted((yield from self.cases(node)), node.at)
        if node.attrs is None:
            return ir.ExternFunc(node.text, self.finish(node.ty))
        attrs = Attrs.of((yield from self.attributes(node.attrs)))
        return ir.PrimFunc(node.text, self.module.signature(node.ty), attrs)

    def application(self, node: s.Application) -> Task[Expr]:
        operator = self.program.operator(node)
        if operator is None:
            (function,) = yield from self.operands([node.function])
            params = function.ty.params if isinstance(function.ty, FuncType) else None
            args = yield from self.operands(node.args, params or ())
            self.at = node.at
            if node.attrs:
                raise ParseError("only an operator's call takes attributes")
            if not args and self.program.is_bare_constructor(node.function):
                return function
            return self.noted(self.completed(ir.Apply(function, tuple(args))), node.at)
        name, types = operator
        args = yield from self.operands(node.args)
        attrs = (yield from self.attributes(node.attrs)) if node.attrs else node.attrs
        self.at = node.at
        if name == "ref" and node.content is not None:
            types = [node.content]
        elif node.annotation is not None and not operators.is_known(name):
            types = [*types, node.annotation]
        finished = (*map(self.finish, types),) if types else ()
        call = operators.call(name, args, attrs, finished, self.program.dialect, node.stated)
        if not isinstance(call, ir.Call) or call.args != tuple(args):  # an expansion's parts too
            for part in postorder(call, enter=lambda part: part not in args)[:-1]:
                if isinstance(part, ir.Call) and part not in args:
                    self.noted(part, node.at)
        return call if call in args else self.noted(self.completed(call), node.at)

    def completed(self, call: Expr) -> Expr:
        return with_typed_placeholders(call) if self.program.has_placeholders else call

    def attributes(self, attrs: s.Attributes) -> Task[s.Attributes]:
        """The attributes with terms for the expressions in them."""
        return dict(zip(attrs, (yield from self.attribute_values(attrs.values()))))

    def attribute_values(self, values: Iterable[s.Attribute]) -> Task[tuple[s.Attribute, ...]]:
        items = list(values)
        for number, item in enumerate(items):
            if type(item) not in (s.Quoted, tuple, dict):
                continue
            if isinstance(item, s.Quoted):
                outer, self.frames = self.frames, []
                items[number] = yield self.value(item.value)
                self.frames = outer
            elif isinstance(item, tuple):
                items[number] = yield from self.attribute_values(item)
            elif isinstance(item, dict):
                items[number] = yield from self.attributes(item)
        return tuple(items)

    def shared(self, node: s.Shared) -> Task[Expr]:
        outer, self.last_use = self.last_use, node.last_use if node.once else self.last_use
        term = self.used(node.value, (yield self.value(node.value)), instantiate=False)
        self.terms[node] = self.bound(term) if node.once and term.effect else term
        self.last_use = outer
        return self.terms[node]

    def body(self, node: s.Body) -> Task[Expr]:
        frame = _Frame(node.end)
        self.frames.append(frame)
        outer, self.last_use = self.last_use, 0
        yield from self.statements(node.statements, frame)
        result = self.used(node.result, (yield self.value(node.result)))
        if not isinstance(result, SeqExpr) and result.effect:
            result = self.bound(result, "result")
        self.last_use = outer
        self.frames.pop().close()
        if frame.blocks or any(isinstance(part, s.Group) for part in node.statements):
            return SeqExpr(tuple(frame.blocks), result)
        return result

    def statements(self, statements: list[s.Statement], frame: _Frame) -> Task[None]:
        for statement in statements:
            if isinstance(statement, s.Let):
                binding = yield from self.binding(statement)
                frame.bindings.append(binding)
            elif isinstance(statement, s.Shared):
                yield from self.shared(statement)
            elif statement.kind:
                frame.close()
                yield from self.statements(statement.statements, frame)
                frame.blocks.append(statement.kind(tuple(frame.bindings)))
                frame.bindings = []

    def binding(self, node: s.Let) -> Task[ir.Binding]:
        binder = node.binder
        if node.recursive:
            var = self.declare(binder, self.early_signature(node.recursive))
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
        return tuple(
            [self.module.variables[p] if p in self.terms else self.declare(p) for p in node.params]
        )

    def result_type(self, node: s.Lambda) -> Type:
        return self.finish(node.inferred.parts[-1] if node.inferred else node.ret)

    def early_signature(self, node: s.Lambda) -> FuncType:
        """The signature of a function whose body is not built yet."""
        if node not in self.module.early:
            result = Var("result", self.result_type(node))
            shell = ir.Function(self.params(node), result, pure=node.purity.pure)
            ty = shell.replace(type_params=node.type_params, sizes=node.sizes).ty
            self.module.early[node] = ty
        return self.module.early[node]

    def function(self, node: s.Lambda) -> Task[ir.Function]:
        params = self.params(node)
        attrs = Attrs.of((yield from self.attributes(node.attrs))) if node.attrs else ir.NO_ATTRS
        body = yield self.value(node.body)
        self.at = node.at
        early = node in self.module.early
        pure = node.purity.pure and (node.purity.fixed or not body.effect)
        if early and pure != node.purity.pure:
            raise Incomplete
        ret = self.result_type(node) if early or node.ret is not None else body.ty
        return ir.Function(params, body, ret, pure, attrs, node.type_params, node.sizes)

    def conditional(self, node: s.Conditional) -> Task[Expr]:
        (cond,) = yield from self.operands([node.subject])
        branches = [(yield self.value(node.branches[0])), (yield self.value(node.branches[1]))]
        self.at = node.at
        if not node.mixed and (objection := mixing(branches, cond)):
            raise TypeCheckError(objection)
        return ir.If(cond, *branches)

    def cases(self, node: s.Cases) -> Task[Expr]:
        (subject,) = yield from self.operands([node.subject])
        patterns, branches = [], []
        for pattern, branch in zip(node.patterns, node.branches):
            patterns.append((yield self.pattern(pattern, subject.ty)))
            branches.append((yield self.value(branch)))
        self.at = node.at
        if not node.mixed and (objection := mixing(branches, None)):
            raise TypeCheckError(objection)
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
