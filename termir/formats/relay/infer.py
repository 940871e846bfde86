"""Finding what a text leaves out: types of variables and results, type arguments, purity."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from termir import ir
from termir.ir import ANY, UNIT, Expr, FuncType, TensorType, Type
from termir.term import Task, TermirError, trampoline

from . import operators
from . import syntax as s
from .partial import (
    FUNCTION,
    REFERENCE,
    TUPLE,
    Compound,
    Head,
    Incomplete,
    Partial,
    Purity,
    Resolve,
    Unknown,
    compound,
    decomposed,
    finish,
    has_unknowns,
    instantiate,
)
from .unify import Constraint, Solver, find, unknowns

TypeArguments: TypeAlias = dict[s.Node, Sequence[Partial]]
"""For each node whose value is polymorphic, the types at which it is used."""
Attributes: TypeAlias = Callable[[s.Declaration, s.Attributes], s.Attributes]
"""Builds the terms in the attributes of a call."""


def infer(program: s.Program, attributes: Attributes) -> TypeArguments:
    """Fill in the program's unknowns."""
    inference = _Inference(program, attributes)
    inference.run()
    return inference.type_arguments


def wants_instance(annotation: Partial | None) -> bool:
    """Whether a `let` of this type instantiates a polymorphic value, or binds it as it is."""
    function = decomposed(annotation)
    return function is not None and function.head.kind is FuncType and not function.head.type_params


def _scheme(ty: Partial) -> Compound | None:
    """The type, if it is that of a polymorphic function."""
    function = decomposed(ty) if isinstance(ty := find(ty), (FuncType, Compound)) else None
    return function if function and function.head.type_params else None


def _inferred(target: s.Binder | s.Shared) -> Partial:
    if target.inferred is None:  # it is in an attribute, which inference does not enter
        raise Incomplete
    return target.inferred


def _field(ty: Partial, index: int) -> Partial:
    """`Any` where there is no such field, which building the term will report."""
    if isinstance(ty, ir.TupleType):
        return ty.fields[index] if index < len(ty.fields) else ANY
    is_tuple = isinstance(ty, Compound) and ty.head is TUPLE and index < len(ty.parts)
    return ty.parts[index] if isinstance(ty, Compound) and is_tuple else ANY


def _first_unknown(types: Sequence[Partial]) -> Unknown | None:
    return next((unknown for ty in types for unknown in unknowns(ty)), None)


