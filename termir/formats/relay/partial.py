"""Types as a text gives them: with parts, and the purity of functions, still to be found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from termir.ir import DataType, FuncType, RefType, TupleType, Type, TypeCheckError
from termir.term import Task, substitute, trampoline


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
    """A type to be found."""

    __slots__ = ("own", "solution", "waiting")

    def __init__(self) -> None:
        self.solution: Partial | None = None
        self.own: Partial | None = None
        """The final solution, with purities that it shares with no other type."""
        self.waiting: list[Any] = []


class Compound:
    """A tuple, reference, data or function type that holds an unknown type or purity.

    A data type's `label` is its name. A function's is its type parameters and sizes, and its
    `parts` are its parameters and then its result.
    """

    __slots__ = ("has_unknowns", "kind", "label", "parts", "purity", "solved")

    def __init__(self, kind: type, label: Any, parts: Sequence[Partial], purity: Any) -> None:
        self.kind, self.label, self.parts = kind, label, parts
        self.purity: Purity = purity
        self.has_unknowns: bool = any(map(has_unknowns, parts))
        self.solved = not self.has_unknowns


Partial: TypeAlias = Type | Unknown | Compound
Look: TypeAlias = Callable[[Partial], Partial]
"""Gives what is known of the outermost layer of a type."""
MONOMORPHIC: tuple[tuple[Any, ...], tuple[Any, ...]] = ((), ())
"""The label of a function type that binds nothing."""


def has_unknowns(ty: Partial) -> bool:
    return type(ty) is Unknown or (type(ty) is Compound and ty.has_unknowns)


def compound(
    kind: type, parts: Sequence[Partial], label: Any = None, purity: Purity | None = None
) -> Partial:
    """A type of this kind, which is a finished one if nothing in it is left to find."""
    if (purity is None or purity.fixed) and all(isinstance(part, Type) for part in parts):
        return _finished(kind, label, parts, purity)
    return Compound(kind, label, parts, purity)


def _finished(kind: type, label: Any, parts: Any, purity: Any) -> Type:
    if kind is FuncType:
        return FuncType(tuple(parts[:-1]), parts[-1], purity.pure, *label)
    if kind is DataType:
        return DataType(label, tuple(parts))
    return RefType(parts[0]) if kind is RefType else TupleType(tuple(parts))


def opened(ty: Partial) -> Compound | None:
    """The outermost layer of a type that has parts."""
    if type(ty) is Compound:
        return ty
    if type(ty) is FuncType and ty.params is not None:
        label = ty.type_params, ty.sizes
        return Compound(FuncType, label, (*ty.params, ty.ret), Purity(ty.pure))
    if type(ty) is DataType:
        return Compound(DataType, ty.name, ty.args, None)
    if type(ty) is TupleType or type(ty) is RefType:
        return Compound(type(ty), None, ty.children(), None)
    return None


def own(ty: Partial) -> Partial:
    """What an unknown type was found to be, once inference is over."""
    if type(ty) is not Unknown:
        return ty
    if ty.own is None:
        raise Incomplete
    return ty.own


def rebuilt(
    root: Partial,
    layer: Look,
    make: Callable[[Compound, list[Any]], Partial],
    done: dict[Any, Any],
) -> Partial:
    """Rebuild a type bottom-up. `layer` gives the `Compound` to enter, or else the result."""

    def visit(ty: Partial) -> Task[Partial]:
        result = layer(ty)
        if type(result) is Compound:
            if result not in done:
                parts = []
                for part in result.parts:
                    parts.append(done[part] if part in done else (yield visit(part)))
                done[result] = make(result, parts)
            result = done[result]
        done[ty] = result
        return result

    return trampoline(visit(root))


def finish(ty: Partial, look: Look = own, done: dict[Any, Any] | None = None) -> Type:
    """The type as it stands. Raises `Incomplete` if part of it is unknown."""
    if not isinstance(ty, Type):
        ty = rebuilt(ty, look, _finished_like, {} if done is None else done)
    return cast(Type, ty)


def _finished_like(old: Compound, parts: list[Any]) -> Type:
    return _finished(old.kind, old.label, parts, old.purity)


def instantiate(ty: Partial, known: dict[Any, Any], look: Look) -> Partial:
    """Replace variables. The result shares its purities with `ty`."""

    def layer(part: Partial) -> Partial:
        part = look(part)
        if not isinstance(part, Type) or not part.is_open:
            return part
        return opened(part) or (substitute(part, known) if part.interned else part)

    def make(old: Compound, parts: list[Any]) -> Partial:
        return compound(old.kind, [known.get(p, p) for p in parts], old.label, old.purity)

    return known[ty] if ty in known else rebuilt(ty, layer, make, {})
