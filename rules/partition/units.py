"""Units: functions that a backend takes whole, and that no partitioning enters."""

from __future__ import annotations

import re
from collections import Counter
from itertools import count
from typing import Any

from termir import Module
from termir.ir import Expr, Function, GlobalVar, TypeVar
from termir.passes import Site
from termir.term import AlphaKey, free_vars

MARKS = ("Primitive", "Composite", "Codegen", "Compiler", "Extern", "SkipOptimization")
_WORDS_IN_NAME = 32


def is_unit(function: Function) -> bool:
    return any(map(function.attrs.get, MARKS))


def in_unit(ctx: Site) -> bool:
    """Whether the place is in a unit, at any depth. Each function around it is asked once."""
    known = ctx.module_fact(Library).inside
    depth = len(ctx.functions)
    while depth and ctx.functions[depth - 1] not in known:
        depth -= 1
    inside = bool(depth) and known[ctx.functions[depth - 1]]
    for function in ctx.functions[depth:]:
        known[function] = inside = inside or is_unit(function)
    return inside


def can_close(function: Function) -> bool:
    """Whether parameters can stand for all that it captures, which they cannot for a type."""
    return TypeVar not in map(type, free_vars(function))


def backend_of(composite: Any) -> str:
    """The backend in a `Composite` attribute: `dnnl` for `dnnl.conv2d_relu`."""
    return str(composite).partition(".")[0]


def identifier(text: str) -> str:
    """The text as part of a name that every format and every linker takes."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class Library:
    """The units that one round of a pass has met and made. Get it with `ctx.module_fact`."""

    def __init__(self, module: Module) -> None:
        self.inside: dict[Function, bool] = {}
        """Whether each function is a unit or lies in one."""
        self.forms: dict[Any, tuple[GlobalVar, tuple[Expr, ...]]] = {}
        """For whatever settles a function, its global and the further arguments that it takes."""
        self._shared: dict[AlphaKey, GlobalVar] = {}
        self._tries: Counter[str] = Counter()

    def add(self, function: Function, words: list[str], ctx: Site) -> GlobalVar:
        """Define the function under a name made of these words; for a code generator, publicly."""
        backend = function.attrs.get("Codegen")
        stem = identifier("_".join(["fused", *words[:_WORDS_IN_NAME]]))
        name = self._name(stem, f"_{identifier(backend)}" if backend else "", ctx)
        return ctx.define(name, function.with_attrs(global_symbol=name) if backend else function)

    def share(self, function: Function, words: list[str], ctx: Site) -> GlobalVar:
        """As `add`, unless an alpha-equal function has been shared."""
        if (key := AlphaKey(function)) not in self._shared:
            self._shared[key] = self.add(function, words, ctx)
        return self._shared[key]

    def _name(self, stem: str, suffix: str, ctx: Site) -> str:
        """Numbered as TVM numbers them, since a public name is part of the module's interface."""
        numbered = (f"{stem}{number or ''}" for number in count(self._tries[stem]))
        for name in numbered:
            self._tries[stem] += 1
            if ctx.lookup(name) is None and ctx.lookup(name + suffix) is None:
                break
        return ctx.fresh_name(name + suffix)
