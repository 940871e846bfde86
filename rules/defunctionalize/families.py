"""Which function types share a data type.

One value may have several function types: pure and impure, more and less precise, or the instances
of a polymorphic field. Such types form a family, and a family becomes one data type. So wherever
the program took one for another, it still needs no code to do so.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from termir.ir import (
    ANY,
    AnyType,
    Expr,
    FuncType,
    ShapeType,
    TensorType,
    Type,
    TypeVar,
    conflicts,
    erase,
)
from termir.passes import Translation, rebuilt
from termir.term import Task, Term, UnionFind, free_vars, reach, visitor

from ..functional.function_values import is_name, type_args


def value_types(roots: Iterable[Term]) -> list[FuncType]:
    """The function types that values have in these terms. The signature of a name is none."""

    def parts(term: Term) -> Sequence[Term]:
        if isinstance(term, Expr) and is_name(term):
            return (*term.ty.children(), *type_args(term))
        return term.children()

    return [term for term in reach(roots, parts) if isinstance(term, FuncType)]


def _outlines(types: Sequence[FuncType]) -> dict[FuncType, Type]:
    """Each type without its purity, and without what it says through variables."""
    loosen = Translation()

    @loosen.register(TypeVar)
    def type_variable(ty: TypeVar) -> Type:
        return ANY

    @loosen.register(FuncType)
    def function_type(ty: FuncType) -> Task[FuncType]:
        return (yield from rebuilt(FuncType(ty.params, ty.ret, pure=False)))

    return {ty: erase(loose := loosen(ty), free_vars(loose)) for ty in types}


@visitor
def _is_vague(part: Term) -> Task[bool]:
    """Whether another outline may describe the same value."""
    match part:
        case TensorType(_, dtype, vdevice, sharding):
            return part.static_shape is None or dtype is None or bool(vdevice or sharding)
        case AnyType() | ShapeType() | FuncType(None):
            return True
    return any((yield part.children()))


def families(types: Sequence[FuncType]) -> list[list[FuncType]]:
    """The types in groups, such that no value can have types of two groups."""
    outlines = _outlines(types)
    distinct = dict.fromkeys(outlines.values())
    family: UnionFind[Type] = UnionFind()
    vagueness: dict[Term, bool] = {}
    for vague in [outline for outline in distinct if _is_vague(outline, vagueness)]:
        for other in distinct:
            if family.find(other) is not family.find(vague) and not conflicts(vague, other):
                family.union(vague, other)
    members: dict[Type, list[FuncType]] = {}
    for ty, outline in outlines.items():
        members.setdefault(family.find(outline), []).append(ty)
    return list(members.values())
