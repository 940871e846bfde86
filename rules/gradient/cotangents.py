"""Cotangents: their types, their zeros and their sums.

That of a float tensor is a tensor like it, that of a tuple a tuple, and that of what holds no float
`()`. A data type gets a cotangent type with one more constructor, for zero, so that neither making
a zero nor adding one walks a structure:

    List[float32]   ==>   type ListCotangent { ZeroList, ConsCotangent(float32, ListCotangent) }
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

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
from termir.passes import Translation
from termir.term import Task, reach, visitor

from .definitions import Definitions
from .leaves import map_leaves

MAX_TYPES = 1000
"""A data type that holds itself at ever larger arguments would need cotangent types without end."""


def is_float_tensor(ty: Type) -> bool:
    return isinstance(ty, TensorType) and dtypes.is_float(ty.dtype)


def is_opaque(ty: Type) -> bool:
    """Whether it may be or hold a float, but has no cotangent."""
    if isinstance(ty, TensorType):
        return ty.dtype is None or ty.dtype.startswith("complex")
    return isinstance(ty, AnyType) or (isinstance(ty, PrimType) and dtypes.is_float(ty.dtype))


def _float_test(definitions: Definitions) -> Callable[[Type], bool]:
    def parts(ty: Type) -> Sequence[Type]:
        if not isinstance(ty, DataType):
            return ty.fields if isinstance(ty, TupleType) else ()
        cases = definitions.constructors(ty.name)
        return [*ty.args, *(part for case in cases for part in case.ty.params or ())]

    def is_float(ty: Type) -> bool:
        return is_float_tensor(ty) or is_opaque(ty)

    holds_floats = visitor(is_float)

    @holds_floats.register(TupleType)
    def _(ty: TupleType) -> Task[bool]:
        return any((yield ty.fields))

    @holds_floats.register(DataType)
    def _(ty: DataType) -> bool:
        return any(map(is_float, reach(parts(ty), parts)))

    return cache(partial(holds_floats, memo={}))


def _type_translation(of_data: Callable[[DataType], Type]) -> Callable[[Type], Type]:
    @visitor
    def cotangent_type(ty: Type) -> Type:
        return ty.replace(shape_var=None) if is_float_tensor(ty) else UNIT

    @cotangent_type.register(TupleType)
    def _(ty: TupleType) -> Task[Type]:
        return TupleType(tuple((yield ty.fields)))

    cotangent_type.register(DataType)(of_data)
    return cache(partial(cotangent_type, memo={}))


def variables(types: Iterable[Type] | None, name: str) -> tuple[Var, ...]:
    return tuple(Var(name, ty) for ty in types or ())


def unless_zero(
    cotangent: Expr, case: Constructor, fields: tuple[Var, ...], body: Expr, otherwise: Expr
) -> Match:
    """`match (cotangent) { case(fields) => body, _ => otherwise }`."""
    clauses = Clause(ConstructorPattern(case, fields), body), Clause(WildcardPattern(), otherwise)
    return Match(cotangent, clauses)


class Cotangents:
    """The cotangent types of one module, and the operations on their values."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.holds_floats = _float_test(definitions)
        """Whether a value of a type may hold a float. One behind a reference is not held."""
        self.type_of = _type_translation(self._data_type)
        self._shapeless = Translation()
        self._shapeless.register(TensorType)(lambda ty: TensorType(None, ty.dtype))
        self._data_types: dict[DataType, DataType] = {}
        self._cases: dict[tuple[DataType, str | None], Constructor] = {}

    def _data_type(self, ty: DataType) -> Type:
        """Arguments that differ only in shape share one, since a call may turn one into another."""
        if not self.holds_floats(ty):
            return UNIT
        if (ty := self._shapeless(ty)) not in self._data_types:
            if len(self._data_types) >= MAX_TYPES:
                raise UnsupportedError(f"the data type {ty.name} nests at ever larger arguments")
            name = self.definitions.fresh_name(f"{ty.name}Cotangent")
            cases = (None, *self.definitions.constructors(ty.name))
            self._data_types[ty] = DataType(name)
            self.definitions.data_type(lambda: TypeDef(name, (*(self.case(ty, c) for c in cases),)))
        return self._data_types[ty]

    def case(self, ty: DataType, constructor: Constructor | None) -> Constructor:
        """The constructor for the cotangents of what `constructor` makes; for None, for zero."""
        ty = self._shapeless(ty)
        if (key := (ty, None if constructor is None else constructor.name)) not in self._cases:
            hint = f"Zero{ty.name}" if constructor is None else f"{constructor.name}Cotangent"
            fields = () if constructor is None else field_types(constructor, ty)
            signature = FuncType(tuple(map(self.type_of, fields)), self.type_of(ty))
            self._cases[key] = Constructor(self.definitions.fresh_name(hint), signature)
        return self._cases[key]

    def zero(self, ty: Type, value: Expr) -> Expr:
        """The zero cotangent of a value, which gives it its shape."""
        if self.type_of(ty) is UNIT:
            return Tuple()
        if isinstance(ty, TupleType):
            return map_leaves(self.zero, ty, value)
        return Apply(self.case(ty, None)) if isinstance(ty, DataType) else zeros_for(value)

    def add(self, ty: Type, a: Expr, b: Expr) -> Expr:
        """The sum of two cotangents of a leaf of this type."""
        if (own := self.type_of(ty)) is UNIT:
            return a
        if not (isinstance(ty, DataType) and isinstance(own, DataType)):
            return a + b
        make = partial(self._addition, self._shapeless(ty))
        signature = FuncType((own, own), own)
        return self.definitions.function(("add", own), f"add_{own.name}", signature, make)(a, b)

    def _addition(self, ty: DataType) -> Function:
        """Cotangents of one value have the same constructor, unless they are zero."""
        a, b = Var("a", self.type_of(ty)), Var("b", self.type_of(ty))
        clauses = [Clause(ConstructorPattern(self.case(ty, None)), b)]
        for constructor in self.definitions.constructors(ty.name):
            case, types = self.case(ty, constructor), field_types(constructor, ty)
            left, right = variables(case.ty.params, "x"), variables(case.ty.params, "y")
            total = case(*map(partial(map_leaves, self.add), types, left, right))
            body = unless_zero(b, case, right, total, a)
            clauses.append(Clause(ConstructorPattern(case, left), body))
        return Function((a, b), Match(a, tuple(clauses)))

    def as_gradient(self, ty: Type, value: Expr, cotangent: Expr) -> Expr:
        """What the user gets: a value of the same type, with the cotangent's numbers in it."""
        match ty:
            case TupleType():
                return map_leaves(self.as_gradient, ty, value, cotangent)
            case TensorType():
                return cotangent if is_float_tensor(ty) else zeros_for(value)
            case DataType(name) if self.holds_floats(ty) and self.definitions.constructors(name):
                if ty.is_open:
                    raise UnsupportedError(f"a {ty} has no gradient: it has symbolic sizes")
                signature, make = FuncType((ty, self.type_of(ty)), ty), partial(self._filling, ty)
                fill = self.definitions.function(("fill", ty), f"{name}_gradient", signature, make)
                return fill(value, cotangent)
        return value

    def _filling(self, ty: DataType) -> Function:
        value, cotangent = Var("value", ty), Var("cotangent", self.type_of(ty))
        clauses = []
        for constructor in self.definitions.constructors(ty.name):
            case, types = self.case(ty, constructor), field_types(constructor, ty)
            fields, parts = variables(types, "x"), variables(case.ty.params, "d")
            make = Instantiate(constructor, ty.args) if ty.args else constructor
            filled = make(*map(self.as_gradient, types, fields, parts))
            zeros = make(*map(self.as_gradient, types, fields, map(self.zero, types, fields)))
            body = unless_zero(cotangent, case, parts, filled, zeros)
            clauses.append(Clause(ConstructorPattern(constructor, fields), body))
        return Function((value, cotangent), Match(value, tuple(clauses)), ty)
