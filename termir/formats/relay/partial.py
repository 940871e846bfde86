"""Types as a text gives them: with parts, and the purity of functions, still to be inferred."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from termir import ir
from termir.ir import DataType, FuncType, RefType, TupleType, Type, TypeCheckError
from termir.term import Task, Term, substitute, trampoline


class Incomplete(TypeCheckError):
    """The text leaves out something that inference has not supplied."""

    def __init__(self) -> None:
        super().__init__("a type here cannot be inferred: write it out")


class Purity:
    """Whether a function is pure. One that is not `fixed` is pure until shown otherwise."""

    __slots__ = ("fixed", "pure", "taints")

    def __init__(self, stated: bool | None = None) -> None:
        self.pure = stated is not False
        self.fixed = stated is not None
        self.taints: list[Purity] = []
        """What is impure if this is."""


class Unknown:
    """A unification variable."""

    __slots__ = ("final", "solution")

    def __init__(self) -> None:
        self.solution: Partial | None = None
        self.final: Partial | None = None
        """The solution once inference is over, with purities that no other type shares."""


class Head(NamedTuple):
    """A type's constructor: its kind, a data type's name, and what a function type binds."""

    kind: type[Type]
    name: str = ""
    type_params: tuple[ir.TypeVar, ...] = ()
    sizes: tuple[ir.SizeVar, ...] = ()


TUPLE, REFERENCE, FUNCTION = Head(TupleType), Head(RefType), Head(FuncType)
_NOT_A_FUNCTION = Purity(True)


class Compound:
    """A type that holds an unknown type or purity. A function's last part is its result."""

    __slots__ = ("has_unknowns", "head", "parts", "purity", "solved")

    def __init__(self, head: Head, parts: Sequence[Partial], purity: Purity) -> None:
        self.head, self.parts, self.purity = head, parts, purity
        self.has_unknowns: bool = any(map(has_unknowns, parts))
        self.solved = not self.has_unknowns


Partial: TypeAlias = Type | Unknown | Compound
Resolve: TypeAlias = Callable[[Partial], Partial]
"""Replaces a unification variable by what is known of it."""
V = TypeVar("V", bound=Term)


def has_unknowns(ty: Partial) -> bool:
    return ty.has_unknowns if isinstance(ty, Compound) else isinstance(ty, Unknown)


def compound(head: Head, parts: Sequence[Partial], purity: Purity = _NOT_A_FUNCTION) -> Partial:
    """A type with this head, which is a finished one if nothing in it is left to infer."""
    known = tuple(part for part in parts if isinstance(part, Type))
    if not purity.fixed or len(known) < len(parts):
        return Compound(head, parts, purity)
    if head.kind is FuncType:
        return FuncType(known[:-1], known[-1], purity.pure, head.type_params, head.sizes)
    if head.kind is DataType:
        return DataType(head.name, known)
    return RefType(known[0]) if head.kind is RefType else TupleType(known)


def decomposed(ty: Partial | None) -> Compound | None:
    """The head and parts of a type that has them."""
    match ty:
        case Compound():
            return ty
        case FuncType(params, ret, pure, type_params, sizes) if params is not None:
            return Compound(Head(FuncType, "", type_params, sizes), (*params, ret), Purity(pure))
        case DataType(name, args):
            return Compound(Head(DataType, name), args, _NOT_A_FUNCTION)
        case TupleType(fields):
            return Compound(TUPLE, fields, _NOT_A_FUNCTION)
        case RefType(content):
            return Compound(REFERENCE, (content,), _NOT_A_FUNCTION)
    return None


def final(ty: Partial) -> Partial:
    """What a type was found to be, once inference is over."""
    if not isinstance(ty, Unknown):
        return ty
    if ty.final is None:
        raise Incomplete
    return ty.final


def fold(
    root: Partial,
    resolve: Resolve,
    make: Callable[[Compound, list[Partial]], Partial],
    done: dict[Partial, Partial],
) -> Partial:
    """Rebuild a type bottom-up. `resolve` gives the `Compound` to enter, or else the result."""

    def visit(ty: Partial) -> Task[Partial]:
        result = resolve(ty)
        if isinstance(result, Compound):
            if result not in done:
                parts = []
                for part in result.parts:
                    parts.append(done[part] if part in done else (yield visit(part)))
                done[result] = make(result, parts)
            result = done[result]
        done[ty] = result
        return result

    return trampoline(visit(root))


def finish(
    ty: Partial, resolve: Resolve = final, done: dict[Partial, Partial] | None = None
) -> Type:
    """The type as it stands. Raises `Incomplete` if part of it is unknown."""

    def make(old: Compound, parts: list[Partial]) -> Partial:
        return compound(old.head, parts, Purity(old.purity.pure))

    if not isinstance(ty, Type):
        ty = fold(ty, resolve, make, {} if done is None else done)
    if not isinstance(ty, Type):
        raise Incomplete
    return ty


def instantiate(ty: Partial, known: Mapping[V, Partial | ir.Size], resolve: Resolve) -> Partial:
    """Replace type and size variables. The result shares its purities with `ty`."""
    types: dict[Term, Partial] = {
        var: new for var, new in known.items() if isinstance(new, Partial)
    }

    def entered(part: Partial) -> Partial:
        part = resolve(part)
        if not isinstance(part, Type) or not part.is_open:
            return part
        return decomposed(part) or (substitute(part, known) if part.interned else part)

    def replaced(part: Partial) -> Partial:
        return types.get(part, part) if isinstance(part, ir.TypeVar) else part

    def make(old: Compound, parts: list[Partial]) -> Partial:
        return compound(old.head, [*map(replaced, parts)], old.purity)

    return replaced(ty) if isinstance(ty, ir.TypeVar) else fold(ty, entered, make, {})