class _Inference(Solver):
    def __init__(self, program: s.Program, attributes: Attributes) -> None:
        super().__init__()
        self.program, self.attributes = program, attributes
        self.type_arguments: TypeArguments = {}
        self.mentioned: list[Unknown] = []
        self.result_types: dict[tuple[str, tuple[Partial, ...]], Type] = {}
        """Of the pure calls so far that have tensors and no attributes, since layers repeat."""
        self.owner = Purity()
        """The purity of the function whose body is being read."""
        self.place: tuple[s.Declaration, int]

    def run(self) -> None:
        try:
            for data in self.program.types.values():
                for ty in data.constructors.values():
                    self.written(ty)
            for declaration in self.program.functions.values():
                self.place = declaration, declaration.at
                trampoline(self.value(declaration.value))
            self.solve(self.mentioned)
        except TermirError as error:
            culprit, at = self.place
            raise error.at(culprit.source.span(at)) from None

    def unknown(self) -> Unknown:
        self.mentioned.append(Unknown())
        return self.mentioned[-1]

    def written(self, ty: Partial | None) -> Partial:
        if ty is None:
            return self.unknown()
        if has_unknowns(ty):
            self.mentioned += unknowns(ty)
        return ty

    def defer(
        self,
        needed: Callable[[], Unknown | None],
        run: Callable[[], None],
        guess: Callable[[Unknown], Type | None],
    ) -> None:
        place = self.place

        def resume() -> None:
            self.place = place
            run()

        self.require(Constraint(needed, resume, guess))

    def operand(self, node: s.Node, instantiate: bool = True) -> Task[Partial]:
        """The type of a node after the instantiation and application that it leaves implicit."""
        ty: Partial = (
            _inferred(node.target) if isinstance(node, s.Use) else (yield self.value(node))
        )
        if isinstance(ty, TensorType) or isinstance(node, s.Verbatim):
            return ty
        bare = self.program.is_bare_constructor(node)
        if (instantiate or bare) and (scheme := _scheme(ty)):
            types = self.type_arguments[node] = [self.unknown() for _ in scheme.head.type_params]
            ty = self.instance(ty, scheme, types)
        signature = decomposed(ty) if bare else None
        return ty if signature is None else signature.parts[-1]

    def instance(self, ty: Partial, scheme: Compound, types: Sequence[Partial]) -> Partial:
        def made(resolve: Resolve) -> Partial:
            function = decomposed(resolve(ty)) or scheme
            body = Compound(function.head._replace(type_params=()), function.parts, function.purity)
            return instantiate(body, dict(zip(function.head.type_params, types)), resolve)

        if not has_unknowns(ty):
            return made(find)
        # What is unknown in the signature may yet turn out to mention its parameters.
        result = self.unknown()
        self.late_flows.append(lambda resolve: (made(resolve), result))
        self.defer(
            partial(_first_unknown, [ty]), lambda: self.unify(made(find), result), lambda _: None
        )
        return result

    def value(self, node: s.Node) -> Task[Partial]:
        if isinstance(node, Expr):
            return node.ty
        self.place = self.place[0], node.at
        match node:
            case s.Use(_, target):
                return _inferred(target)
            case s.Application():
                return (yield from self.application(node))
            case s.Body(_, statements, result, _):
                yield from self.statements(statements)
                return (yield from self.operand(result))
            case s.Shared():
                node.inferred = yield from self.operand(node.value, False)
                return node.inferred
            case s.Global(_, name, annotation):
                if annotation is not None:
                    return self.written(annotation)
                return self.global_type(self.program.functions[name].value)
            case s.Name(_, name):
                return self.program.constructor_type(name)
            case s.Instance(_, function, types):
                ty: Partial = yield self.value(function)
                scheme = _scheme(ty)
                return self.instance(ty, scheme, [*map(self.written, types)]) if scheme else ANY
            case s.Verbatim(_, inner):
                verbatim: Partial = yield self.value(inner)
                return verbatim
            case s.Fields(_, items):
                return compound(TUPLE, (yield from self.operands(items)))
            case s.Projection(_, whole, index):
                return self.projection((yield from self.operand(whole)), index)
            case s.Conditional(_, cond, branches, _):
                self.flow((yield from self.operand(cond)), TensorType((), "bool"))
                return self.joined((yield from self.operands(branches)))
            case s.Cases(_, scrutinee, patterns, branches, _, _):
                ty = yield from self.operand(scrutinee)
                for pattern in patterns:
                    self.pattern(pattern, ty)
                return self.joined((yield from self.operands(branches)))
            case s.Lambda():
                return (yield from self.function(node))
        return self.global_type(node)

    def operands(
        self, nodes: Sequence[s.Node], params: Sequence[Partial] = ()
    ) -> Task[list[Partial]]:
        """An argument stays polymorphic if its parameter is."""
        types = []
        for number, node in enumerate(nodes):
            stays = number < len(params) and _scheme(params[number])
            types.append((yield from self.operand(node, not stays)))
        return types

    def declare(self, binder: s.Binder, actual: Partial | None = None) -> Partial:
        if binder.again:
            binder.inferred = _inferred(binder.again)
        elif binder.annotation is None and actual is not None:
            binder.inferred = actual
        else:
            binder.inferred = self.written(binder.annotation)
        if actual is not None and actual is not binder.inferred:
            self.flow(actual, binder.inferred)
        return binder.inferred

    def statements(self, statements: list[s.Statement]) -> Task[None]:
        for statement in statements:
            if isinstance(statement, s.Group):
                yield from self.statements(statement.statements)
            elif isinstance(statement, s.Shared):
                yield self.value(statement)
            elif statement.recursive:
                self.declare(statement.binder, self.signature(statement.recursive))
                yield self.value(statement.value)
            else:
                binder, value = statement.binder, statement.value
                ty = yield from self.operand(value, wants_instance(binder.annotation))
                self.declare(binder, ty if statement.sizes is None else None)

    def global_type(self, node: s.Node) -> Partial:
        if isinstance(node, s.Lambda):
            return self.signature(node)
        return self.written(node.ty if isinstance(node, (s.Foreign, Expr)) else None)

    def signature(self, node: s.Lambda, result: Partial | None = None) -> Compound:
        if node.inferred is None:
            ret = self.written(node.ret) if result is None or node.ret is not None else result
            head = Head(FuncType, "", node.type_params, node.sizes)
            node.inferred = Compound(head, [*self.params(node), ret], node.purity)
        return node.inferred

    def params(self, node: s.Lambda) -> list[Partial]:
        return [self.declare(p) if p.inferred is None else p.inferred for p in node.params]

    def function(self, node: s.Lambda) -> Task[Partial]:
        self.params(node)
        outer, self.owner = self.owner, node.purity
        result = yield self.value(node.body)
        self.place, self.owner = (self.place[0], node.at), outer
        signature = self.signature(node, result)
        if result is not signature.parts[-1]:
            self.flow(result, signature.parts[-1])
        return signature

    def joined(self, types: list[Partial]) -> Partial:
        result = self.unknown()
        known = [ty for ty in types if isinstance(ty, Type)]
        if known and len(known) == len(types):
            return ir.join(known[0], known[-1])
        for ty in types:
            self.flow(ty, result)
        return result

    def projection(self, whole: Partial, index: int) -> Partial:
        if not isinstance(whole, Unknown):
            return _field(whole, index)
        result = self.unknown()

        def needed() -> Unknown | None:
            return known if isinstance(known := find(whole), Unknown) else None

        self.late_flows.append(lambda resolve: (_field(resolve(whole), index), result))
        self.defer(needed, lambda: self.unify(_field(find(whole), index), result), lambda _: ANY)
        return result

    def pattern(self, root: s.Pattern | s.Binder | None, root_ty: Partial) -> None:
        stack = [(root, root_ty)]
        while stack:
            pattern, ty = stack.pop()
            if isinstance(pattern, s.Binder):
                self.declare(pattern, ty)
            elif pattern is not None:
                self.place = self.place[0], pattern.at
                fields: Sequence[Partial] = [self.unknown() for _ in pattern.fields]
                whole = compound(TUPLE, fields)
                if pattern.name is not None:
                    made = self.program.constructor_type(pattern.name)
                    if scheme := _scheme(made):
                        made = self.instance(
                            made, scheme, [self.unknown() for _ in scheme.head.type_params]
                        )
                    if function := decomposed(find(made)):
                        *known, whole = function.parts
                        fields = [*known, *fields]
                self.flow(ty, whole)
                stack += zip(pattern.fields, fields)

    def application(self, node: s.Application) -> Task[Partial]:
        if operator := self.program.operator(node):
            args = yield from self.operands(node.args)
            self.place = self.place[0], node.at
            return self.operation(node, operator[0], [*map(self.written, operator[1])], args)
        if not node.args and self.program.is_bare_constructor(node.function):
            return (yield from self.operand(node.function))
        callee = yield from self.operand(node.function)
        function = decomposed(callee)
        args = yield from self.operands(node.args, function.parts[:-1] if function else ())
        self.place = self.place[0], node.at
        if isinstance(callee, FuncType) and callee.params is None:
            self.taint(Purity(callee.pure), self.owner)
            return callee.ret
        if function is None or function.head.kind is not FuncType:
            function = Compound(FUNCTION, [*args, self.unknown()], Purity())
            self.flow(callee, function)
        self.taint(function.purity, self.owner)
        for arg, param in zip(args, function.parts[:-1]):
            if arg is not param:
                self.flow(arg, param)
        return self.sized_result(function, args) if function.head.sizes else function.parts[-1]

    def sized_result(self, callee: Compound, args: list[Partial]) -> Partial:
        result = self.unknown()

        def made(resolve: Resolve) -> tuple[Partial, Partial]:
            pairs = [(finish(p, resolve), finish(a, resolve)) for p, a in zip(callee.parts, args)]
            sizes = ir.bind_sizes(callee.head.sizes, pairs)
            return instantiate(callee.parts[-1], sizes, resolve), result

        self.late_flows.append(made)
        needed = partial(_first_unknown, [*args, callee])
        self.defer(needed, lambda: self.unify(*made(find)), lambda _: ANY)
        return result

    def operation(
        self, node: s.Application, name: str, types: list[Partial], args: list[Partial]
    ) -> Partial:
        arity = {"ref": 1, "ref_read": 1, "ref_write": 2}.get(name.removeprefix("relax."))
        if len(args) == arity:
            return self.cell(node, name.removeprefix("relax."), types, args)
        if name in operators.TRANSPARENT and args:
            return args[0]
        operand_types = (*map(find, args),)
        is_plain = not (types or node.attrs) and name in ir.OPERATORS and node.stated is None
        is_plain = is_plain and not any(isinstance(arg, Expr) for arg in node.args)
        if is_plain and (known := self.result_types.get((name, operand_types))) is not None:
            return known
        owner, outcome = self.owner, self.unknown()
        given = [] if node.annotation is None or operators.is_known(name) else [node.annotation]

        def run() -> None:
            operands = [
                arg if isinstance(arg, Expr) else ir.Var("operand", finish(ty, find))
                for arg, ty in zip(node.args, args)
            ]
            finished = [finish(ty, find) for ty in (*types, *given)]
            attrs = self.attributes(self.place[0], node.attrs)
            dialect = self.program.dialect
            call = operators.call(name, operands, attrs, tuple(finished), dialect, node.stated)
            if call.effect:
                self.impure.append(owner)
            elif is_plain and all(isinstance(ty, TensorType) for ty in operand_types):
                self.result_types[name, operand_types] = call.ty
            self.unify(call.ty, outcome)

        def guess(_: Unknown) -> Type:
            """A tensor of any shape, with the dtype of the other operands."""
            known = [ty.dtype for ty in map(find, args) if isinstance(ty, TensorType)]
            return TensorType(None, known[-1] if known else None)

        self.defer(partial(_first_unknown, [*args, *types, *given]), run, guess)
        return ty if isinstance(ty := find(outcome), Type) else outcome

    def cell(
        self, node: s.Application, name: str, types: list[Partial], args: list[Partial]
    ) -> Partial:
        self.impure.append(self.owner)
        content = node.content = types[0] if types else self.unknown()
        cell = compound(REFERENCE, [content])
        if name != "ref":
            self.flow(args[0], cell)
        if name == "ref_read":
            return content
        self.flow(args[-1], content)
        return cell if name == "ref" else UNIT
