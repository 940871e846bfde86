"""Units: functions that a backend takes whole, and that no partitioning enters."""

from __future__ import annotations

import re
from collections import Counter

from termir import Module
from termir.ir import Expr, Function, GlobalVar, TypeVar
from termir.passes import Site
from termir.term import AlphaKey, free_vars

MARKS = ("Primitive", "Composite", "Codegen", "Compiler", "Extern", "SkipOptimization")
_WORDS_IN_NAME = 32


def is_unit(function: Function) -> bool:
    return any(map(function.attrs.get, MARKS))


def in_unit(ctx: Site) -> bool:
    return any(is_unit(function) for function in ctx.functions if function.attrs.entries)


def can_close(function: Function) -> bool:
    """Whether parameters can stand for all that it captures, which they cannot for a type."""
    return TypeVar not in map(type, free_vars(function))


def backend_of(composite: str) -> str:
    """The backend in a `Composite` attribute: `dnnl` for `dnnl.conv2d_relu`."""
    return composite.partition(".")[0]


def identifier(text: str) -> str:
    """The text as part of a name that every format and every linker takes."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class Library:
    """The functions that a pass adds to a module."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.added: dict[str, Function] = {}
        self._shared: dict[AlphaKey, GlobalVar] = {}
        self._tries: Counter[str] = Counter()

    def add(self, function: Function, words: list[str]) -> GlobalVar:
        """Define the function under a name made of these words; for a code generator, publicly."""
        backend = function.attrs.get("Codegen")
        stem = identifier("_".join(["fused", *words[:_WORDS_IN_NAME]]))
        name = self._name(stem, f"_{identifier(backend)}" if backend else "")
        self.added[name] = function.with_attrs(global_symbol=name) if backend else function
        return GlobalVar(name, function.ty)

    def share(self, function: Function, words: list[str]) -> GlobalVar:
        """As `add`, unless an alpha-equal function has been shared."""
        if (key := AlphaKey(function)) not in self._shared:
            self._shared[key] = self.add(function, words)
        return self._shared[key]

    def _name(self, stem: str, suffix: str) -> str:
        """Numbered as TVM numbers them, since a public name is part of the module's interface."""
        tables = self.module, self.module.constructors, self.added
        while True:
            name = f"{stem}{self._tries[stem] or ''}"
            self._tries[stem] += 1
            if not any(name in table or name + suffix in table for table in tables):
                return name + suffix


def closures(module: Module) -> dict[Function, tuple[GlobalVar, tuple[Expr, ...]]]:
    """A memo for one round: each local function's global, and what calls of that pass first."""
    return {}
