"""The weights of a written program, under the names that they had."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import torch

from termir import ops
from termir.ir import Constant, Expr, Module
from termir.ops.aten.tensors import from_array, from_constant
from termir.ops.common import Array
from termir.ops.manipulate import reshaped
from termir.passes import Translation
from termir.term import NameSupply, Term

from ..envelope import Weight
from .graph import weights_of


def _fingerprint(data: Array) -> tuple[object, ...]:
    return data.dtype, data.size, data.flat[:64].tobytes()


def unfolded(module: Module, weights: Sequence[Weight]) -> Module:
    """Spell a weight that a pass only transposed or reshaped as that view of the original again.

    A constant that might come from either of two weights, or that equals by chance one that is
    still read, is left as it is.
    """
    named = {weight.value for weight in weights}
    views: dict[tuple[object, ...], list[tuple[Array, Expr]]] = defaultdict(list)
    for weight in dict.fromkeys(each.value for each in weights if each.is_read):
        views[_fingerprint(weight.data)].append((weight.data, weight))
        if weight.data.ndim == 2 and 1 not in weight.data.shape:
            transposed = ops.permute_dims(weight, axes=(1, 0))
            views[_fingerprint(weight.data.T)].append((weight.data.T, transposed))
    spellings: dict[Term, Term] = {}
    in_use = dict.fromkeys(weights_of(module, named))
    for constant in in_use:
        candidates = () if constant in named else views.get(_fingerprint(constant.data), ())
        match [view for data, view in candidates if constant.raw == data.tobytes()]:
            case [view] if view not in in_use:
                is_whole = view.ty is constant.ty
                spellings[constant] = view if is_whole else reshaped(view, constant.data.shape)
    return Translation(spellings).module(module) if spellings else module


def kept_weights(
    module: Module, weights: Sequence[Weight], state: Sequence[Weight]
) -> list[Weight]:
    """Those that the graph reads, under all their names, and those that it never did."""
    named = {weight.value for weight in weights}
    used = dict.fromkeys(weights_of(module, named))
    folded = {weight.value for weight in weights if weight.is_read} - used.keys()
    names = NameSupply({weight.name.partition(".")[0] for weight in (*weights, *state)})
    new = [Weight(names.fresh("weight"), "buffer", c, True) for c in used if c not in named]
    return [weight for weight in weights if weight.value not in folded] + new


def tensors(
    weights: Sequence[Weight], state: Sequence[Weight]
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    """The state dict and the constants. Tied weights stay one tensor, and the state is a copy."""

    def wrapped(tensor: torch.Tensor, kind: str) -> torch.Tensor:
        is_parameter = kind in ("parameter", "frozen")
        return torch.nn.Parameter(tensor, kind == "parameter") if is_parameter else tensor

    distinct: set[tuple[Constant, str]] = {(weight.value, weight.kind) for weight in weights}
    shared = {(value, kind): wrapped(from_constant(value), kind) for value, kind in distinct}
    made = [(weight, shared[weight.value, weight.kind]) for weight in weights]
    made += [(weight, wrapped(from_array(weight.value.data), weight.kind)) for weight in state]
    constants = {w.name: x for w, x in made if w.kind in ("transient", "constant")}
    return {w.name: x for w, x in made if w.name not in constants}, constants
