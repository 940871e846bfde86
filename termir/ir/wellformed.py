"""Well-formedness: what the constructors of terms cannot see for themselves.

They check each node against its children's types. Left for here are scopes, effects, dataflow
blocks, annotations, patterns, kinds, and agreement with the module.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from termir.term import (
    Span,
    Task,
    Term,
    TermirError,
    Variable,
    brief,
    free_vars,
    trampoline,
)

from .binding import Binding, DataflowBlock, Function, MatchCast, SeqExpr
from .control import ConstructorPattern, If, Match, TuplePattern, TypeDef, field_types
from .errors import CheckError, TypeCheckError
from .exhaustive import missing_case
from .expr import Apply, Call, Constructor, DataflowVar, Effect, Expr, GlobalVar, Var
from .relations import conflicts, same_type, sizes_bound_by
from .sizes import SizeVar
from .types import ANY, AnyType, DataType, RefType, TupleType, Type


class Globals(Protocol):
    """What the check reads of a module."""

    @property
    def types(self) -> tuple[TypeDef, ...]: ...
    @property
    def constructors(self) -> Mapping[str, Constructor]: ...
    def type_def(self, name: str) -> TypeDef | None: ...
    def __contains__(self, name: object) -> bool: ...
    def __getitem__(self, name: str) -> Expr: ...


def check_expression(module: Globals, expr: Expr) -> None:
    """Check a closed expression."""
    _Checker(module).check(expr)


def check_types(module: Globals) -> None:
    """Check the module's data types."""
    owners: dict[str, str] = {}
    for definition in module.types:
        for constructor in definition.constructors:
            where = f"constructor {constructor.name} of {definition.name}"
            if constructor.name in owners:
                raise CheckError(f"{where} is already one of {owners[constructor.name]}")
            owners[constructor.name] = definition.name
            if constructor.ty.ret is not DataType(definition.name, constructor.ty.type_params):
                raise CheckError(f"{where} makes a {constructor.ty.ret}")
            _Checker(module, f"in {where}: ").check(constructor.ty)


def check_definition(module: Globals, name: str) -> None:
    """Check one function against the rest of the module."""
    function = module[name]
    if type(function) is Function:
        symbol = function.attrs.get("global_symbol", name)
        if symbol != name and "Compiler" not in function.attrs:
            raise CheckError(f"@{name} has the global_symbol {symbol!r}; the two must agree")
        _Checker(module, f"in @{name}: ").check(function)


