"""A module: a persistent map of functions and data types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from termir.term import TermirError, find_all, show, transform

from .attrs import NO_ATTRS, Attrs
from .binding import Function, PrimFunc
from .control import TypeDef
from .expr import Constructor, ExternFunc, GlobalVar

Definition: TypeAlias = Function | ExternFunc | PrimFunc

_GLOBALS_USED: WeakKeyDictionary[Definition, tuple[str, ...]] = WeakKeyDictionary()


def globals_used(definition: Definition) -> tuple[str, ...]:
    """The names of the functions that a definition mentions, in order of first use."""
    if type(definition) is PrimFunc:
        return tuple(definition.attrs.get("tir.calls", ()))
    names = _GLOBALS_USED.get(definition)
    if names is None:
        names = tuple({used.name: None for used in find_all(definition, GlobalVar)})
        _GLOBALS_USED[definition] = names
    return names


class Module(Mapping[str, Definition]):
    """Functions by name, in the order in which they were added. Every change makes a new module.

    The constructor and `updated` trust their input; `add` and `add_type` check it.
    """

    def __init__(
        self,
        functions: Mapping[str, Definition] | None = None,
        types: Iterable[TypeDef] = (),
        attrs: Attrs = NO_ATTRS,
        global_infos: Attrs = NO_ATTRS,
    ) -> None:
        # Never changed. To copy it is quicker than to set a few entries of a `PMap`.
        self._functions = dict(functions or {})
        self._types = {definition.name: definition for definition in types}
        self._attrs = attrs
        self._global_infos = global_infos

    @property
    def types(self) -> tuple[TypeDef, ...]:
        return tuple(self._types.values())

    @property
    def attrs(self) -> Attrs:
        return self._attrs

    @property
    def global_infos(self) -> Attrs:
        """Virtual devices and device meshes."""
        return self._global_infos

    @cached_property
    def constructors(self) -> Mapping[str, Constructor]:
        from pyrsistent import pmap  # slow to import, and few programs have data types

        return pmap({c.name: c for definition in self.types for c in definition.constructors})

    def type_def(self, name: str) -> TypeDef | None:
        return self._types.get(name)

    def __getitem__(self, name: str) -> Definition:
        try:
            return self._functions[name]
        except KeyError:
            known = ", ".join(list(self._functions)[:20]) or "none"
            raise UnknownFunction(f"there is no function {name!r}; there are: {known}") from None

    def get(self, name: str, default: Any = None) -> Any:
        return self._functions.get(name, default)

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(frozenset(self.definitions))

    def _contents(self) -> tuple[Any, ...]:
        return self._functions, self._types, self._attrs, self._global_infos

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._functions, self.types, self._attrs, self._global_infos)

    def __repr__(self) -> str:
        return show(self)

    @cached_property
    def definitions(self) -> tuple[tuple[str, Definition], ...]:
        """Each name with its function, in order."""
        return tuple(self._functions.items())

    def functions(self) -> list[tuple[str, Function]]:
        """The ordinary functions: those that are neither extern nor low-level."""
        return [(name, f) for name, f in self.definitions if type(f) is Function]

    def global_var(self, name: str) -> GlobalVar:
        return GlobalVar(name, self[name].ty)

    def is_public(self, name: str) -> bool:
        """Whether code outside the module may call the function."""
        definition = self[name]
        return isinstance(definition, ExternFunc) or "global_symbol" in definition.attrs

    def updated(
        self,
        functions: Mapping[str, Definition | None] | None = None,
        *,
        types: Iterable[TypeDef] | None = None,
        attrs: Attrs | None = None,
        global_infos: Attrs | None = None,
    ) -> Module:
        """The module with these functions set, or removed where None, and these parts replaced."""
        table = {**self._functions, **(functions or {})}
        for name, definition in (functions or {}).items():
            if definition is None:
                del table[name]
        return Module(
            table,  # type: ignore[arg-type]
            self.types if types is None else types,
            self._attrs if attrs is None else attrs,
            self._global_infos if global_infos is None else global_infos,
        )

    def relinked(self, functions: Mapping[str, Definition | None]) -> Module:
        """As `updated`, and every use of a function whose signature changed is retyped."""
        result = self.updated(functions)
        changed = {
            name
            for name, new in functions.items()
            if new is not None and new.ty is not self._functions.get(name, new).ty
        }
        if not changed:
            return result
        memo: dict[Any, Any] = {}

        def relink(term: Any) -> Any:
            stale = type(term) is GlobalVar and term.name in changed
            return result.global_var(term.name) if stale else term

        callers = {
            name: transform(function, relink, memo)
            for name, function in result.functions()
            if not changed.isdisjoint(globals_used(function))
        }
        return result.updated(callers)

    def add(self, name: str, definition: Definition) -> Module:
        """The module with a function added or replaced, once it and its callers check."""
        from .check import check_definition

        result = self.relinked({name: definition})
        for other, function in result.definitions if name in self else [(name, definition)]:
            if other == name or function is not self[other]:
                check_definition(result, other)
        return result

    def add_type(self, *definitions: TypeDef) -> Module:
        """The module with data types added or replaced, once they and their users check."""
        from .check import check, check_types

        result = self.updated(types=(*self.types, *definitions))
        replaces = any(definition.name in self._types for definition in definitions)
        (check if replaces else check_types)(result)
        return result


class UnknownFunction(TermirError, KeyError):
    """A module was asked for a function that it does not have."""

    blames_input = True
