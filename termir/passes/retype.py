"""A change of representation: types are replaced everywhere at once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from termir.ir import Constructor, ExternFunc, GlobalVar, Module, PrimFunc, Type
from termir.term import collector_paused, postorder, transform

_SIGNED = (GlobalVar, Constructor, ExternFunc, PrimFunc)


def retype(module: Module, types: Mapping[Any, Type]) -> Module:
    """The module with these types replaced in its functions, signatures and data types.

    No term in between would be well typed, which is why this is one step and not a rule. The
    signature of a named function stays a function type, whatever becomes of its parts.
    """
    done: dict[Any, Any] = dict(types)

    def changed(term: Any) -> Any:
        return transform(term, lambda part: part, done)

    with collector_paused():
        for name in postorder(*module.values(), *module.types):
            if type(name) in _SIGNED:
                parts = tuple(map(changed, name.ty.children()))
                done[name] = name.replace(ty=name.ty.rebuild(parts))
        functions = {name: changed(function) for name, function in module.definitions}
        return module.updated(functions, types=list(map(changed, module.types)))
