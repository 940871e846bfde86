"""The forward half of a block, which computes what the block did and records a tape.

In straight-line code the backward half follows in the same block. A branch or a call returns its
pullback with its value, as a closure (Pearlmutter and Siskind, 2008), so nothing is run twice:

    let %y = if (%c) { exp(%x) } else { %x }
        ==>   let (%y, %back) = if (%c) { let %e = exp(%x); (%e, fn (%d) { (%d * %e,) }) }
                                else { (%x, fn (%d) { (%d,) }) }
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

from termir import innermost, ops, rule, wildcards
from termir.ir import (
    Apply,
    Attrs,
    Binding,
    BlockBuilder,
    Call,
    Clause,
    Effect,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    RefType,
    Tuple,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    bind_sizes,
    is_subtype,
)
from termir.term import Task, brief, substitute, trampoline

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import NORMAL_FORM
from ..functional.common import bindings_and_result
from .analysis import active_variables, checkpoints, inputs
from .backward import Backward, Context, Pullback, Step
from .cotangents import is_opaque, variables
from .patterns import Pattern, matched_cotangent, without_wildcards
from .usefulness import Mask, mask_of

(b,) = wildcards("b")


@rule(b.is_a(Binding))
def keep_known_type(b: Binding) -> Binding | None:
    """An annotation such as `Any` would hide that a value has a cotangent."""
    if not is_opaque(b.var.ty) or is_opaque(b.value.ty) or not is_subtype(b.value.ty, b.var.ty):
        return None
    return VarBinding(b.var.replace(ty=b.value.ty), b.value)


flatten = to_non_dataflow() >> innermost(NORMAL_FORM, keep_known_type, keep_orphans=True)


class Forward:
    """Emits the forward half of one block."""

    def __init__(self, body: Expr, context: Context) -> None:
        self.context, self.builder = context, BlockBuilder()
        self.bindings, self.result = bindings_and_result(body)
        self.checkpoints = checkpoints(self.bindings)

    def walk(self) -> Task[list[Step]]:
        tape = []
        for binding in self.bindings:
            is_active, value = binding.var in self.context.active, binding.value
            if not self.context.varies(value) or not (is_active or value.effect):
                self.builder.add(binding)
                continue
            step = translate(value, binding, self)
            step = step if isinstance(step, Step) else (yield step)
            if is_active:
                tape.append(step)
        return tape

    def unpack(self, binding: Binding, pullback: Pullback) -> Step:
        """Evaluate a pair of a value and its pullback, and bind the variable to the value."""
        pair = self.builder.emit(pullback.pair, f"{binding.var.name}_and_pullback")
        self.builder.add(binding.replace(value=pair[0]))
        return Step(binding.var, binding.value, pullback._replace(pair=pair))


@singledispatch
def translate(value: Expr, binding: Binding, forward: Forward) -> Step | Task[Step]:
    """Emit a binding that uses an active variable, and give its entry for the tape."""
    return _unchanged(value, binding, forward)


def _unchanged(value: Expr, binding: Binding, forward: Forward) -> Step:
    """For a value that runs no other code: its operands are all that the backward half needs."""
    is_harmless = isinstance(value, Call) and value.op in (ops.print, ops.assert_op)
    if isinstance(value.ty, RefType) or (value.effect is Effect.EFFECTFUL and not is_harmless):
        # What an effect stores may come back anywhere, with nothing to show where it came from.
        what = value.op.name if isinstance(value, Call) else brief(value.children()[0])
        message = f"cannot differentiate {what}: it may store a value that has a gradient"
        raise UnsupportedError(message, binding.var.span)
    return Step(forward.builder.add(binding), value)


@translate.register
def _(value: If, binding: Binding, forward: Forward) -> Task[Step]:
    sources, ty = _branch_signature(value, forward.context)
    then = yield with_pullback(value.then, sources, ty, forward.context)
    otherwise = yield with_pullback(value.otherwise, sources, ty, forward.context)
    return forward.unpack(binding, Pullback(If(value.cond, then, otherwise), sources, ty.ret))


@translate.register
def _(value: Match, binding: Binding, forward: Forward) -> Task[Step]:
    sources, ty = _branch_signature(value, forward.context)
    clauses = []
    for clause in value.clauses:
        matched = Matched(value.value, (yield without_wildcards(clause.pattern, value.value.ty)))
        body = yield with_pullback(clause.body, sources, ty, forward.context, matched)
        clauses.append(Clause(matched.pattern, body))
    return forward.unpack(binding, Pullback(value.replace(clauses=tuple(clauses)), sources, ty.ret))


@translate.register
def _(value: Apply, binding: Binding, forward: Forward) -> Step:
    context, module = forward.context, forward.context.cotangents.definitions.module
    if not isinstance(value.callee, GlobalVar):
        return _unchanged(value, binding, forward)
    if not isinstance(callee := module[name := value.callee.name], Function):
        return _unchanged(value, binding, forward)
    places = tuple(i for i, arg in enumerate(value.args) if context.varies(arg))
    types = callee.ty.params or ()
    ty = _pullback_type(callee.ty.ret, [types[i] for i in places], context)
    sizes = bind_sizes(callee.ty.sizes, zip(types, [arg.ty for arg in value.args]))
    assert context.useful is not None, "code with a call is not straight-line"
    mask = mask_of(binding.var, context.useful)
    pair = _forward_function(name, callee, places, mask, ty, context)(*value.args)
    pullback = Pullback(pair, tuple(value.args[i] for i in places), substitute(ty.ret, sizes))
    if binding.var in forward.checkpoints.repeatable:  # the backward half makes the pair
        return Step(forward.builder.add(binding), value, pullback)
    return forward.unpack(binding, pullback)


def _pullback_type(result: Type, sources: Sequence[Type], context: Context) -> FuncType:
    type_of = context.cotangents.type_of
    return FuncType((type_of(result),), type_of(TupleType(tuple(sources))))


def _branch_signature(value: If | Match, context: Context) -> tuple[tuple[Var, ...], FuncType]:
    """The active variables that any branch uses, and the type of every branch's pullback."""
    sources = tuple(var for var in inputs(value) if var in context.active)
    return sources, _pullback_type(value.ty, [var.ty for var in sources], context)


