"""The backward half of one block: each binding hands its cotangent on to its operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

from termir import TermirError, ops
from termir.ir import (
    UNIT,
    Apply,
    Binding,
    BlockBuilder,
    Call,
    Constructor,
    Expr,
    MatchCast,
    SeqExpr,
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
from termir.ops.gradients import Composite
from termir.passes import is_atom, operands, with_operands
from termir.term import Task, brief, postorder, trampoline

from ..cleanup.normal_form import normalize
from .cotangents import Cotangents, field, is_opaque, unless_zero


class Step(NamedTuple):
    """A binding whose value depends on what is differentiated."""

    var: Var
    value: Expr
    pullback: Callable[[Tape, Expr], Expr] | None = None
    """For a call or a branch: from its cotangent, makes the tuple of those of `sources`."""
    sources: tuple[Expr, ...] = ()


def parts_of(body: Expr) -> tuple[list[Binding], Expr]:
    return (list(body.bindings()), body.body) if type(body) is SeqExpr else ([], body)


def variables_in(*atoms: Expr) -> list[Any]:
    if Tuple not in map(type, atoms):
        return list(atoms)
    return postorder(*atoms, enter=lambda part: type(part) is Tuple)


def _is_empty(value: Expr) -> bool:
    return type(value.ty) is TensorType and 0 in (value.ty.shape or ())


class Tape:
    """The steps of a block, and the code that undoes them, last first."""

    def __init__(self, cotangents: Cotangents, active: set[Any]) -> None:
        self.cotangents = cotangents
        self.active = active
        """The variables that depend on what is differentiated."""
        self.steps: list[Step] = []
        self.transient: dict[Any, Expr | None] = {}
        """The variables after a checkpoint's start, each with its value if that can be repeated."""
        self.builder = BlockBuilder()
        self.adjoints: dict[Any, Any] = {}
        """The cotangent so far of each variable. A tuple's is a table without its zero fields."""
        self._copies: dict[Any, Expr] = {}

    def varies(self, *atoms: Expr) -> bool:
        return not self.active.isdisjoint(variables_in(*atoms))

    def record(self, step: Step) -> None:
        if self.cotangents.can_vary(step.var.ty):
            self.active.add(step.var)
            self.steps.append(step)

    # Checkpoints

    def mark(self, binding: Binding) -> None:
        """Note whether a binding is between the start and the end of a checkpoint."""
        value, op = binding.value, getattr(binding.value, "op", None)
        if op is ops.grad.end_checkpoint:
            self.transient.pop(value.args[0], None)  # type: ignore[attr-defined]
        elif op is ops.grad.start_checkpoint or self._follows_transient(value):
            is_plain = isinstance(value, (Call, Apply, Tuple, TupleGetItem, Var))
            repeats = is_plain and type(binding) is VarBinding and not value.effect
            self.transient[binding.var] = value if repeats else None

    def _follows_transient(self, value: Expr) -> bool:
        used = variables_in(value, *operands(value)) if self.transient else ()
        return any(var in self.transient for var in used)

    def saved(self, value: Expr) -> Any:
        """A flat value of the forward half, over variables that are computed again if transient."""
        return trampoline(self._again(value)) if self.transient else value

    def _again(self, value: Any) -> Task[Expr]:
        if value.interned:
            parts = []
            for part in operands(value):
                parts.append((yield self._again(part)))
            return with_operands(value, tuple(parts))  # type: ignore[no-any-return]
        if value not in self._copies and (source := self.transient.get(value)) is not None:
            again = yield self._again(source)
            copy = Var(f"{value.name}_cp", again.ty if value.ty is source.ty else value.ty)
            self._copies[value] = self.builder.add(VarBinding(copy, again))
        return self._copies.get(value, value)

    # Cotangents

    def send(self, atom: Expr, cotangent: Any) -> None:
        """Add to the cotangent of a variable, or of those in a tuple."""
        stack: list[Any] = [(self.adjoints, atom, atom.ty, cotangent, "")]
        while stack:
            table, key, ty, part, name = stack.pop()
            if part is None or (type(key) is not Tuple and not name and key not in self.active):
                continue
            name = name or getattr(key, "name", "") or "lv"
            if type(part) is not dict and part.ty is UNIT:
                continue
            if is_opaque(ty):
                raise UnsupportedError(f"{name} has the type {ty}, which has no gradient")
            if type(ty) is not TupleType:
                if self.cotangents.type_of(ty) is not UNIT:
                    part = self._fitted(part, ty, f"{name}_adjoint")
                    if key in table:
                        total = self.cotangents.sum(ty, table[key], part)
                        part = self.builder.emit(total, f"{name}_adjoint")
                    table[key] = part
                continue
            if type(part) is not dict:
                if type(part.ty) is not TupleType or len(part.ty.fields) != len(ty.fields):
                    raise UnsupportedError(f"expected a gradient like {ty}, found a {part.ty}")
                whole = part if type(part) is Tuple else self._named(part, f"{name}_adjoint")
                part = {index: field(whole, index) for index in range(len(ty.fields))}
            for i, inner in reversed(part.items()):
                if type(key) is Tuple:
                    stack.append((table, key.fields[i], ty.fields[i], inner, ""))
                else:
                    stack.append((table.setdefault(key, {}), i, ty.fields[i], inner, name))

    def _named(self, value: Expr, name: str) -> Expr:
        return value if is_atom(value) else self.builder.emit(value, name)

    def _fitted(self, cotangent: Expr, ty: Type, name: str) -> Expr:
        """An atom that is known to have the cotangent type of `ty`."""
        wanted = self.cotangents.type_of(ty)
        if is_subtype(cotangent.ty, wanted):
            return self._named(cotangent, name)
        if conflicts(cotangent.ty, wanted):
            raise UnsupportedError(f"expected a gradient like {wanted}, found a {cotangent.ty}")
        return self.builder.add(MatchCast(Var(name, wanted), self._named(cotangent, name)))

    def dense(self, var: Expr) -> Expr:
        return self.cotangents.dense(var.ty, self.saved(var), self.adjoints.get(var))

    def unwind(self) -> None:
        while self.steps:
            step = self.steps.pop()
            try:
                self.undo(step)
            except TermirError as error:
                culprit = getattr(step.value, "op", None) or getattr(step.value, "callee", None)
                what = getattr(step.value, "attrs", {}).get("op_type", "")
                what = f"{getattr(culprit, 'name', None) or brief(step.value, 60)} {what}".strip()
                message = f"cannot differentiate {what}: {error.message}"
                raise UnsupportedError(message, step.var.span) from None

    def undo(self, step: Step) -> None:
        cotangent = self.adjoints.get(step.var)
        if cotangent is None or _is_empty(step.var):
            return
        if step.pullback is None:
            return pull_back(step.value, step.var, cotangent, self)
        if conflicts(*map(self.cotangents.type_of, (step.var.ty, step.value.ty))):
            raise UnsupportedError(f"it has the type {step.value.ty}, which has no gradient")
        self.send(Tuple(step.sources), step.pullback(self, self.dense(step.var)))


