"""The forward half, which computes what the function did and keeps what the backward half needs.

In straight-line code the backward half follows in the same block. A branch or a call returns its
pullback with its value, as a closure (Pearlmutter and Siskind, 2008), so nothing is run twice:

    let %y = if (%c) { exp(%x) } else { %x }
        ==>   let (%y, %back) = if (%c) { let %e = exp(%x); (%e, fn (%d) { (%d * %e,) }) }
                                else { (%x, fn (%d) { (%d,) }) }
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from termir import RuleSet, const, ops, rule, wildcards
from termir.ir import (
    UNIT,
    Apply,
    Attrs,
    Binding,
    BlockBuilder,
    Call,
    Clause,
    ConstructorPattern,
    Effect,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    RefType,
    Tuple,
    TuplePattern,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    VarBinding,
    bind_sizes,
    field_types,
    is_subtype,
)
from termir.passes import Site, operands
from termir.term import Task, binders, brief, free_vars, substitute, trampoline

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import NORMAL_FORM
from .cotangents import Cotangents, is_opaque
from .pullbacks import pullbacks_for
from .request import Request
from .tape import Step, Tape, parts_of, variables_in

(b,) = wildcards("b")


@rule(b.is_a(Binding))
def keep_known_type(b: Binding) -> Binding | None:
    """An annotation such as `Any` would hide that a value has a cotangent."""
    if not is_opaque(b.var.ty) or is_opaque(b.value.ty) or not is_subtype(b.value.ty, b.var.ty):
        return None
    return VarBinding(b.var.replace(ty=b.value.ty), b.value)


_FLAT = to_non_dataflow() >> RuleSet(NORMAL_FORM, keep_known_type, drop_orphans=False)
_HARMLESS = (ops.print, ops.assert_op)


class Forward:
    """The forward half of one function, in which the variables `active` are differentiated."""

    def __init__(self, cotangents: Cotangents, active: Sequence[Var]) -> None:
        self.cotangents = cotangents
        self.active: set[Any] = set(active)

    def block(self, bindings: list[Binding], builder: BlockBuilder) -> Task[Tape]:
        tape = Tape(self.cotangents, self.active)
        for binding in bindings:
            var, value = binding.var, binding.value
            tape.mark(binding)
            is_branch = type(value) is If or type(value) is Match
            used = free_vars(value) if is_branch else operands(value) or (value,)
            if not tape.varies(*used) or not (value.effect or self.cotangents.can_vary(var.ty)):
                builder.add(binding)
                continue
            callee: Any = value.callee if type(value) is Apply else None
            callee = self.cotangents.ctx.lookup(callee) if type(callee) is GlobalVar else None
            if is_branch:
                sources = tuple(var for var in used if var in self.active)
                ty = _pullback_type(self.cotangents, value.ty, [var.ty for var in sources])
                pair = yield self.branches(value, sources, ty)
                step = self.unpacked(binding, pair, sources, ty.ret, builder)
            elif type(callee) is Function:
                step = self.call(binding, callee, tape, builder)
            else:
                _refuse_escape(binding)
                step = Step(builder.add(binding), value)
            tape.record(step)
        return tape

    def with_pullback(
        self, body: Expr, ty: FuncType, collect: Callable[[Tape], Sequence[Expr]]
    ) -> Task[Expr]:
        """`(body, pullback)`, where the pullback has the type `ty`."""
        (bindings, result), builder = parts_of(body), BlockBuilder()
        tape = yield self.block(bindings, builder)
        (seed,) = (Var("cotangent", param) for param in ty.params or ())
        tape.send(result, seed)
        tape.unwind()
        pullback = Function((seed,), tape.builder.finish(Tuple(tuple(collect(tape)))), ty.ret)
        held = builder.emit(self.cotangents.pullbacks.make(pullback), "pullback")
        return builder.finish(Tuple((result, held)))

    def branches(self, value: Any, sources: tuple[Expr, ...], ty: FuncType) -> Task[Expr]:
        subject, *arms = value.children()
        new = []
        for arm in arms:
            pattern = None
            if type(arm) is Clause:
                pattern, arm = (yield _without_wildcards(arm.pattern, subject.ty)), arm.body
                if not self.active.isdisjoint(variables_in(subject)):
                    variables = binders(Clause(pattern, arm))
                    self.active.update(v for v in variables if self.cotangents.can_vary(v.ty))

            def collect(tape: Tape, pattern: Any = pattern) -> list[Expr]:
                if pattern is not None and tape.varies(subject):
                    tape.send(subject, trampoline(_reassembled(pattern, subject.ty, tape)))
                return [tape.dense(var) for var in sources]

            body = yield self.with_pullback(arm, ty, collect)
            new.append(body if pattern is None else Clause(pattern, body))
        return value.rebuild((subject, *new))  # type: ignore[no-any-return]

    def call(self, binding: Binding, callee: Function, tape: Tape, builder: BlockBuilder) -> Step:
        """After a checkpoint's start, the call is made again for its pullback."""
        value: Any = binding.value
        places = tuple(i for i, arg in enumerate(value.args) if tape.varies(arg))
        sources = tuple(value.args[i] for i in places)
        call = forward_function(self.cotangents, value.callee.name, callee, places)(*value.args)
        old: Any = callee.ty
        shares = self.cotangents.type_of(TupleType(tuple(old.params[i] for i in places)))
        told = bind_sizes(old.sizes, zip(old.params, [arg.ty for arg in value.args]))
        shares = substitute(shares, told)
        if tape.transient.get(binding.var) is None:
            return self.unpacked(binding, call, sources, shares, builder)

        def again(tape: Tape, cotangent: Expr) -> Expr:
            return self.cotangents.pullbacks.call(tape.saved(call)[1], cotangent, shares)

        return Step(builder.add(binding), value, again, sources)

    def unpacked(
        self, binding: Binding, pair: Expr, sources: Any, shares: Type, builder: BlockBuilder
    ) -> Step:
        """Bind the value from `pair`. Its pullback returns a tuple of the type `shares`."""
        both = builder.emit(pair, f"{binding.var.name}_and_pullback")
        call = self.cotangents.pullbacks.call
        builder.add(binding.replace(value=both[0]))
        return Step(binding.var, binding.value, lambda _, d: call(both[1], d, shares), sources)


