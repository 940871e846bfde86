"""The last step of defunctionalization: data types for function types, and each `apply`.

Function types that one value may have share a data type: pure and impure, more and less precise,
and the instances of a polymorphic field. So no coercion between them needs any code.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import Any

from termir import Module
from termir.ir import (
    ANY,
    AnyType,
    Apply,
    Call,
    Clause,
    ConstructorPattern,
    DataType,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    Instantiate,
    Match,
    ShapeType,
    TensorType,
    Type,
    TypeCheckError,
    TypeDef,
    TypeVar,
    UnsupportedError,
    Var,
    conflicts,
    let,
)
from termir.passes import operands, retype
from termir.term import postorder, transform

from ..functional.function_values import has_function_type, is_name
from .closures import Closure, Closures


def _value_types(module: Module, *more: Expr) -> list[FuncType]:
    """The function types that values have, as opposed to the signatures of names."""
    functions = [function for _, function in module.functions()]
    terms = postorder(*functions, *module.types, *more, enter=lambda term: not is_name(term))
    names = [term for term in terms if is_name(term)]
    parts = [part for name in names for part in (*name.ty.children(), *name.children()[1:])]
    in_names = [part for part in postorder(*parts) if type(part) is FuncType]
    return list({ty: None for ty in terms + in_names if type(ty) is FuncType})


def _outline(ty: FuncType) -> Type:
    """The type without its purity and without what it says through variables."""
    done: dict[Any, Any] = {}
    for part in postorder(ty):
        if not part.interned:
            done[part] = ANY if type(part) is TypeVar else None
        elif type(part) is FuncType:
            params = part.params and tuple(done[param] for param in part.params)
            done[part] = FuncType(params, done[part.ret], pure=False)
        else:
            transform(part, lambda same: same, done)
    return done[ty]  # type: ignore[no-any-return]


def _families(types: Iterable[FuncType]) -> list[list[FuncType]]:
    """The types in groups, such that no value can have types of two groups."""
    groups: dict[Any, list[FuncType]] = {}
    for ty in types:
        groups.setdefault(_outline(ty), []).append(ty)
    for vague in [outline for outline in groups if _is_vague(outline)]:
        for other, members in list(groups.items()):
            if members is not groups[vague] and not conflicts(vague, other):
                groups[vague] += members
                groups |= {key: groups[vague] for key, old in groups.items() if old is members}
    return list({id(members): members for members in groups.values()}.values())


def _is_vague(outline: Type) -> bool:
    """Whether some other outline may describe the same value."""
    for part in postorder(outline):
        match part:
            case TensorType(_, dtype, vdevice, sharding):
                if part.static_shape is None or dtype is None or vdevice or sharding:
                    return True
            case AnyType() | ShapeType() | FuncType(None):
                return True
    return False


def _apply(name: GlobalVar, ty: FuncType, closures: list[Closure]) -> Function:
    """def @apply(f, x) { match (f) { Fn_g(captures) => @g(captures, x), ... } }"""
    signature: Any = name.ty
    params = tuple(Var("x" if i else "f", param) for i, param in enumerate(signature.params))
    args = params[len(params) - len(ty.params or ()) :]

    def bound(value: Expr) -> Expr:
        result = Var("result", ty.ret)  # the call's own type might be one that has no family
        return let([(result, value)], result) if value.effect else value

    clauses = []
    for constructor, target in closures:
        if conflicts(constructor.ty.ret, ty):
            continue
        fields = tuple(Var("c", field) for field in constructor.ty.params or ())
        try:
            call = Apply(target, (*fields, *args))
        except TypeCheckError:  # the types conflict once the captured sizes are solved for
            continue
        if not conflicts(call.ty, ty.ret):
            clauses.append(Clause(ConstructorPattern(constructor, fields), bound(call)))
    body: Expr = Apply(name, params)  # no function has this type, so none is ever called
    if clauses:
        body = Match(params[0], tuple(clauses), partial=len(clauses) < len(closures))
    return Function(params, bound(body), ty.ret, ty.pure, sizes=signature.sizes)


def install(module: Module, promised: Closures) -> Module:
    closures = list(promised.closures.values())
    families = _families(_value_types(module, *(c.target for c in closures)))
    free_names = (n for i in count() if module.type_def(n := f"Closure{i or ''}") is None)
    data: dict[Type, DataType] = {
        ty: name for members, name in zip(families, map(DataType, free_names)) for ty in members
    }
    members: dict[DataType, list[Closure]] = {ty: [] for ty in data.values()}
    for closure in closures:
        members[data[closure.constructor.ty.ret]].append(closure)
    applies = {
        name.name: _apply(name, ty, members[data[ty]]) for ty, name in promised.applies.items()
    }
    types = [TypeDef(ty.name, tuple(c.constructor for c in own)) for ty, own in members.items()]
    return retype(module.updated(applies, types=(*module.types, *types)), data) if data else module


def require_first_order_entries(module: Module) -> Module:
    """A caller from outside could neither make the new data nor call it."""
    for name, function in module.functions():
        if name == "main" or module.is_public(name):
            places = [(f"parameter {p.name}", p.ty) for p in function.params]
            for place, ty in (*places, ("result", function.ret_ty)):
                if has_function_type(ty, module):
                    raise UnsupportedError(
                        f"cannot defunctionalize the entry point @{name}: "
                        f"its {place} has the type {ty}, which holds a function"
                    )
    return module


def is_first_order(module: Module) -> bool:
    """Whether no value is a function or has a function type."""
    bodies = [function.body for _, function in module.functions()]
    for term in postorder(*bodies):
        values = operands(term)[type(term) is Apply :] if type(term) is not Call else ()
        if type(term) is Function or (type(term) is not Instantiate and any(map(is_name, values))):
            return False
    return not _value_types(module)
