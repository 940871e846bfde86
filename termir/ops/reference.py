"""Mutable cells."""

from __future__ import annotations

from termir.ir import UNIT, Effect, RefType, Type, TypeCheckError, conflicts, operator

from .common import Machine


def _content(cell: Type) -> Type:
    if type(cell) is not RefType:
        raise TypeCheckError("the first operand must be a reference")
    return cell.content


def _check_stored(value: Type, content: Type) -> None:
    if conflicts(value, content):
        raise TypeCheckError(f"the reference holds {content}")


@operator("ref", effect=Effect.FRESH)
def ref(value: Type, *, ty_args: tuple[Type, ...] = ()) -> Type:
    """A new cell. Give its content's type in `ty_args`, so that no rewrite narrows it."""
    content = ty_args[0] if ty_args else value
    _check_stored(value, content)
    return RefType(content)


@operator("ref_read", effect=Effect.FRESH)
def ref_read(cell: Type) -> Type:
    """What the cell holds now."""
    return _content(cell)


@operator("ref_write", effect=Effect.EFFECTFUL)
def ref_write(cell: Type, value: Type) -> Type:
    """Store a value in the cell."""
    _check_stored(value, _content(cell))
    return UNIT


ref.meaning(lambda value, *, machine: machine.new_ref(value))
ref_read.meaning(lambda cell: cell.value)


@ref_write.meaning
def _(cell: object, value: object, *, machine: Machine) -> tuple[()]:
    machine.write(cell, value)
    return ()
