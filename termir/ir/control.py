"""Branches, and the algebraic data types that `match` takes apart."""

from __future__ import annotations

from functools import reduce

from termir.term import Term, binds, brief, derived, substitute

from .errors import TypeCheckError
from .expr import Constructor, Effect, Expr
from .relations import conflicts, join
from .types import DataType, FuncType, PrimType, TensorType, Type, TypeVar


class If(Expr):
    """Evaluates one of two branches, by a scalar condition."""

    cond: Expr
    then: Expr
    otherwise: Expr
    _effect: Effect = derived()

    def _derive(self) -> None:
        ty = self.cond.ty
        single = type(ty) is TensorType and all(size in (1, None) for size in ty.shape or ())
        if not single and type(ty) is not PrimType and conflicts(ty, TensorType(())):
            raise TypeCheckError(f"expected a scalar condition, found {brief(ty)}")
        self.ty = join(self.then.ty, self.otherwise.ty)
        self._effect = max(self.then.effect, self.otherwise.effect)

    @property
    def effect(self) -> Effect:
        return self._effect


class WildcardPattern(Term):
    """Matches anything. A `Var` is a pattern too: it matches anything and binds it."""


class ConstructorPattern(Term):
    """Matches a value that this constructor made, and its fields."""

    constructor: Constructor
    fields: tuple[Term, ...] = binds(outward=True, default=())


class TuplePattern(Term):
    """Matches a tuple, field by field."""

    fields: tuple[Term, ...] = binds(outward=True)


class Clause(Term):
    """One case of a `Match`. The pattern's variables are bound in the body."""

    pattern: Term = binds("body")
    body: Expr


class Match(Expr):
    """Takes the first clause that matches. Unless `partial`, the clauses cover every value."""

    value: Expr
    clauses: tuple[Clause, ...]
    partial: bool = False
    _effect: Effect = derived()

    def _derive(self) -> None:
        if not self.clauses:
            raise TypeCheckError("a match needs at least one clause")
        self.ty = reduce(join, [clause.body.ty for clause in self.clauses])
        self._effect = max(clause.body.effect for clause in self.clauses)

    @property
    def effect(self) -> Effect:
        return self._effect


class TypeDef(Term):
    """The definition of a data type. An `extern` one has values but no constructors."""

    name: str
    constructors: tuple[Constructor, ...] = ()
    extern: bool = False
    params: tuple[TypeVar, ...] = binds(default=())

    @staticmethod
    def of(
        name: str, cases: dict[str, tuple[Type, ...]], params: tuple[TypeVar, ...] = ()
    ) -> TypeDef:
        """A data type from the field types of each constructor."""
        result = DataType(name, params)
        made = [Constructor(c, FuncType(f, result, type_params=params)) for c, f in cases.items()]
        return TypeDef(name, tuple(made), params=params)


def field_types(constructor: Constructor, ty: DataType) -> tuple[Type, ...]:
    """The types of a constructor's fields in a value of type `ty`."""
    known = dict(zip(constructor.ty.type_params, ty.args))
    return tuple(substitute(field, known) for field in constructor.ty.params or ())
