"""A copy of a function, and of all that it calls, with no function value and no polymorphism."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from itertools import count
from typing import TypeAlias

from termir import Module, RuleSet
from termir.analysis import reachable
from termir.ir import (
    Constructor,
    DataType,
    Function,
    FuncType,
    GlobalVar,
    TypeDef,
    UnsupportedError,
)
from termir.passes import Translation, holds, rebuilt
from termir.rewrite import Observer
from termir.term import Task, find_all, reach

from ..cleanup.beta import BETA
from ..cleanup.dead_code import unused_binding
from ..cleanup.normal_form import merge_blocks
from ..defunctionalize import defunctionalize, is_first_order
from ..params.signatures import function_named

Named: TypeAlias = GlobalVar | Constructor | DataType | TypeDef

_MAY_HOLD_FUNCTIONS = (Function, FuncType, GlobalVar, Constructor)
_INLINE = RuleSet(merge_blocks, BETA, unused_binding)


def _is_plain(module: Module) -> bool:
    return not any(f.type_params for _, f in module.functions()) and is_first_order(module)


def with_first_order_copy(
    module: Module, name: str, observer: Observer | None
) -> tuple[Module, str]:
    """The module with the copy added, if one is needed, and the name of what to differentiate."""
    function = function_named(module, name)
    if function.type_params:
        raise UnsupportedError(f"@{name} is polymorphic: differentiate a function that calls it")
    if not module.types and not holds(function, *_MAY_HOLD_FUNCTIONS):
        return module, name
    own = {used: module[used] for used in reachable(module, name)}
    if _is_plain(part := Module(own, module.types)):
        return module, name
    private = {n: _private(f) for n, f in part.functions()}
    private[name] = private[name].with_attrs(global_symbol=name)
    part = _INLINE(part.updated(private), observer)
    return _beside(module, part if _is_plain(part) else defunctionalize()(part, observer), name)


def _changed_types(module: Module, copy: Module) -> list[str]:
    """Those that held functions, or that hold such a type."""
    old = [ty for ty in copy.types if module.type_def(ty.name) is not None]
    held = {ty.name: {part.name for part in find_all(ty, DataType)} for ty in old}
    changed = [ty.name for ty in old if module.type_def(ty.name) is not ty]
    return reach(changed, lambda name: [holder for holder in held if name in held[holder]])


def _unused(name: str, *tables: Collection[str]) -> str:
    names = (f"{name}_first_order{number or ''}" for number in count())
    return next(new for new in names if not any(new in table for table in tables))


def _beside(module: Module, copy: Module, entry: str) -> tuple[Module, str]:
    """Both in one module. What the copy defines differently gets a new name."""
    taken = {ty.name for ty in copy.types}
    types = {name: _unused(name, taken) for name in _changed_types(module, copy)}
    cases = [c.name for ty in copy.types if ty.name in types for c in ty.constructors]
    names = {name: _unused(name, module, copy) for name, _ in copy.functions() if name in module}
    constructors = {name: _unused(name, copy.constructors) for name in cases}
    rename = Translation()
    rename.register(GlobalVar)(partial(_renamed, names))
    rename.register(Constructor)(partial(_renamed, constructors))
    rename.register(DataType, TypeDef)(partial(_renamed, types))
    functions = {names.get(name, name): _private(rename(f)) for name, f in copy.functions()}
    definitions = (*module.types, *map(rename, copy.types))
    return module.updated(functions, types=definitions), names[entry]


def _renamed(names: Mapping[str, str], term: Named) -> Task[Named]:
    new = yield from rebuilt(term)
    return new.replace(name=names[new.name]) if new.name in names else new


def _private(function: Function) -> Function:
    return function.replace(attrs=function.attrs.without("global_symbol"))
