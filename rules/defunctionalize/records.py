"""The translation of closures to Reynolds' records, which changes all function types at once.

    [fn(A) -> B]      =  Closure           a data type for each family of function types
    [closure(@g, c)]  =  Fn_g([c])         a constructor for each function that is a value
    [f(x)]            =  @apply([f], [x])  unless f is a name; an `apply` for each type of f

    def @apply(f, x) { match (f) { Fn_g(c) => @g(c, x), ... } }

With an `apply` for each type, and not for each family, a pure call stays pure.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from termir import Module
from termir.ir import (
    Apply,
    Call,
    Clause,
    Constructor,
    ConstructorPattern,
    DataType,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    Match,
    PrimFunc,
    ShapeExpr,
    SizeVar,
    Type,
    TypeCheckError,
    TypeDef,
    Var,
    conflicts,
    erase,
    let,
)
from termir.passes import Translation, holds, module_pass, operands, rebuilt, with_signature_rebuilt
from termir.term import NameSupply, Task, free_vars

from ..functional.common import functions_of, name_supply, terms_of
from ..functional.function_values import calls_value, signature, without_types
from .closures import CLOSURE
from .families import families, value_types


@module_pass
def closures_to_records(module: Module) -> Module:
    if not module.types and not holds(module, FuncType):
        return module
    names, terms = name_supply(module), terms_of(module)

    # What there is to represent. All of it is still written with function types.
    closures = {t.args[0]: t for t in terms if isinstance(t, Call) and t.op is CLOSURE}
    constructors = {code: _constructor(made, names) for code, made in closures.items()}
    called = dict.fromkeys(
        _called_type(t) for t in terms if isinstance(t, Apply) and calls_value(t)
    )
    applies = {ty: GlobalVar(names.fresh("apply"), _apply_type(ty)) for ty in called}
    types = value_types(
        [*functions_of(module), *module.types, *constructors.values(), *applies.values()]
    )
    if not types:
        return module

    # The new definitions.
    data_types: dict[Type, DataType] = {}
    for family in families(types):
        data_types |= dict.fromkeys(family, DataType(names.fresh("Closure")))
    cases: dict[DataType, dict[Constructor, Expr]] = {data: {} for data in data_types.values()}
    for code, constructor in constructors.items():
        cases[data_types[constructor.ty.ret]][constructor] = code
    module = module.updated(
        {name.name: _apply(name, ty, cases[data_types[ty]]) for ty, name in applies.items()},
        types=[*module.types, *(TypeDef(data.name, tuple(own)) for data, own in cases.items())],
    )

    # The three equations.
    translate = Translation(data_types)
    translate.register(GlobalVar, Constructor, ExternFunc, PrimFunc)(with_signature_rebuilt)

    @translate.register(Call)
    def make_record(call: Call) -> Task[Expr]:
        if call.op is not CLOSURE:
            return (yield from rebuilt(call))
        code, captures = call.args
        return (yield from rebuilt(Apply(constructors[code], operands(captures))))

    @translate.register(Apply)
    def call_through_apply(call: Apply) -> Task[Expr]:
        if calls_value(call):
            ty = _called_type(call)
            call = Apply(applies[ty], (call.function, *_free_sizes(ty), *call.args))
        return (yield from rebuilt(call))

    return translate.module(module)


def _constructor(made: Call, names: NameSupply) -> Constructor:
    """Its fields are the captures. A data type has no sizes, so their types forget any."""
    code, captures = made.args
    fields = tuple(erase(value.ty, free_vars(value.ty)) for value in operands(captures))
    hint = getattr(without_types(code), "name", "extern")
    return Constructor(names.fresh(f"Fn_{hint}"), FuncType(fields, made.ty))


def _called_type(call: Apply) -> FuncType:
    """The type of the function that is called, with parameters, and naming no local variable."""
    ty = signature(call.function)
    if ty.params is None:
        ty = ty.replace(params=tuple(arg.ty for arg in call.args))
    return erase(ty, [var for var in free_vars(ty) if isinstance(var, Var)])


def _sizes(ty: FuncType) -> tuple[SizeVar, ...]:
    return tuple(var for var in free_vars(ty) if isinstance(var, SizeVar))


def _free_sizes(ty: FuncType) -> list[Expr]:
    """If the type names sizes of the caller, `apply` takes them too, as one shape."""
    return [ShapeExpr(sizes)] if (sizes := _sizes(ty)) else []


def _apply_type(ty: FuncType) -> FuncType:
    params = (ty, *(shape.ty for shape in _free_sizes(ty)), *(ty.params or ()))
    return FuncType(params, ty.ret, ty.pure, sizes=(*_sizes(ty), *ty.sizes))


def _apply(name: GlobalVar, ty: FuncType, cases: Mapping[Constructor, Expr]) -> Function:
    """def @apply(f, x) { match (f) { Fn_g(c) => @g(c, x), ... } }"""
    f, shape = Var("f", ty), [Var("sizes", sizes.ty) for sizes in _free_sizes(ty)]
    args = [Var("x", param) for param in ty.params or ()]
    clauses = tuple(_clauses(ty, args, cases))
    if clauses:
        body: Expr = Match(f, clauses, partial=len(clauses) < len(cases))
    else:  # no function has this type, so this one is never called
        body = name(f, *shape, *args)
    params, sizes = (f, *shape, *args), signature(name).sizes
    return Function(params, _bound(body, ty.ret), ty.ret, ty.pure, sizes=sizes)


def _clauses(ty: FuncType, args: list[Var], cases: Mapping[Constructor, Expr]) -> Iterator[Clause]:
    """One for each member of the family that a function of this type may be."""
    for constructor, code in cases.items():
        if conflicts(constructor.ty.ret, ty):
            continue
        captures = tuple(Var("c", field) for field in constructor.ty.params or ())
        try:
            call = code(*captures, *args)
        except TypeCheckError:  # the types conflict once the captured sizes are solved for
            continue
        if not conflicts(call.ty, ty.ret):
            yield Clause(ConstructorPattern(constructor, captures), _bound(call, ty.ret))


def _bound(value: Expr, ty: Type) -> Expr:
    """An effect is bound, and at the declared type: its own may be in no family."""
    result = Var("result", ty)
    return let([(result, value)], result) if value.effect else value
