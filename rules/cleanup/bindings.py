"""`canonicalize_bindings`: a name for something that already has one goes.

let %y = %x; let %t = (%y, %z); f(%t.0)   ==>   let %t = (%x, %z); f(%x)
"""

from __future__ import annotations

from typing import Any

from termir import RuleSet, rule, wildcards
from termir.analysis import var_to_value
from termir.ir import (
    Apply,
    Constant,
    Constructor,
    DataflowBlock,
    DataflowVar,
    Expr,
    Function,
    MatchCast,
    SeqExpr,
    SizeVar,
    Tuple,
    TupleGetItem,
    TupleType,
    TypeCheckError,
    Var,
    VarBinding,
    bind_sizes,
    conflicts,
    is_subtype,
    let,
    var,
)
from termir.passes import Alias, Rebind, Site
from termir.rewrite import Named
from termir.term import postorder, substitute

from .dead_code import captured

v, x, t, i, fields, sizes, code = wildcards("v x t i fields sizes code")


def holds_function(value: Expr) -> bool:
    """Whether a tuple or data value has a function literal in it, which a copy would repeat."""

    def is_data(part: Any) -> bool:
        return type(part) is Tuple or (type(part) is Apply and type(part.callee) is Constructor)

    return Function in map(type, postorder(value, enter=is_data))


@rule(VarBinding(v, x.is_a(Var)))
def alias(x: Var) -> Alias:
    return Alias(x)


@rule(VarBinding(v, x.is_a(Constant)))
def constant_alias(x: Constant) -> Alias:
    return Alias(x)


known_tuple: Any = Named(Tuple(fields), t)


@rule(TupleGetItem(known_tuple, i))
def project(t: Expr, fields: tuple[Expr, ...], i: int) -> Expr | None:
    """(a, b).0 = a"""
    return fields[i] if t.interned or not holds_function(fields[i]) else None


@rule(Tuple((TupleGetItem(t, 0), *fields)))
def repack(t: Expr, fields: tuple[Expr, ...], ctx: Site) -> Expr | None:
    """(t.0, t.1) = t"""
    if type(t.ty) is not TupleType or len(t.ty.fields) != 1 + len(fields):
        return None
    return t if all(ctx.value(f) is t[i] for i, f in enumerate(fields, 1)) else None


@rule(MatchCast(v, x, sizes))
def settled_cast(v: Var, x: Expr, sizes: tuple[SizeVar, ...]) -> Alias | None:
    """A cast that the value's type already passes only names the value and its sizes."""
    known = bind_sizes(sizes, [(v.ty, x.ty)])
    if x.effect or None in known.values() or not is_subtype(x.ty, substitute(v.ty, known)):
        return None
    return Alias(x, known)


class ImpossibleCast(TypeCheckError):
    blames_input = True


def _cast_to_another_dtype() -> list[Expr]:
    cast = MatchCast(var("y", (), "int8"), var("x", (), "float32"))
    return [let([cast], cast.var)]


@rule(MatchCast(v, x, sizes), examples=_cast_to_another_dtype)
def impossible_cast(v: Var, x: Expr, ctx: Site) -> None:
    if conflicts(x.ty, v.ty) and len(ctx.functions) == 1 and not ctx.frame.is_branch:
        raise ImpossibleCast(f"the cast of a {x.ty} to {v.ty} can never succeed", v.span)


@rule(code.is_a(SeqExpr))
def settle_outputs(code: SeqExpr) -> Rebind | None:
    """The outputs of a dataflow block are the values that are used after it, and no others."""
    changes: dict[Var, Var] = {}
    used: set[Any] = set()
    unread: list[Any] = [code.body]
    for block in reversed(code.blocks):
        if type(block) is DataflowBlock:
            used.update(postorder(*unread, enter=lambda part: part not in used))
            unread.clear()
            changes |= _outputs(block, used)
        unread.append(block)
    return Rebind(changes) if changes else None


def _outputs(block: DataflowBlock, used: set[Any]) -> dict[Var, Var]:
    outputs = [binding for binding in block.bindings if type(binding.var) is Var]
    local = [binding.var for binding in outputs if binding.var not in used]
    in_functions = captured(block) if local else ()
    changes: dict[Var, Var] = {
        var: DataflowVar(var.name, var.ty, var.span) for var in local if var not in in_functions
    }
    copies = [binding for binding in outputs if binding.var not in changes]
    if any(not binding.value.interned for binding in copies):
        values = {b.var: b.value for b in block.bindings if type(b) is VarBinding}
        for binding in copies:
            source: Any = binding.var
            while type(values.get(source)) is DataflowVar or values.get(source) in changes:
                source = values.pop(source)
            if source is not binding.var and is_subtype(source.ty, binding.var.ty):
                changes[source] = Var(binding.var.name, source.ty, source.span)
    return changes


BINDINGS = RuleSet(alias, constant_alias, project, repack, settled_cast, settle_outputs)


@rule(Named(VarBinding(v, x.is_a(Constant) | TupleGetItem(Tuple(fields), i)), code))
def inline_constant(code: VarBinding, x: Any, fields: Any, i: int, ctx: Site) -> Alias | None:
    """As `constant_alias`, but only a binding that was an alias goes."""
    value = fields[i] if x is None else x
    written = ctx.fact(var_to_value).get(code.var) if type(value) is Constant else None
    if written is None:
        return None
    return Alias(value, keep=code.value if written.interned else None)


@rule(x.is_a(Function))
def refine_result(x: Function, ctx: Site) -> Function | None:
    """A definition whose body has changed declares all that is now known of its result."""
    is_sharper = x.body.ty is not x.ret_ty and is_subtype(x.body.ty, x.ret_ty)
    has_changed = not ctx.functions and x is not ctx.root
    return x.replace(ret_ty=x.body.ty) if is_sharper and has_changed else None


_ONE_ROUND = RuleSet(
    alias,
    inline_constant,
    rule(
        project.lhs, name="project_variable", when=lambda fields, i: type(fields[i]) is not Constant
    )(project.rhs),
    repack,
    settled_cast,
    impossible_cast,
    settle_outputs,
    refine_result,
    drop_orphans=False,
    order="bottom_up",
)


def canonicalize_bindings() -> RuleSet:
    """Remove aliases, projections of known tuples and settled casts, in one round as TVM does."""
    return _ONE_ROUND
