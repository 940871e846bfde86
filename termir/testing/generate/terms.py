"""Random types, a term of any given type, and a use for any given term."""

from __future__ import annotations

from collections.abc import Sequence

from termir.ir import (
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
    PrimValue,
    RefType,
    ShapeExpr,
    ShapeType,
    TensorType,
    Tuple,
    TuplePattern,
    TupleType,
    Type,
    TypeDef,
    TypeVar,
    Var,
    WildcardPattern,
    const,
    field_types,
)
from termir.term import TermirError, find_all, refresh

from .calls import is_settled
from .inputs import nesting
from .scope import MAX_DEPTH, Scope

_A, _B = TypeVar("A"), TypeVar("B")
LIST = TypeDef.of("List", {"Nil": (), "Cons": (_A, DataType("List", (_A,)))}, (_A,))
OPTION = TypeDef.of("Option", {"Nothing": (), "Just": (_B,)}, (_B,))
LIBRARY_TYPES = (LIST, OPTION)
_MIXERS = ("add", "subtract", "multiply")


def draw_tensor_type(scope: Scope) -> TensorType:
    """Most often the type of something in scope."""
    known = [value.ty for value in scope.values if type(value.ty) is TensorType]
    if known and not scope.dice.chance(0.2):
        return scope.dice.recent(known)
    return scope.palette.tensor_type(scope.dice)


def draw_type(scope: Scope, depth: int = 2, kind: str | None = None, pure: bool = False) -> Type:
    """A type that the features allow. `kind` names the feature at its root.

    If `pure`, its functions are. So are those in a cell, which could otherwise call themselves.
    """
    dice, pure = scope.dice, pure or scope.pure
    if kind is None:
        kinds = [k for k in ("tuples", "closures", "data", "references") if scope.has(k)]
        kinds = kinds[:-1] if pure and scope.has("references") else kinds
        kind = dice.pick(kinds) if kinds and depth > 0 and dice.chance(0.45) else None

    def parts(low: int, high: int, depth: int = depth - 1) -> tuple[Type, ...]:
        return tuple(draw_type(scope, depth, pure=pure) for _ in range(dice.between(low, high)))

    match kind:
        case "tuples":
            return TupleType(parts(0 if dice.chance(0.1) else 2, 3))
        case "closures":
            params = parts(0 if dice.chance(0.1) else 1, 2, depth - 1 - dice.below(2))
            ty = FuncType(params, parts(1, 1)[0])
            return ty if pure or not (has_cells(ty) or dice.chance(0.4)) else ty.replace(pure=False)
        case "references":
            return RefType(draw_type(scope, depth - 1, pure=True))
        case "data":
            return _draw_data_type(scope, parts(1, 1)[0])
    return draw_tensor_type(scope)


def has_cells(ty: Type) -> bool:
    """Whether making or using a value of this type may take a reference."""
    return bool(find_all(ty, RefType))


def _draw_data_type(scope: Scope, element: Type) -> DataType:
    program = scope.program
    fits = program.own_types and not element.is_open and not has_cells(element)
    if not fits or not scope.dice.chance(0.3):
        definition = scope.dice.pick(LIBRARY_TYPES)
        program.types[definition.name] = definition
        return DataType(definition.name, (element,))
    name = program.name("Tree")
    fields = [(element,), (), (DataType(name), element, DataType(name))]
    cases = {f"{name}{letter}": types for letter, types in zip("ABC", fields)}
    program.types[name] = TypeDef.of(name, dict(list(cases.items())[: scope.dice.between(1, 3)]))
    return DataType(name)


