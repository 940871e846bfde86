"""A module: a persistent map of functions and data types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeAlias

from termir.term import Term, TermirError, brief, collector_paused, show, transform

from .attrs import NO_ATTRS, Attrs
from .binding import Function, PrimFunc
from .contents import globals_used
from .control import TypeDef
from .expr import Constructor, Expr, ExternFunc, GlobalVar
from .wellformed import check_definition, check_expression, check_types

if TYPE_CHECKING:
    from pyrsistent import PMap, PVector

Definition: TypeAlias = Function | ExternFunc | PrimFunc
"""What a name of a module may stand for."""


class _DataTypes:
    """A module's data types, which the modules made from it share until they change them."""

    def __init__(self, definitions: Iterable[TypeDef]) -> None:
        self.by_name = {definition.name: definition for definition in definitions}

    @cached_property
    def constructors(self) -> Mapping[str, Constructor]:
        return MappingProxyType({c.name: c for t in self.by_name.values() for c in t.constructors})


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
        from pyrsistent import pmap, pvector  # it would be a quarter of `import termir`

        self._functions: PMap[str, Definition] = pmap(functions or {})
        self._names: PVector[str] = pvector(functions or ())
        self._types = _DataTypes(types)
        self._attrs = attrs
        self._global_infos = global_infos

    @property
    def types(self) -> tuple[TypeDef, ...]:
        return tuple(self._types.by_name.values())

    @property
    def attrs(self) -> Attrs:
        return self._attrs

    @property
    def global_infos(self) -> Attrs:
        """Virtual devices and device meshes."""
        return self._global_infos

    @property
    def constructors(self) -> Mapping[str, Constructor]:
        return self._types.constructors

    def type_def(self, name: str) -> TypeDef | None:
        return self._types.by_name.get(name)

    def __getitem__(self, name: str) -> Definition:
        try:
            return self._functions[name]
        except KeyError:
            known = ", ".join(self._names[:20]) or "none"
            raise UnknownFunction(f"there is no function {name!r}; there are: {known}") from None

    def values(self) -> ValuesView[Definition]:
        return dict(self.definitions).values()

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._functions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self._contents() == other._contents()

    def __hash__(self) -> int:
        return hash(frozenset(self.definitions))

    def _contents(self) -> tuple[object, ...]:
        return self._functions, self._types.by_name, self._attrs, self._global_infos

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (dict(self.definitions), self.types, self._attrs, self._global_infos)

    def __repr__(self) -> str:
        return show(self)

    @cached_property
    def definitions(self) -> tuple[tuple[str, Definition], ...]:
        """Each name with its function, in order."""
        table = dict(self._functions.iteritems())
        return tuple([(name, table[name]) for name in self._names])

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
        table, added, removed = self._functions.evolver(), [], set()
        for name, definition in (functions or {}).items():
            if definition is not None:
                table[name] = definition
                if name not in self._functions:
                    added.append(name)
            elif name in self._functions:
                del table[name]
                removed.add(name)
        names = self._names
        if removed:
            names = names[:0].extend(name for name in names if name not in removed)
        result = Module.__new__(Module)
        result._functions, result._names = table.persistent(), names.extend(added)
        result._types = self._types if types is None else _DataTypes(types)
        result._attrs = self._attrs if attrs is None else attrs
        result._global_infos = self._global_infos if global_infos is None else global_infos
        return result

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
        memo: dict[Term, Term] = {}

        def relink(term: Term) -> Term:
            if type(term) is GlobalVar and term.name in changed:
                return result.global_var(term.name)
            return term

        callers = {
            name: transform(function, relink, memo)
            for name, function in result.functions()
            if not changed.isdisjoint(globals_used(function))
        }
        return result.updated(callers)

    def add(self, name: str, definition: Definition) -> Module:
        """The module with a function added or replaced, once it and its callers check."""
        result = self.relinked({name: definition})
        check_definition(result, name)
        if self._functions.get(name, definition).ty is not definition.ty:
            for caller, function in result.functions():
                if caller != name and function is not self[caller]:
                    check_definition(result, caller)
        return result

    def add_type(self, *definitions: TypeDef) -> Module:
        """The module with data types added or replaced, once they and their users check."""
        result = self.updated(types=(*self.types, *definitions))
        replaces = any(definition.name in self._types.by_name for definition in definitions)
        (check if replaces else check_types)(result)
        return result


def check(subject: Module | Expr) -> None:
    """Return if a module, or a closed expression, is well formed and well typed; else raise."""
    with collector_paused():
        if isinstance(subject, Expr):
            check_expression(Module(), subject)
        elif isinstance(subject, Module):
            check_types(subject)
            for name in subject:
                check_definition(subject, name)
        else:
            raise TermirError(f"expected a module or an expression, found {brief(subject)}")


class UnknownFunction(TermirError, KeyError):
    """A module was asked for a function that it does not have."""

    blames_input = True
