"""The function that was asked for: both halves in one block, starting from a cotangent of 1."""

from __future__ import annotations

from functools import cache

from termir import Module, const, ops
from termir.ir import UNIT, Apply, Function, If, Match, Tuple, TupleType, UnsupportedError, Var
from termir.ops.calls import without_derivatives
from termir.passes import holds
from termir.term import trampoline

from ..functional.common import bindings_and_result
from ..params.signatures import function_named
from .analysis import active_variables
from .backward import Backward, Context
from .cotangents import Cotangents, is_opaque
from .definitions import Definitions
from .forward import Forward, flatten
from .leaves import field
from .pullbacks import pullbacks_for
from .request import Request
from .usefulness import Usefulness


def add_adjoint(module: Module, name: str, request: Request) -> Module:
    """The module with the adjoint of a first-order function, and with all that this calls."""
    function, definitions = flatten(function_named(module, name)), Definitions(module, request.name)
    cotangents = Cotangents(definitions)
    wanted = _wanted(function, request, cotangents)
    sources = [var for var in wanted if cotangents.type_of(var.ty) is not UNIT]
    pullbacks = pullbacks_for(definitions, name, request.is_public)
    result = bindings_and_result(function.body)[1]
    target = field(result, request.target_index) if isinstance(result.ty, TupleType) else result
    active = active_variables(function.body, sources, cotangents.holds_floats)
    usefulness = Usefulness(module, cache(flatten), cotangents.holds_floats)
    useful = (
        usefulness.of(function.body, [target]) if holds(module[name], Apply, If, Match) else None
    )
    context = Context(cotangents, pullbacks, usefulness, active, useful)

    forward = Forward(function.body, context)
    tape = trampoline(forward.walk())
    backward = Backward(context, forward.checkpoints)
    backward.accumulate(target, const(1, target.ty.dtype))
    backward.walk(tape)
    gradients = [cotangents.as_gradient(var.ty, var, backward.cotangent(var)) for var in wanted]
    body = forward.builder.finish(backward.builder.finish(Tuple((result, Tuple(tuple(gradients))))))

    attrs = function.attrs.without("global_symbol", "tvmscript.declared_return")
    adjoint = function.replace(body=body, ret_ty=body.ty, attrs=attrs)
    if request.is_public:
        adjoint = adjoint.with_attrs(global_symbol=request.name)
    if holds(module[name], ops.call_tir_with_grad):
        adjoint = without_derivatives(adjoint)
    return definitions.completed().updated({request.name: adjoint})


def _wanted(function: Function, request: Request, cotangents: Cotangents) -> list[Var]:
    keys = range(len(function.params)) if request.wanted is None else request.wanted
    local = {binding.var.name: binding.var for binding in bindings_and_result(function.body)[0]}
    wanted = []
    for key in keys:
        if (var := local.get(key) if isinstance(key, str) else function.params[key]) is None:
            raise UnsupportedError(f"{key} has no gradient: it is a function, an alias or unused")
        is_asked = request.wanted is not None
        if is_opaque(var.ty) or (is_asked and not cotangents.holds_floats(var.ty)):
            raise UnsupportedError(f"{var.name} has the type {var.ty}, which has no gradient")
        wanted.append(var)
    return wanted
