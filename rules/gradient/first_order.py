"""A copy of a function, and of all that it calls, with no function value and no polymorphism."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count
from typing import Any

from termir import Module, RuleSet
from termir.analysis import reachable
from termir.ir import Constructor, DataType, Function, GlobalVar, TypeDef, UnsupportedError
from termir.rewrite import Observer
from termir.term import find_all, transform

from ..cleanup.beta import BETA
from ..cleanup.dead_code import unused_binding
from ..cleanup.normal_form import merge_blocks
from ..defunctionalize import defunctionalize, is_first_order

_INLINE = RuleSet(merge_blocks, BETA, unused_binding)


def _is_plain(module: Module) -> bool:
    return not any(f.type_params for _, f in module.functions()) and is_first_order(module)


def with_first_order_copy(
    module: Module, name: str, observer: Observer | None
) -> tuple[Module, str]:
    """The module with the copy added, if one is needed, and the name of what to differentiate."""
    own: dict[str, Any] = {used: module[used] for used in reachable(module, name)}
    if own[name].type_params:
        raise UnsupportedError(f"@{name} is polymorphic: differentiate a function that calls it")
    if _is_plain(part := Module(own, module.types)):
        return module, name
    private = {n: f.replace(attrs=f.attrs.without("global_symbol")) for n, f in part.functions()}
    private[name] = private[name].with_attrs(global_symbol=name)
    part = _INLINE(part.updated(private), observer)
    return _beside(module, part if _is_plain(part) else defunctionalize()(part, observer), name)


def _changed_types(module: Module, copy: Module) -> set[str]:
    """Those that held functions, or that hold such a type."""
    old = [ty for ty in copy.types if module.type_def(ty.name) is not None]
    changed: set[str] = set()
    found = {ty.name for ty in old if module.type_def(ty.name) is not ty}
    while found:
        changed |= found
        found = {ty.name for ty in old for held in find_all(ty, DataType) if held.name in changed}
        found -= changed
    return changed


def _unused(name: str, *tables: Collection[str]) -> str:
    names = (f"{name}_first_order{number or ''}" for number in count())
    return next(new for new in names if not any(new in table for table in tables))


def _beside(module: Module, copy: Module, entry: str) -> tuple[Module, str]:
    """Both in one module. What the copy defines differently gets a new name."""
    taken = {ty.name for ty in copy.types}
    types = {name: _unused(name, taken) for name in _changed_types(module, copy)}
    cases = [c.name for ty in copy.types if ty.name in types for c in ty.constructors]
    new_names: dict[type, dict[str, str]] = {
        GlobalVar: {n: _unused(n, module, copy) for n, _ in copy.functions() if n in module},
        Constructor: {name: _unused(name, copy.constructors) for name in cases},
        DataType: types,
        TypeDef: types,
    }
    done: dict[Any, Any] = {}

    def renamed(term: Any) -> Any:
        table = new_names.get(type(term))
        if type(term) is Function and "global_symbol" in term.attrs:
            return term.replace(attrs=term.attrs.without("global_symbol"))
        return term.replace(name=table[term.name]) if table and term.name in table else term

    names = new_names[GlobalVar]
    functions = {names.get(n, n): transform(f, renamed, done) for n, f in copy.functions()}
    definitions = [transform(ty, renamed, done) for ty in copy.types]
    return module.updated(functions, types=(*module.types, *definitions)), names[entry]