@singledispatch
def pull_back(value: Expr, var: Var, cotangent: Any, tape: Tape) -> None:
    """Given the cotangent of `var = value`, add to those of the operands. An atom passes it on."""
    tape.send(value, cotangent)


@pull_back.register
def _(value: TupleGetItem, var: Var, cotangent: Any, tape: Tape) -> None:
    tape.send(value.value, {value.index: cotangent})


@pull_back.register
def _(value: Apply, var: Var, cotangent: Any, tape: Tape) -> None:
    """A constructor's twin holds the cotangents of its fields."""
    ty: Any = value.ty
    if type(value.callee) is not Constructor:
        raise UnsupportedError("it is extern or low-level, so its body cannot be read")
    case = tape.cotangents.case(ty, value.callee)
    parts = tuple(Var("d", part) for part in case.ty.params or ())
    zeros = tuple(map(tape.cotangents.dense, field_types(value.callee, ty), value.args))
    tape.send(Tuple(value.args), unless_zero(cotangent, case, parts, Tuple(parts), Tuple(zeros)))


@pull_back.register
def _(value: Call, var: Var, cotangent: Any, tape: Tape) -> None:
    facet = value.op.facets.get("gradient")
    if facet is None:
        raise UnsupportedError('the operator has no "gradient" facet')
    if type(facet) is Composite:
        return _pull_through(facet.expansion(*value.args, **value.attrs), cotangent, tape)
    for arg in value.args:
        if is_opaque(arg.ty) and tape.varies(arg):
            raise UnsupportedError(f"its operand has the type {arg.ty}, which has no gradient")
    grad = cotangent if type(var.ty) is TensorType else tape.dense(var)
    shares = facet(grad, tape.saved(var), *map(tape.saved, value.args), **value.attrs)
    if not isinstance(shares, (tuple, list)) or len(shares) != len(value.args):
        raise UnsupportedError(f"expected a gradient for each operand, found {brief(shares)}")
    for arg, share in zip(value.args, shares):
        if share is not None and tape.varies(arg) and not _is_empty(arg):
            tape.send(arg, share if isinstance(share, Expr) else share())


def _pull_through(expansion: Expr, cotangent: Any, tape: Tape) -> None:
    """The forward half has none of these steps, so they are computed as transient ones are."""
    bindings, result = parts_of(normalize()(expansion))
    mark = len(tape.steps)
    for binding in bindings:
        tape.transient[binding.var] = binding.value
        if tape.varies(*operands(binding.value)):
            tape.record(Step(binding.var, binding.value))
    tape.send(result, cotangent)
    while len(tape.steps) > mark:
        tape.undo(tape.steps.pop())
