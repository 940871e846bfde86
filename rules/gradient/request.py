"""What the options of `gradient` ask for, checked against the function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from termir import TermirError
from termir.ir import Function, TupleType, Var
from termir.passes import Translation
from termir.term import bound_vars

from ..functional.common import bindings_and_result
from ..params.signatures import Variables
from .cotangents import is_float_tensor


class Request(NamedTuple):
    name: str
    """That of the adjoint."""
    is_public: bool
    wanted: tuple[int | str, ...] | None
    """Parameters by position, and other variables by a name that is theirs alone."""
    target_index: int


def _check_target(name: str, function: Function, index: int) -> None:
    result = function.body.ty
    results = result.fields if isinstance(result, TupleType) else (result,)
    if not 0 <= index < len(results):
        raise TermirError(f"target_index is {index}, but @{name} has {len(results)} results")
    if not is_float_tensor(target := results[index]) or target.shape != ():
        raise TermirError(f"the target in @{name} must be a float scalar, found {target}")


def requested(
    name: str, function: Function, keys: Sequence[Var | str] | None, index: int
) -> tuple[Function, Request]:
    """The request, and the function with the names that it uses: rewriting keeps only names."""
    _check_target(name, function, index)
    request = Request(f"{name}_adjoint", "global_symbol" in function.attrs, None, index)
    if keys is None:
        return function, request
    places: dict[Var, int | str] = {param: i for i, param in enumerate(function.params)}
    inner = [binding.var for binding in bindings_and_result(function.body)[0]]
    params, everything = Variables(function.params, name), Variables([*places, *inner], name)
    found: dict[Var, None] = {}
    for key in keys:
        is_param = isinstance(key, str) and key in params.by_name
        if (var := (params if is_param else everything).find(key, "variable")) in found:
            raise TermirError(f"require_grads has {var.name} twice")
        found[var] = None
    renamed = {}
    if others := [var for var in found if var not in places]:
        taken = {var.name for var in bound_vars(function)}
        for var in others:
            new = f"{var.name}_wanted"
            while new in taken:
                new += "_"
            taken.add(new)
            places[var], renamed[var] = new, var.replace(name=new)
        function = Translation(renamed)(function)
    return function, request._replace(wanted=tuple(places[var] for var in found))
