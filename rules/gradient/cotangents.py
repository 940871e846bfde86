"""Cotangents: their types, their zeros and their sums.

That of a float tensor is a tensor like it, that of a tuple a tuple, and that of what holds no float
`()`. A data type gets a twin with one more constructor, for zero, so that neither making a zero nor
adding one walks a structure:

    List[float32]   ==>   type ListCotangent { ZeroList, ConsCotangent(float32, ListCotangent) }
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

from termir.ir import (
    UNIT,
    AnyType,
    Apply,
    Clause,
    Constructor,
    ConstructorPattern,
    DataType,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    Instantiate,
    Match,
    PrimType,
    TensorType,
    Tuple,
    TupleType,
    Type,
    TypeDef,
    UnsupportedError,
    Var,
    WildcardPattern,
    dtypes,
    field_types,
)
from termir.ops.gradients import zeros_for
from termir.passes import Site
from termir.term import Task, postorder, trampoline, transform

from .pullbacks import Functions

MAX_TYPES = 1000
"""A data type that holds itself at ever larger arguments would need twins without end."""


def is_float_tensor(ty: Type) -> bool:
    return type(ty) is TensorType and dtypes.is_float(ty.dtype)


def is_opaque(ty: Any) -> bool:
    """Whether it may be or hold a float, but has no cotangent."""
    if type(ty) is TensorType:
        return ty.dtype is None or ty.dtype.startswith("complex")
    return type(ty) is AnyType or (type(ty) is PrimType and dtypes.is_float(ty.dtype))


def field(value: Any, index: int) -> Any:
    """Of a tuple; of a table that lacks the fields that are zero; or of None, which is zero."""
    if type(value) is dict:
        return value.get(index)
    return value.fields[index] if type(value) is Tuple else None if value is None else value[index]


def fieldwise(ty: Type, leaf: Callable[..., Expr], *values: Any) -> Expr:
    """`leaf(type, *parts)` for each part of a type that is no tuple, in the shape of the type."""

    def visit(ty: Type, *values: Any) -> Task[Expr]:
        if type(ty) is not TupleType:
            return leaf(ty, *values)
        parts = []
        for index, part in enumerate(ty.fields):
            parts.append((yield visit(part, *[field(value, index) for value in values])))
        return Tuple(tuple(parts))

    return trampoline(visit(ty, *values)) if type(ty) is TupleType else leaf(ty, *values)


def _shapeless(ty: Any) -> Any:
    return TensorType(None, ty.dtype) if type(ty) is TensorType else ty


def _variables(types: Any, name: str) -> tuple[Var, ...]:
    return tuple(Var(name, ty) for ty in types)


class Cotangents:
    """The cotangent types of one module, and the functions that the adjoint comes to need."""

    def __init__(self, ctx: Site, pullbacks: Functions) -> None:
        self.ctx = ctx
        self.pullbacks = pullbacks
        self._varies: dict[Type, bool] = {}
        self._types: dict[Type, Type] = {}
        self._twins: dict[Type, DataType] = {}
        self._functions: dict[Hashable, GlobalVar] = {}
        self._pending: deque[Callable[[], object]] = deque()

    def promise(
        self, key: Hashable, hint: str, ty: Type, make: Callable[[], Function]
    ) -> GlobalVar:
        """A function that is made later, once for each key, so that it may call itself."""
        if key not in self._functions:
            name = self.ctx.fresh_name(hint)
            self._functions[key] = GlobalVar(name, ty)
            self._pending.append(lambda: self.ctx.define(name, make()))
        return self._functions[key]

    def keep_promises(self) -> None:
        while self._pending:
            self._pending.popleft()()

    # Types

    def _cases(self, ty: DataType) -> tuple[Constructor, ...]:
        return getattr(self.ctx.module.type_def(ty.name), "constructors", ())

    def can_vary(self, ty: Type) -> bool:
        """Whether a value of this type may hold a float. One behind a reference is not held."""
        if ty not in self._varies:
            seen, stack, found = {ty}, [ty], False
            while stack and not found:
                part = stack.pop()
                found = self._varies.get(part) or is_float_tensor(part) or is_opaque(part)
                inner = [*part.children()] if type(part) in (TupleType, DataType) else []
                if type(part) is DataType:
                    inner += [held for case in self._cases(part) for held in case.ty.params or ()]
                inner = [new for new in inner if new not in seen and self._varies.get(new, True)]
                seen.update(inner)
                stack += inner
            self._varies[ty] = found
        return self._varies[ty]

    def type_of(self, root: Type) -> Type:
        known = self._types
        for ty in postorder(root, enter=lambda ty: type(ty) is TupleType and ty not in known):
            if ty in known:
                continue
            if type(ty) is TupleType:
                known[ty] = TupleType(tuple(known[part] for part in ty.fields))
            elif type(ty) is DataType and self.can_vary(ty):
                known[ty] = self._twin(transform(ty, _shapeless))
            else:
                known[ty] = ty.replace(shape_var=None) if is_float_tensor(ty) else UNIT
        return known[root]

    def _twin(self, ty: DataType) -> DataType:
        """Arguments that differ only in shape share one, since a call may turn one into another."""
        if ty not in self._twins:
            if len(self._twins) >= MAX_TYPES:
                raise UnsupportedError(f"the data type {ty.name} nests at ever larger arguments")
            twin = self._twins[ty] = DataType(self.ctx.fresh_name(f"{ty.name}Cotangent"))

            def define() -> None:
                cases = [self.case(ty, case) for case in (None, *self._cases(ty))]
                self.ctx.define_type(TypeDef(twin.name, tuple(cases)))

            self._pending.append(define)
        return self._twins[ty]

    def case(self, ty: DataType, constructor: Constructor | None) -> Constructor:
        """The twin of a constructor; for None, zero."""
        ty, fields, hint = transform(ty, _shapeless), (), f"Zero{ty.name}"
        if constructor is not None:
            fields = tuple(map(self.type_of, field_types(constructor, ty)))  # type: ignore[assignment]
            hint = f"{constructor.name}Cotangent"
        name = self.ctx.fresh_name(hint, (ty, getattr(constructor, "name", None)))
        return Constructor(name, FuncType(fields, self._twin(ty)))

    # Values

    def dense(self, ty: Type, value: Expr, cotangent: Any = None) -> Expr:
        """The cotangent of a value as one expression, with zeros where it had nothing."""

        def leaf(ty: Any, value: Expr, cotangent: Expr | None) -> Expr:
            if self.type_of(ty) is UNIT:
                return Tuple()
            if cotangent is not None:
                return cotangent
            return Apply(self.case(ty, None)) if type(ty) is DataType else zeros_for(value)

        return fieldwise(ty, leaf, value, cotangent)

    def sum(self, ty: Any, a: Expr, b: Expr) -> Expr:
        """Of two cotangents of a value whose type is no tuple."""
        twin = self.type_of(ty)
        if type(twin) is not DataType:
            return a if twin is UNIT else a + b
        signature, general = FuncType((twin, twin), twin), transform(ty, _shapeless)
        return self.promise(twin, f"add_{twin.name}", signature, lambda: self._adder(general))(a, b)

    def _adder(self, ty: DataType) -> Function:
        """Cotangents of one value have its constructor, unless they are zero."""
        a, b = Var("a", self.type_of(ty)), Var("b", self.type_of(ty))
        clauses = [Clause(ConstructorPattern(self.case(ty, None)), b)]
        for constructor in self._cases(ty):
            case = self.case(ty, constructor)
            left, right = _variables(case.ty.params, "x"), _variables(case.ty.params, "y")
            parts = zip(field_types(constructor, ty), left, right)
            total = case(*(fieldwise(part, self.sum, *pair) for part, *pair in parts))
            clauses.append(
                Clause(ConstructorPattern(case, left), unless_zero(b, case, right, total, a))
            )
        return Function((a, b), Match(a, tuple(clauses)))

    def gradient(self, ty: Type, value: Expr, cotangent: Any) -> Expr:
        """A value of the same type and structure, with the cotangent's numbers in its tensors."""

        def leaf(ty: Type, value: Expr, cotangent: Expr | None) -> Expr:
            if type(ty) is TensorType:
                return (
                    cotangent if is_float_tensor(ty) and cotangent is not None else zeros_for(value)
                )
            if type(ty) is not DataType or not self.can_vary(ty) or not self._cases(ty):
                return value
            if ty.is_open:
                raise UnsupportedError(f"there is no gradient for a {ty}: it has symbolic sizes")
            signature = FuncType((ty, self.type_of(ty)), ty)
            convert = self.promise(ty, f"{ty.name}_gradient", signature, lambda: self._filler(ty))
            return convert(value, self.dense(ty, value, cotangent))

        return fieldwise(ty, leaf, value, cotangent)

    def _filler(self, ty: DataType) -> Function:
        value, cotangent = Var("value", ty), Var("cotangent", self.type_of(ty))
        clauses = []
        for constructor in self._cases(ty):
            case, types = self.case(ty, constructor), field_types(constructor, ty)
            own, theirs = _variables(types, "x"), _variables(case.ty.params, "d")
            make = Instantiate(constructor, ty.args) if ty.args else constructor
            filled = make(*map(self.gradient, types, own, theirs))
            zero = make(*(self.gradient(var.ty, var, None) for var in own))
            body = unless_zero(cotangent, case, theirs, filled, zero)
            clauses.append(Clause(ConstructorPattern(constructor, own), body))
        return Function((value, cotangent), Match(value, tuple(clauses)), ty)


def unless_zero(
    cotangent: Expr, case: Constructor, fields: tuple[Var, ...], body: Expr, otherwise: Expr
) -> Match:
    clauses = Clause(ConstructorPattern(case, fields), body), Clause(WildcardPattern(), otherwise)
    return Match(cotangent, clauses)