def value_of(scope: Scope, ty: Type, new: bool = False) -> Expr:
    """A term of this type or a subtype; unless `new`, likely one that is in scope."""
    if type(ty) is TensorType:
        return scope.tensor(ty)
    found = [] if new else scope.holding(ty)
    if found and (type(ty) is TypeVar or not scope.dice.chance(0.3)):
        return scope.use(scope.dice.recent(found))
    match ty:
        case TupleType(fields):
            made: Expr = Tuple(values_of(scope, fields))
        case FuncType(params) if params is not None:
            made = _function(scope, params, ty)
        case DataType():
            made = construct(scope, ty, scope.dice.below(4))
        case RefType(content):
            return scope.call("ref", value_of(scope, content), ty_args=content)
        case ShapeType(values) if values is not None:
            made = ShapeExpr(values)
        case PrimType(dtype):
            made = PrimValue(scope.dice.below(4), dtype)
        case _:
            raise TermirError(f"cannot generate a value of type {ty}")
    inline = type(made) is Function and scope.program.nesting and scope.dice.chance(0.3)
    return made if inline and not new else scope.use(scope.bind(made))


def values_of(scope: Scope, types: Sequence[Type]) -> tuple[Expr, ...]:
    return tuple([value_of(scope, ty) for ty in types])


def parameters(scope: Scope, types: Sequence[Type]) -> tuple[Var, ...]:
    return tuple([Var(scope.program.local_name("p"), ty) for ty in types])


def _function(scope: Scope, types: tuple[Type, ...], ty: FuncType) -> Expr:
    dice = scope.dice
    closed = scope.has("functions") and not ty.is_open and dice.chance(0.25)
    params = parameters(scope, types)
    pure = ty.pure or (not has_cells(ty) and dice.chance(0.3))
    body = body_of(scope.inner(*params, pure=pure, closed=closed), ty.ret)
    function = Function(params, body, ty.ret, pure)
    return scope.program.define(scope.program.name("f"), function) if closed else function


def function_of(scope: Scope, ty: FuncType) -> Function:
    """A pure function of a type that may be polymorphic. It calls the functions that it takes."""
    ty = refresh(ty)
    params = parameters(scope, ty.params or ())
    inner = scope.inner(*params)
    call_each(inner, params)
    return Function(params, body_of(inner, ty.ret), ty.ret, type_params=ty.type_params)


def call_each(scope: Scope, params: Sequence[Var]) -> None:
    """Twice, so that what each function gives can reach every other."""
    for param in [*params, *params[::-1]]:
        if type(param.ty) is FuncType:
            scope.bind(Apply(param, values_of(scope, param.ty.params or ())))


def instance(constructor: Constructor, ty: DataType) -> Expr:
    return Instantiate(constructor, ty.args) if ty.args else constructor


def construct(scope: Scope, ty: DataType, depth: int) -> Expr:
    """A value of a data type, which recurses at most this deep."""
    options = sorted(scope.program.types[ty.name].constructors, key=nesting)
    constructor = scope.dice.pick((options[-1], *options)) if depth > 0 else options[0]
    args = []
    for part in field_types(constructor, ty):
        if isinstance(part, DataType) and (part is ty or ty in part.args):
            args.append(construct(scope, part, depth - 1))
        else:
            args.append(value_of(scope, part))
        depth = min(depth, 1) if part is ty else depth
    made = Apply(instance(constructor, ty), tuple(args))
    return scope.use(scope.bind(made))


def body_of(scope: Scope, ty: Type) -> Expr:
    """The whole of an inner scope: a few statements, and a result that depends on them."""
    scope.fill(scope.dice.below(3))
    return scope.builder.finish(result_of(scope, ty))


def result_of(scope: Scope, ty: Type) -> Expr:
    """A term of this type. If it is a tensor, what the scope has left over flows into it."""
    if type(ty) is not TensorType:
        return value_of(scope, ty)
    seen = [part for value in scope.leftovers()[-3:] for part in observe(scope, value)]
    parts = [part for part in seen if type(part.ty) is TensorType and is_settled(part.ty)][-2:]
    if len(parts) < 2:
        others = [value for value in scope.holding(ty) if value not in parts]
        parts.append(scope.use(scope.dice.pick(others)) if others else scope.tensor(ty))
    parts = [_converted(scope, part, ty) for part in parts]
    if all(part.ty is not ty for part in parts):
        parts.append(scope.tensor(ty))
    result = parts.pop()
    for part in parts:
        mixer = "not_equal" if ty.dtype == "bool" else scope.dice.pick(_MIXERS)
        result = scope.call(mixer, part, result)
    return result


