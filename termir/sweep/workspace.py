"""A module while a rule set rewrites it: what rules have read of it and added to it."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from termir.ir import Definition, GlobalVar, Module, TypeDef

R = TypeVar("R")


class Workspace:
    def __init__(self, module: Module, current: str = "") -> None:
        self.module = module
        """As it was when this round began."""
        self.changed: dict[str, Definition | None] = {}
        self.added_types: list[TypeDef] = []
        self.queue: deque[str] = deque()
        """The functions that rules defined, which are yet to be rewritten."""
        self.current = current
        self.touched = False
        """Whether the rules' answers for the current function depended on the module."""
        self._facts: dict[Hashable, object] = {}
        self._names: dict[Hashable, str] = {}
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    @property
    def is_alone(self) -> bool:
        return len(self.module) == 1 and not self.queue

    def lookup(self, name: str) -> Definition | None:
        if name in self.changed:
            return self.changed[name]
        return self.module.get(name)

    def fact(self, analysis: Callable[[Module], R]) -> R:
        if analysis not in self._facts:
            self._facts[analysis] = analysis(self.module)
        return cast(R, self._facts[analysis])

    def fresh_name(self, hint: str, key: Hashable) -> str:
        if key is not None and key in self._names:
            return self._names[key]
        name = hint
        while self._is_taken(name):
            self._tries[hint] += 1
            name = f"{hint}_{self._tries[hint]}"
        self._taken.add(name)
        self._names[key] = name
        return name

    def _is_taken(self, name: str) -> bool:
        tables = (self._taken, self.changed, self.module, self.module.constructors)
        return any(name in table for table in tables) or self.module.type_def(name) is not None

    def define(self, name: str, definition: Definition) -> GlobalVar:
        known = self.lookup(name)
        if known is None:
            self.changed[name] = known = definition
            self.queue.append(name)
        return GlobalVar(name, known.ty)

    def commit(self) -> bool:
        """End a round, and say whether it changed the module."""
        if not self.changed and not self.added_types:
            return False
        if self.added_types:
            self.module = self.module.updated(types=(*self.module.types, *self.added_types))
        self.module = self.module.relinked(self.changed)
        self.changed, self.added_types, self._facts = {}, [], {}
        return True
