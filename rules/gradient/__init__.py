"""`gradient`: reverse-mode differentiation, which adds `<name>_adjoint` to the module.

    def @main(%x, %w) { sum(%x * %w) }
        ==>   def @main_adjoint(%x, %w) { (sum(%x * %w), (%w, %x)) }

This pass is an analysis and a translation; rules only prepare its input and tidy its output.

    first_order   function values become data, in a private copy
    analysis      which variables are active, and which a checkpoint lets go
    usefulness    which values the target depends on, through calls and branches
    forward       each block is emitted again, and its active bindings go on a tape
    backward      the tape is walked from its end, with each operator's derivative from its record
    adjoint       the two halves are joined, and `SIMPLIFY` runs on the result
"""

from __future__ import annotations

from collections.abc import Sequence

from termir import Module, RuleSet, Strategy, TermirError, ops, rule, wildcards
from termir.analysis import reachable
from termir.ir import (
    DataflowBlock,
    DataflowVar,
    Definition,
    Function,
    If,
    Match,
    PrimType,
    ShapeType,
    TensorType,
    UnsupportedError,
    Var,
    seq,
)
from termir.passes import Translation, holds, module_pass
from termir.rewrite import Observer
from termir.term import bound_vars, brief, collector_paused, free_vars

from ..cleanup.bindings import alias, certain_cast, constant_alias, project, repack
from ..cleanup.budget import Budget
from ..cleanup.dataflow import convert_to_dataflow
from ..cleanup.dead_code import unused_binding
from ..cleanup.folding import constant_calls
from ..cleanup.normal_form import NORMAL_FORM
from ..functional.common import bindings_and_result
from ..params.signatures import function_named
from ..simplify import EXACT
from .adjoint import add_adjoint
from .first_order import with_first_order_copy
from .request import Request, requested

(x,) = wildcards("x")

# No common subexpressions: they would undo the checkpoints.
SIMPLIFY = RuleSet(
    rule("drop_start_checkpoint", ops.grad.start_checkpoint(x), x),
    rule("drop_end_checkpoint", ops.grad.end_checkpoint(x), x),
    rule("drop_no_grad", ops.grad.no_grad(x), x),
    *(alias, constant_alias, project, repack, certain_cast),
    constant_calls(Budget(max_elements=1, max_stored=0)),
    EXACT,
    NORMAL_FORM,
    unused_binding,
)


def _as_dataflow(adjoint: Definition, is_straight: bool, observer: Observer | None) -> Definition:
    """Pure straight-line code is one block, and all that its result does not name is local."""
    if is_straight and isinstance(adjoint, Function) and not adjoint.body.effect:
        bindings, result = bindings_and_result(adjoint.body)
        outputs = {*free_vars(result), *free_vars(adjoint.ret_ty)}
        inner = [binding.var for binding in bindings if binding.var not in outputs]
        if not any(isinstance(var.ty, (ShapeType, PrimType)) for var in inner):  # no type names one
            local = Translation({var: DataflowVar(var.name, var.ty, var.span) for var in inner})
            return adjoint.replace(body=local(seq([DataflowBlock(tuple(bindings))], result)))
    return convert_to_dataflow(1)(adjoint, observer)


def _require_tensors(function: Function, request: Request) -> None:
    """The first-order copy takes known tuples apart, so no gradient would reach them."""
    wanted = set(request.wanted or ())
    for var in bound_vars(function):
        if isinstance(var, Var) and var.name in wanted and not isinstance(var.ty, TensorType):
            raise UnsupportedError(f"in a function with closures, {var.name} must be a tensor")


def gradient(
    func_name: str = "main",
    require_grads: Var | str | Sequence[Var | str] | None = None,
    target_index: int = 0,
) -> Strategy:
    """Add `<func_name>_adjoint`, which returns the function's result and its gradients."""
    if type(target_index) is not int:
        raise TermirError(f"target_index is an integer, found {brief(target_index)}")
    keys = require_grads
    if keys is not None and (isinstance(keys, str) or not isinstance(keys, Sequence)):
        keys = [keys]

    @collector_paused()
    def differentiate(module: Module, observer: Observer | None) -> Module:
        original = function_named(module, func_name)
        function, request = requested(func_name, original, keys, target_index)
        if request.name in module:
            raise TermirError(f"the module already has a function @{request.name}")
        result, source = with_first_order_copy(
            module.updated({func_name: function}), func_name, observer
        )
        if source != func_name:
            _require_tensors(function, request)
        translate = module_pass(lambda copy: add_adjoint(copy, source, request), "add_adjoint")
        result = translate(result, observer)
        new = [name for name in result if name not in module]
        if len(new) > 1:  # a first-order copy is no longer needed
            new = [name for name in reachable(result, request.name) if name not in module]
        added = {name: SIMPLIFY(result[name], observer) for name in new}
        if holds(function, DataflowBlock):
            is_straight = len(new) == 1 and not holds(function, If, Match, Function)
            added = {name: _as_dataflow(f, is_straight, observer) for name, f in added.items()}
        return module.updated(added, types=result.types)

    return Strategy(differentiate, SIMPLIFY).described("gradient").changing_meaning()