def _refuse_escape(binding: Binding) -> None:
    """What an effect stores may come back anywhere, with nothing to show where it came from."""
    value: Any = binding.value
    op = value.op if type(value) is Call else None
    if type(value.ty) is RefType or (value.effect is Effect.EFFECTFUL and op not in _HARMLESS):
        what = brief(value.callee) if op is None else op.name
        raise UnsupportedError(
            f"cannot differentiate {what}: it may store a value that has a gradient",
            binding.var.span,
        )


def _pullback_type(cotangents: Cotangents, result: Type, sources: Sequence[Type]) -> FuncType:
    return FuncType((cotangents.type_of(result),), cotangents.type_of(TupleType(tuple(sources))))


def _field_types(pattern: Any, ty: Any) -> tuple[Type, ...]:
    if type(pattern) is ConstructorPattern:
        return field_types(pattern.constructor, ty)
    return ty.fields if type(ty) is TupleType else (ty,) * len(pattern.fields)


def _without_wildcards(pattern: Any, ty: Type) -> Task[Any]:
    """A zero has the shape of the value that it is for, so every part needs a name."""
    if type(pattern) not in (ConstructorPattern, TuplePattern):
        return pattern if isinstance(pattern, Var) else Var("_", ty)
    parts = []
    for pair in zip(pattern.fields, _field_types(pattern, ty)):
        parts.append((yield _without_wildcards(*pair)))
    return pattern.replace(fields=tuple(parts))