class Matched(NamedTuple):
    subject: Expr
    pattern: Pattern


def with_pullback(
    body: Expr,
    sources: Sequence[Var],
    ty: FuncType,
    context: Context,
    matched: Matched | None = None,
) -> Task[Expr]:
    """`(body, pullback)`, as JAX's `vjp`: the pullback gives the cotangents of `sources`."""
    forward = Forward(body, context)
    tape = yield from forward.walk()
    backward, (seed,) = Backward(context, forward.checkpoints), variables(ty.params, "cotangent")
    backward.accumulate(forward.result, seed)
    backward.walk(tape)
    if matched is not None and context.varies(matched.subject):
        whole = yield matched_cotangent(matched.pattern, matched.subject.ty, backward)
        backward.accumulate(matched.subject, whole)
    shares = backward.builder.finish(Tuple(tuple(map(backward.cotangent, sources))))
    pullback = context.pullbacks.make(Function((seed,), shares, ty.ret))
    held = forward.builder.emit(pullback, "pullback")
    return forward.builder.finish(Tuple((forward.result, held)))


def _forward_function(
    name: str,
    function: Function,
    places: tuple[int, ...],
    mask: Mask,
    ty: FuncType,
    context: Context,
) -> GlobalVar:
    """The function that also returns its pullback, of type `ty`, to the parameters at `places`.

    That reads only the cotangents of the result's leaves that are in the mask.
    """
    cotangents, pullbacks, usefulness, *_ = context
    signature = function.ty.replace(ret=TupleType((function.ty.ret, pullbacks.type_of(ty))))

    def make() -> Function:
        flat = usefulness.flatten(function)
        sources = [flat.params[i] for i in places]
        active = active_variables(flat.body, sources, cotangents.holds_floats)
        inner = context._replace(active=active, useful=usefulness.of_function(flat, mask))
        body = trampoline(with_pullback(flat.body, sources, ty, inner))
        # The other attributes describe the old function, to a backend or to the linker.
        attrs = {key: value for key, value in flat.attrs.items() if key == "relax.force_pure"}
        return flat.replace(body=body, ret_ty=signature.ret, attrs=Attrs.of(attrs))

    return cotangents.definitions.function((name, places, mask), f"{name}_forward", signature, make)
