"""The functions and data types that differentiation adds to a module."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable

from termir.ir import Constructor, Definition, GlobalVar, Module, Type, TypeDef

from ..functional.common import name_supply


class Definitions:
    """A worklist. A definition gets its name first and its body later, so it may be recursive."""

    def __init__(self, module: Module, *reserved: str) -> None:
        self.module = module
        self.fresh_name = name_supply(module, *reserved).fresh
        self._known: dict[Hashable, GlobalVar] = {}
        self._functions: deque[tuple[str, Callable[[], Definition]]] = deque()
        self._types: deque[Callable[[], TypeDef]] = deque()

    def constructors(self, type_name: str) -> tuple[Constructor, ...]:
        definition = self.module.type_def(type_name)
        return () if definition is None else definition.constructors

    def function(
        self, key: Hashable, hint: str, ty: Type, make: Callable[[], Definition]
    ) -> GlobalVar:
        """The one function for this key, which `make` will define."""
        if key not in self._known:
            self._known[key] = GlobalVar(self.fresh_name(hint), ty)
            self._functions.append((self._known[key].name, make))
        return self._known[key]

    def data_type(self, make: Callable[[], TypeDef]) -> None:
        self._types.append(make)

    def completed(self) -> Module:
        """The module with all that was asked for, and all that this asks for in turn."""
        functions, types = {}, list(self.module.types)
        while self._functions:
            name, make = self._functions.popleft()
            functions[name] = make()
        while self._types:
            types.append(self._types.popleft()())
        return self.module.updated(functions, types=types)
