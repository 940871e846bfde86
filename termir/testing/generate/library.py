"""Functions for instances of rules on Relay programs: those of a library, and random literals."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from termir.formats import parse
from termir.ir import (
    Expr,
    Function,
    FuncType,
    Instantiate,
    Module,
    Type,
    TypeVar,
    get_op,
)

from .dice import Dice
from .palette import Palette
from .scope import Program, Scope
from .statements import apply_operator
from .terms import function_of

_ARITHMETIC = ("add", "subtract", "multiply", "maximum", "abs", "negative")


@cache
def prelude() -> Module:
    """Relay's lists, options and trees, with `@map`, `@foldr` and the rest."""
    return parse(files("termir.formats.relay").joinpath("prelude.rly").read_text("utf-8"))


def callees(library: Module, result: Type, dice: Dice, palette: Palette) -> Iterator[Expr]:
    """Those of its functions and constructors that the literals name, and one other.

    A polymorphic one is at types that give this result, if any do.
    """
    names = dice.shuffled([name for name in library if name != "main"] + [*library.constructors])
    named = [name for name in names if name in palette.literals.words]
    for name in (*named, *names[:1]):
        callee = library.global_var(name) if name in library else library.constructors[name]
        if isinstance(callee.ty, FuncType):
            known = _matched(callee.ty.ret, result)
            usual = next(iter(known.values()), palette.tensor_type(dice))
            others = (usual, usual, usual, palette.tensor_type(dice))
            args = [known.get(param, dice.pick(others)) for param in callee.ty.type_params]
            yield Instantiate(callee, tuple(args)) if args else callee


def _matched(general: Type, particular: Type) -> dict[Type, Type]:
    """The parts of one type at the places of another's variables."""
    known: dict[Type, Type] = {}
    pairs = [(general, particular)]
    for a, b in pairs:
        if isinstance(a, TypeVar):
            known[a] = b
        elif type(a) is type(b):
            parts = zip(a.children(), b.children())
            pairs += [(x, y) for x, y in parts if isinstance(x, Type) and isinstance(y, Type)]
    return known


def closed_function(ty: FuncType, library: Module, dice: Dice, palette: Palette) -> Function:
    """A random function of this type, whose result depends on its parameters."""
    operators = [get_op(name) for name in _ARITHMETIC]
    program = Program(dice, frozenset(), operators, [apply_operator], budget=4)
    program.types = {definition.name: definition for definition in library.types}
    return function_of(Scope(program, palette, pure=True, in_main=False), ty)