def _converted(scope: Scope, value: Expr, ty: TensorType) -> Expr:
    """The value in a form that broadcasts to the type."""
    have = value.ty
    if have.shape not in ((), ty.shape):
        number = scope.call("astype", value, dtype="int32") if have.dtype == "bool" else value
        value = scope.call("sum", number)
    return value if value.ty.dtype == ty.dtype else scope.call("astype", value, dtype=ty.dtype)


def condition(scope: Scope) -> Expr:
    style = scope.dice.below(4)
    if style == 3:
        return const(scope.dice.chance(0.5))
    if style == 0:
        return scope.tensor(TensorType((), "bool"))
    number = _converted(scope, scope.any_tensor(), TensorType((), "float32"))
    return scope.call("greater", number, const(0.0))


def observe(scope: Scope, value: Expr) -> list[Expr]:
    """Take a value apart, call it or read it, until only plain data is left."""
    scope.use(value)
    match value.ty:
        case TupleType(fields):
            parts = [scope.bind(value[index]) for index in range(len(fields))]
        case FuncType(params, _, pure) if params is not None and (pure or not scope.pure):
            parts = [scope.bind(Apply(value, values_of(scope, params)))]
        case RefType() if not scope.pure:
            parts = [scope.call("ref_read", value)]
        case DataType() if scope.outside is None and scope.depth <= MAX_DEPTH:
            parts = [take_apart(scope, value, draw_tensor_type(scope))]
        case TensorType() | ShapeType() | PrimType():
            return [value]
        case _:
            return []
    return [plain for part in parts for plain in observe(scope, part)]


def take_apart(scope: Scope, value: Expr, result: Type) -> Expr:
    """A `match` on a tuple or on a value of a data type, with nested and catch-all patterns."""
    ty, dice = value.ty, scope.dice
    rows: list[Constructor | None] = [None]
    if type(ty) is DataType:
        rows = list(dice.shuffled(scope.program.types[ty.name].constructors))
        if len(rows) > 1 and dice.chance(0.2):
            rows[-1] = None
    narrow = [(rows[0], True)] if dice.chance(0.25) else []
    clauses = []
    for constructor, refutable in narrow + [(row, False) for row in rows]:
        bound: list[Var] = []
        pattern = _pattern(scope, ty, constructor, bound, refutable)
        inner = scope.inner(*bound)
        for variable in bound:
            if variable.ty is ty:
                inner.use(variable)
        clauses.append(Clause(pattern, body_of(inner, result)))
    return scope.bind(Match(value, tuple(clauses)), named=True)


def _pattern(
    scope: Scope, ty: Type, constructor: Constructor | None, bound: list[Var], refutable: bool
) -> WildcardPattern | ConstructorPattern | TuplePattern | Var:
    def field(part: Type) -> WildcardPattern | ConstructorPattern | TuplePattern | Var:
        if type(part) is TupleType and scope.dice.chance(0.5):
            return _pattern(scope, part, None, bound, refutable)
        if type(part) is DataType and refutable:
            inner = scope.dice.pick(scope.program.types[part.name].constructors)
            return _pattern(scope, part, inner, bound, False)
        if scope.dice.chance(0.15):
            return WildcardPattern()
        bound.extend(parameters(scope, [part]))
        return bound[-1]

    if type(ty) is TupleType:
        return TuplePattern(tuple(map(field, ty.fields)))
    if type(ty) is DataType and constructor is not None:
        return ConstructorPattern(constructor, tuple(map(field, field_types(constructor, ty))))
    return WildcardPattern()
