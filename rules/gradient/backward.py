"""The backward half of a block: last binding first, each hands its cotangent on to its operands.

    let %y = exp(%x);   ==>   let %x_adjoint = %y_adjoint * %y;

`pull_back` has one small function for each kind of value, and an operator's is in its record.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

from termir import TermirError, ops
from termir.ir import (
    UNIT,
    Apply,
    BlockBuilder,
    Call,
    Composite,
    Constructor,
    DataType,
    Expr,
    MatchCast,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    conflicts,
    field_types,
    is_subtype,
)
from termir.passes import is_atom, operands, with_operands
from termir.term import Task, brief, trampoline

from ..cleanup.normal_form import normalize
from ..functional.common import bindings_and_result
from .analysis import Checkpoints, active_variables, inputs
from .cotangents import Cotangents, is_opaque, unless_zero, variables
from .kernels import kernel_gradients, tensor_arguments
from .leaves import field, leaf_pairs, leaves, map_leaves, root
from .pullbacks import Pullbacks
from .usefulness import Usefulness


class Context(NamedTuple):
    """What all the blocks of one function share."""

    cotangents: Cotangents
    pullbacks: Pullbacks
    usefulness: Usefulness
    active: set[Var]
    useful: set[Expr] | None
    """None in straight-line code, where no zero is ever written out."""

    def varies(self, value: Expr) -> bool:
        is_compound = value.interned  # a variable or a function literal is not
        return value in self.active or (is_compound and not self.active.isdisjoint(inputs(value)))


class Pullback(NamedTuple):
    """What the forward half of a branch or a call leaves for the backward half."""

    pair: Expr
    """Gives the value and its pullback."""
    inputs: tuple[Expr, ...]
    returns: Type
    """The pullback returns a tuple of this type, with a cotangent for each of the inputs."""


class Step(NamedTuple):
    """An entry of the tape: a binding of an active variable."""

    var: Var
    value: Expr
    pullback: Pullback | None = None


class Backward:
    """Emits the backward half of one block."""

    def __init__(self, context: Context, checkpoints: Checkpoints) -> None:
        self.context, self.cotangents = context, context.cotangents
        self.builder = BlockBuilder()
        self.recomputed = {
            var: value
            for var, value in checkpoints.repeatable.items()
            if var not in checkpoints.kept
        }
        """The values that the forward half does not keep."""
        self._copies: dict[Var, Var] = {}
        self._sums: dict[Expr, Expr] = {}
        """The cotangent so far of each leaf of each variable. One that is absent is zero."""

    def walk(self, tape: Sequence[Step]) -> None:
        for step in reversed(tape):
            try:
                self.undo(step)
            except TermirError as error:
                message = f"cannot differentiate {_described(step.value)}: {error.message}"
                raise UnsupportedError(message, step.var.span) from None

    def undo(self, step: Step) -> None:
        var, value, pullback = step
        if not self.has_cotangent(var) or _is_empty(var):
            return
        if pullback is None:
            return pull_back(value, var, self)
        if conflicts(self.cotangents.type_of(var.ty), self.cotangents.type_of(value.ty)):
            raise UnsupportedError(f"it has the type {value.ty}, which has no gradient")
        function = self.primal(pullback.pair)[1]
        shares = self.context.pullbacks.call(function, self.cotangent(var), pullback.returns)
        self.accumulate(Tuple(pullback.inputs), shares)

    # Reading

    def has_cotangent(self, value: Expr) -> bool:
        return value in self._sums or any(leaf in self._sums for leaf in leaves(value))

    def cotangent(self, value: Expr, ty: Type | None = None) -> Expr:
        """The cotangent so far as one expression, with zeros written out, for a value of `ty`."""
        if value in self._sums and ty is None:
            return self._sums[value]

        def of_leaf(ty: Type, leaf: Expr) -> Expr:
            known = self._sums.get(leaf)
            return self.cotangents.zero(ty, self.primal(leaf)) if known is None else known

        return map_leaves(of_leaf, value.ty if ty is None else ty, value)

    def primal(self, value: Expr) -> Expr:
        """A value of the forward half. What that has not kept is computed again, once."""
        is_kept = not self.recomputed or (isinstance(value, Var) and value not in self.recomputed)
        return value if is_kept else trampoline(self._recompute(value))

    def _recompute(self, value: Expr) -> Task[Expr]:
        if not isinstance(value, Var):
            parts = []
            for part in operands(value):
                parts.append((yield self._recompute(part)))
            return with_operands(value, tuple(parts))
        if value not in self._copies and (source := self.recomputed.get(value)) is not None:
            again = yield self._recompute(source)
            copy = Var(f"{value.name}_cp", again.ty if value.ty is source.ty else value.ty)
            self._copies[value] = self.builder.add(VarBinding(copy, again))
        return self._copies.get(value, value)

    # Adding

    def accumulate(self, atom: Expr, cotangent: Expr) -> None:
        """Add to the cotangent of a variable, or of the variables in a tuple."""
        if not isinstance(cotangent.ty, TupleType):
            return self._add(atom, cotangent)
        if not isinstance(cotangent, (Tuple, Var)):
            cotangent = self.builder.emit(cotangent, "adjoints")
        for leaf, part in leaf_pairs(atom, cotangent):
            self._add(leaf, part)

    def hand_over(self, var: Expr, same: Expr) -> None:
        """Add the cotangent of a variable to that of the atom or field that it only renames."""
        for leaf, other in leaf_pairs(var, same):
            if self.has_cotangent(leaf):
                self._add(other, self.cotangent(leaf))

    def _add(self, leaf: Expr, part: Expr) -> None:
        var, ty = root(leaf), leaf.ty
        if part.ty is UNIT or not self.context.varies(var):
            return
        if (useful := self.context.useful) is not None and useful.isdisjoint(leaves(leaf)):
            return
        name = var.name if isinstance(var, Var) else "a tuple"
        if is_opaque(ty):
            raise UnsupportedError(f"{name} has the type {ty}, which has no gradient")
        if (wanted := self.cotangents.type_of(ty)) is UNIT:
            return
        if isinstance(ty, TupleType) or (part.ty is not wanted and conflicts(part.ty, wanted)):
            raise UnsupportedError(f"expected a gradient like {wanted}, found a {part.ty}")
        name += "_adjoint"
        if not is_atom(part):
            part = self.builder.emit(part, name)
        if part.ty is not wanted and not is_subtype(part.ty, wanted):
            part = self.builder.add(MatchCast(Var(name, wanted), part))
        if leaf in self._sums:
            part = self.builder.emit(self.cotangents.add(ty, self._sums[leaf], part), name)
        self._sums[leaf] = part


@singledispatch
def pull_back(value: Expr, var: Var, backward: Backward) -> None:
    """Given the cotangent of `var = value`, add to those of the operands."""
    raise UnsupportedError("it has no derivative")


@pull_back.register
def _(value: Var | Tuple, var: Var, backward: Backward) -> None:
    backward.hand_over(var, value)


@pull_back.register
def _(value: TupleGetItem, var: Var, backward: Backward) -> None:
    backward.hand_over(var, field(value.value, value.index))


@pull_back.register
def _(value: Apply, var: Var, backward: Backward) -> None:
    """The cotangent of a constructed value holds those of its fields, unless it is zero."""
    constructor, cotangents = value.callee, backward.cotangents
    if not (isinstance(constructor, Constructor) and isinstance(value.ty, DataType)):
        raise UnsupportedError("it is extern or low-level, so its body cannot be read")
    case = cotangents.case(value.ty, constructor)
    parts = variables(case.ty.params, "d")
    zeros = tuple(map(cotangents.zero, field_types(constructor, value.ty), value.args))
    shares = unless_zero(backward.cotangent(var), case, parts, Tuple(parts), Tuple(zeros))
    backward.accumulate(Tuple(value.args), shares)


@pull_back.register
def _(value: Call, var: Var, backward: Backward) -> None:
    derivative, varies = value.op.gradient, backward.context.varies
    if derivative is None and value.op is ops.call_tir_with_grad:
        return _pull_back_kernel(value, var, backward)
    if derivative is None:
        raise UnsupportedError('the operator has no "gradient" facet')
    if isinstance(derivative, Composite):
        return _pull_through(derivative.expansion(*value.args, **value.attrs), var, backward)
    for arg in value.args:
        if is_opaque(arg.ty) and varies(arg):
            raise UnsupportedError(f"its operand has the type {arg.ty}, which has no gradient")
    primals = map(backward.primal, (var, *value.args))
    shares = derivative(backward.cotangent(var), *primals, **value.attrs)
    if not isinstance(shares, (tuple, list)) or len(shares) != len(value.args):
        raise UnsupportedError(f"expected a gradient for each operand, found {brief(shares)}")
    for arg, share in zip(value.args, shares):
        if share is not None and varies(arg) and not _is_empty(arg):
            backward.accumulate(arg, share if isinstance(share, Expr) else share())


def _pull_back_kernel(call: Call, var: Var, backward: Backward) -> None:
    primal = call.replace(args=tuple(map(backward.primal, call.args)))
    shares = kernel_gradients(primal, backward.cotangent(var), backward.cotangents.definitions)
    args = tensor_arguments(call)
    backward.accumulate(Tuple(tuple(args)) if isinstance(shares.ty, TupleType) else args[0], shares)


def _pull_through(expansion: Expr, var: Var, backward: Backward) -> None:
    """Walk back over an operator's expansion, whose values the forward half never computed."""
    body, context = normalize()(expansion), backward.context
    active, useful = context.active, context.useful  # both learn of the expansion's variables
    bindings, result = bindings_and_result(body)
    sources = active.intersection(used for binding in bindings for used in inputs(binding.value))
    active |= active_variables(body, sources, context.cotangents.holds_floats)
    if useful is not None:
        useful.update(leaves(Tuple(tuple(binding.var for binding in bindings))))
    backward.recomputed.update((binding.var, binding.value) for binding in bindings)
    backward.hand_over(var, result)
    for binding in reversed(bindings):
        backward.undo(Step(binding.var, binding.value))


def _is_empty(value: Expr) -> bool:
    return isinstance(value.ty, TensorType) and 0 in (value.ty.shape or ())


def _described(value: Expr) -> str:
    if isinstance(value, Call):
        return f"{value.op.name} {value.attrs.get('op_type', '')}".strip()
    return brief(value.callee if isinstance(value, Apply) else value, 60)