def _reassembled(pattern: Any, ty: Any, tape: Tape) -> Task[Expr]:
    """The cotangent of what a pattern matched, from those of its variables."""
    if is_opaque(ty) and any(var in tape.adjoints for var in binders(Clause(pattern, Tuple()))):
        raise UnsupportedError(f"cannot differentiate a match on a value of type {ty}")
    if tape.cotangents.type_of(ty) is UNIT:
        return Tuple()
    if isinstance(pattern, Var):
        return tape.cotangents.dense(ty, pattern, tape.adjoints.get(pattern))
    parts = []
    for part, part_ty in zip(pattern.fields, _field_types(pattern, ty)):
        parts.append((yield _reassembled(part, part_ty, tape)))
    if type(pattern) is TuplePattern:
        return Tuple(tuple(parts))
    return tape.cotangents.case(ty, pattern.constructor)(*parts)


def forward_function(
    cotangents: Cotangents, name: str, function: Function, places: tuple[int, ...]
) -> GlobalVar:
    """The function that also returns the pullback to the parameters at `places`."""
    old: Any = function.ty
    pullback = _pullback_type(cotangents, old.ret, [old.params[i] for i in places])
    signature = old.replace(ret=TupleType((old.ret, cotangents.pullbacks.type_of(pullback))))

    def make() -> Function:
        flat = _FLAT(function)
        sources = [flat.params[i] for i in places]
        forward = Forward(cotangents, sources)
        task = forward.with_pullback(flat.body, pullback, lambda t: [*map(t.dense, sources)])
        return flat.replace(body=trampoline(task), ret_ty=signature.ret, attrs=_kept(flat.attrs))

    return cotangents.promise((name, places), f"{name}_forward", signature, make)


def _kept(attrs: Attrs) -> Attrs:
    """The others describe the function that was, to a backend or to the linker."""
    return Attrs.of({name: attrs[name] for name in ("relax.force_pure",) if name in attrs})


def adjoint(function: Function, request: Request, ctx: Site) -> Function:
    """The function that returns `(result, gradients)`. What it calls is defined through `ctx`."""
    flat, builder = _FLAT(function), BlockBuilder()
    cotangents = Cotangents(ctx, pullbacks_for(ctx, request.is_public))
    bindings, result = parts_of(flat.body)
    wanted = _variables(flat, request, cotangents)
    active = [var for var in wanted if cotangents.type_of(var.ty) is not UNIT]
    tape = trampoline(Forward(cotangents, active).block(bindings, builder))
    is_tuple = type(result.ty) is TupleType
    one = const(1, (result[request.target_index] if is_tuple else result).ty.dtype)  # type: ignore[attr-defined]
    tape.send(result, {request.target_index: one} if is_tuple else one)
    tape.unwind()
    gradients = [cotangents.gradient(var.ty, var, tape.adjoints.get(var)) for var in wanted]
    body = builder.finish(tape.builder.finish(Tuple((result, Tuple(tuple(gradients))))))
    cotangents.keep_promises()
    attrs = flat.attrs.without("global_symbol", "tvmscript.declared_return")
    made = flat.replace(body=body, ret_ty=body.ty, attrs=attrs)
    return made.with_attrs(global_symbol=request.name) if request.is_public else made


def _variables(function: Function, request: Request, cotangents: Cotangents) -> list[Var]:
    if request.wanted is None:
        wanted = list(function.params)
    else:
        local = {b.var.name: b.var for b in parts_of(function.body)[0]}
        for key in (key for key in request.wanted if isinstance(key, str) and key not in local):
            raise UnsupportedError(f"{key} has no gradient: it is a function, an alias or unused")
        wanted = [local[k] if isinstance(k, str) else function.params[k] for k in request.wanted]
    for var in wanted:
        is_asked = request.wanted is not None
        if (is_asked and not cotangents.can_vary(var.ty)) or is_opaque(var.ty):
            raise UnsupportedError(f"{var.name} has the type {var.ty}, which has no gradient")
    return wanted