class _Checker:
    def __init__(self, module: Globals, prefix: str = "") -> None:
        self.module = module
        self.prefix = prefix
        self.good: dict[Term, None] = {}
        """The variables in scope, and the pure terms that have passed here, oldest first."""
        self.well_kinded: set[Term] = set()
        """Holds in every scope, so that nested types cost their size once."""
        self.passed: set[Term] = set()
        """The pure terms with scopes in them that have passed somewhere."""
        self.must_be_pure = False
        self.span: Span | None = None
        self.scopes: dict[type, Callable[..., Task[None]]] = {
            Function: self.function,
            SeqExpr: self.seq,
            If: self.branches,
            Match: self.match,
        }

    def check(self, root: Term) -> None:
        try:
            trampoline(self.operand(root))
        except TermirError as error:
            raise type(error)(self.prefix + error.message, error.span or self.span) from None
        finally:
            self.scopes.clear()

    def leave(self, mark: int) -> None:
        while len(self.good) > mark:
            self.good.popitem()

    def operand(self, root: Term) -> Task[None]:
        """Check a term anywhere but at the value of a binding."""
        good = self.good
        stack = [root]
        while stack:
            term = stack.pop()
            if term in good:
                continue
            if isinstance(term, Type):
                self.written_type(term)
            elif isinstance(term, Variable):
                raise self.unbound(term)
            elif isinstance(term, Expr) and term.effect and type(term) is not SeqExpr:
                raise CheckError(f"{brief(term)} is not pure, so it must be the value of a binding")
            elif type(term) in self.scopes and isinstance(term, Expr):
                if type(term) is SeqExpr and term is not root and term.effect:
                    raise CheckError("a block with effects cannot be an operand")
                yield from self.scope(term)
                if term.effect:
                    continue
            else:
                self.node(term)
                stack += term.children()
            good[term] = None

    def scope(self, term: Expr) -> Task[None]:
        """A term that branches share is entered once; elsewhere it only needs its variables."""
        if term not in self.passed or not all(var in self.good for var in free_vars(term)):
            yield self.scopes[type(term)](term)
            if not term.effect:
                self.passed.add(term)

    def unbound(self, var: Variable) -> CheckError:
        why = ", or is used outside its dataflow block" if type(var) is DataflowVar else ""
        return CheckError(f"the variable {var.name} is free: it is not in scope here{why}")

    def written_type(self, ty: Type) -> None:
        for var in free_vars(ty) if ty.is_open else ():
            if var not in self.good:
                raise self.unbound(var)
        if not ty.is_open:
            self.good[ty] = None
        stack: list[Term] = [ty]
        while stack:
            part = stack.pop()
            if part not in self.well_kinded and part.interned:
                self.well_kinded.add(part)
                stack += part.children()
                if type(part) is DataType:
                    self.kind(part)

    def kind(self, ty: DataType) -> None:
        definition = self.module.type_def(ty.name)
        if definition is None:
            raise CheckError(f"the module defines no data type {ty.name}")
        if len(definition.params) != len(ty.args):
            raise TypeCheckError(
                f"{ty.name} takes {len(definition.params)} type arguments, found {len(ty.args)}"
            )

    def node(self, term: Term) -> None:
        if type(term) is Call:
            if term.op.check is not None:
                term.op.check(term, self.module)
        elif type(term) is GlobalVar:
            if term.name not in self.module:
                raise CheckError(f"the module defines no function @{term.name}")
            if conflicts(actual := self.module[term.name].ty, term.ty):
                raise TypeCheckError(f"@{term.name} is used as {term.ty}, but is {actual}")
        elif type(term) is Constructor:
            known = self.module.constructors.get(term.name)
            if known is None or not same_type(known.ty, term.ty):
                raise CheckError(f"the module defines no constructor {term.name}: {term.ty}")

    def bind(self, variables: Iterable[Variable]) -> None:
        for var in variables:
            if var in self.good:
                raise CheckError(f"the variable {var.name} is bound twice")
            if isinstance(var, Var) and var.ty not in self.good:
                self.written_type(var.ty)
            self.good[var] = None

    def bind_sizes(self, sizes: tuple[SizeVar, ...], types: list[Type]) -> None:
        alone = sizes_bound_by(types) if sizes else ()
        for size in sizes:
            if size not in alone:
                raise CheckError(
                    f"nothing gives the size {size.name} a value: it never stands alone"
                )
        self.bind(sizes)

    def function(self, function: Function) -> Task[None]:
        outer = self.good, self.must_be_pure
        captured = free_vars(function) if self.good else ()
        for var in captured:
            if var not in self.good:
                raise self.unbound(var)
            if type(var) is DataflowVar:
                raise CheckError(f"a function cannot capture the dataflow variable {var.name}")
        forced = bool(function.attrs.get("relax.force_pure"))
        if forced and not function.pure:
            raise CheckError("a function with force_pure must be declared pure")
        for param in function.params:
            if type(param) is DataflowVar:
                raise CheckError(f"the parameter {param.name} is a dataflow variable")
        self.span = function.params[0].span if function.params else self.span
        self.good, self.must_be_pure = dict.fromkeys(captured), function.pure and not forced
        self.bind(function.type_params)
        self.bind_sizes(function.sizes, [param.ty for param in function.params])
        self.bind(function.params)
        self.written_type(function.ret_ty)
        yield self.operand(function.body)
        self.good, self.must_be_pure = outer

    def branches(self, term: If) -> Task[None]:
        yield self.operand(term.cond)
        yield self.operand(term.then)
        yield self.operand(term.otherwise)

    def match(self, term: Match) -> Task[None]:
        yield self.operand(term.value)
        for clause in term.clauses:
            mark = len(self.good)
            self.pattern(clause.pattern, term.value.ty)
            yield self.operand(clause.body)
            self.leave(mark)
        if not term.partial and (missing := missing_case(term, self.module.type_def)):
            raise CheckError(f"the match has no clause for {missing}")

    def pattern(self, root: Term, root_ty: Type) -> None:
        stack = [(root, root_ty)]
        while stack:
            pattern, ty = stack.pop()
            match pattern, ty:
                case Var(ty=declared) as var, _ if not conflicts(ty, declared):
                    self.bind([var])
                case ConstructorPattern(constructor, parts), DataType(name) as data if (
                    isinstance(made := constructor.ty.ret, DataType)
                    and made.name == name
                    and len(parts) == len(constructor.ty.params or ())
                ):
                    self.node(constructor)
                    stack += zip(parts, field_types(constructor, data))
                case TuplePattern(parts), TupleType(fields) if len(parts) == len(fields):
                    stack += zip(parts, fields)
                case TuplePattern(parts), AnyType():
                    stack += [(part, ANY) for part in parts]
                case Var() | ConstructorPattern() | TuplePattern(), _:
                    raise TypeCheckError(f"the pattern {brief(pattern)} cannot match a {brief(ty)}")

    def seq(self, term: SeqExpr) -> Task[None]:
        good = self.good
        mark = len(good)
        for block in term.blocks:
            start, in_dataflow = len(good), type(block) is DataflowBlock
            for binding in block.bindings:
                var, value = binding.var, binding.value
                self.span = var.span or self.span
                recursive = type(value) is Function and type(binding) is not MatchCast
                if recursive:
                    self.bind([var])
                if type(value) in self.scopes:
                    yield from self.scope(value)
                    if in_dataflow and type(value) in (If, Match):
                        raise CheckError("a dataflow block cannot hold control flow")
                elif type(value) is Call or type(value) is Apply:
                    for child in value.children():
                        if child not in good:
                            yield self.operand(child)
                    self.node(value)
                    if value.effect:
                        self.effect(value, in_dataflow)
                else:
                    yield self.operand(value)
                if var.ty is not value.ty or type(binding) is MatchCast:
                    self.annotation(binding)
                if type(var) is DataflowVar and not in_dataflow:
                    raise CheckError(f"the dataflow variable {var.name} is outside such a block")
                if var.ty in good and var not in good:
                    good[var] = None
                elif not recursive:
                    self.bind([var])
            if in_dataflow:
                added = [good.popitem()[0] for _ in range(len(good) - start)]
                kept = [v for v in added if not v.interned and type(v) is not DataflowVar]
                good.update(dict.fromkeys(reversed(kept)))
        yield self.operand(term.body)
        self.leave(mark)

    def annotation(self, binding: Binding) -> None:
        if type(binding) is MatchCast:
            self.bind_sizes(binding.sizes, [binding.ty])
        elif conflicts(binding.value.ty, binding.var.ty):
            raise TypeCheckError(
                f"{binding.var.name} is declared as {brief(binding.var.ty)}, "
                f"but its value is a {brief(binding.value.ty)}"
            )

    def effect(self, value: Call | Apply, in_dataflow: bool) -> None:
        """Allocation counts as pure here, as in Relax; anything that touches a cell does not."""
        types = [value.ty, *(arg.ty for arg in value.args)]
        if value.effect is Effect.EFFECTFUL or any(type(ty) is RefType for ty in types):
            if in_dataflow:
                raise CheckError(f"a dataflow block cannot hold the impure {brief(value)}")
            if self.must_be_pure:
                raise CheckError(f"the function is declared pure, but holds {brief(value)}")
