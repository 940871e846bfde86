"""`canonicalize_bindings`: a name for something that already has one goes.

let %y = %x; let %t = (%y, %z); f(%t.0)   ==>   let %t = (%x, %z); f(%x)
"""

from __future__ import annotations

from termir import RuleSet, Strategy, bottom_up, rule, wildcards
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
from termir.term import Term, postorder, substitute

from .dead_code import captured

v, x, t, i, fields, sizes, code = wildcards("v x t i fields sizes code")


def is_data(term: Term) -> bool:
    """Whether it builds a tuple or a value of a data type."""
    match term:
        case Tuple() | Apply(callee=Constructor()):
            return True
    return False


def holds_function(value: Expr) -> bool:
    """Whether a tuple or data value has a function literal in it, which a copy would repeat."""
    return Function in map(type, postorder(value, enter=is_data))


@rule(VarBinding(v, x.is_a(Var)))
def alias(x: Var) -> Alias:
    return Alias(x)


@rule(VarBinding(v, x.is_a(Constant)))
def constant_alias(x: Constant) -> Alias:
    return Alias(x)


@rule(TupleGetItem(Named(Tuple(fields), t), i))
def project(t: Expr, fields: tuple[Expr, ...], i: int) -> Expr | None:
    """(a, b).0 = a"""
    return fields[i] if t.interned or not holds_function(fields[i]) else None


@rule(Tuple((TupleGetItem(t, 0), *fields)))
def repack(t: Expr, fields: tuple[Expr, ...], ctx: Site) -> Expr | None:
    """(t.0, t.1) = t"""
    if not isinstance(t.ty, TupleType) or len(t.ty.fields) != 1 + len(fields):
        return None
    return t if all(ctx.value(f) is t[i] for i, f in enumerate(fields, 1)) else None


@rule(MatchCast(v, x, sizes))
def certain_cast(v: Var, x: Expr, sizes: tuple[SizeVar, ...]) -> Alias | None:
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
    if conflicts(x.ty, v.ty) and len(ctx.functions) == 1 and not ctx.in_branch:
        raise ImpossibleCast(f"the cast of a {x.ty} to {v.ty} can never succeed", v.span)


@rule(code.is_a(SeqExpr))
def exact_outputs(code: SeqExpr) -> Rebind | None:
    """The outputs of a dataflow block are the values that are used after it, and no others."""
    changes: dict[Var, Var] = {}
    used: set[Term] = set()
    unread: list[Term] = [code.body]
    for block in reversed(code.blocks):
        if isinstance(block, DataflowBlock):
            used.update(postorder(*unread, enter=lambda part: part not in used))
            unread.clear()
            changes |= _outputs(block, used)
        unread.append(block)
    return Rebind(changes) if changes else None


def _outputs(block: DataflowBlock, used: set[Term]) -> dict[Var, Var]:
    """Unused outputs become local, and a local that an output merely copies becomes that output."""
    outputs = [binding for binding in block.bindings if not isinstance(binding.var, DataflowVar)]
    unused = [binding.var for binding in outputs if binding.var not in used]
    in_functions = captured(block) if unused else ()
    changes: dict[Var, Var] = {
        var: DataflowVar(var.name, var.ty, var.span) for var in unused if var not in in_functions
    }
    kept = [
        binding.var
        for binding in outputs
        if not binding.value.interned and binding.var not in changes
    ]
    copied: dict[Var, Var] = {
        b.var: b.value
        for b in (block.bindings if kept else ())
        if isinstance(b, VarBinding) and isinstance(b.value, Var)
    }
    for output in kept:
        source = output
        while isinstance(copied.get(source), DataflowVar) or copied.get(source) in changes:
            source = copied.pop(source)
        if source is not output and is_subtype(source.ty, output.ty):
            changes[source] = Var(output.name, source.ty, source.span)
    return changes


BINDINGS = RuleSet(alias, constant_alias, project, repack, certain_cast, exact_outputs)


@rule(Named(VarBinding(v, x.is_a(Constant) | TupleGetItem(Tuple(fields), i)), code))
def inline_constant(
    code: VarBinding, x: Constant | None, fields: tuple[Expr, ...], i: int, ctx: Site
) -> Alias | None:
    """As `constant_alias`, but only a binding that was an alias goes."""
    value = fields[i] if x is None else x
    written = ctx.fact(var_to_value).get(code.var) if isinstance(value, Constant) else None
    if written is None:
        return None
    return Alias(value, keep=code.value if written.interned else None)


project_variable = rule(
    "project_variable",
    project.lhs,
    project.rhs,
    when=lambda fields, i: not isinstance(fields[i], Constant),
)


@rule(x.is_a(Function))
def refine_result(x: Function, ctx: Site) -> Function | None:
    """A definition whose body has changed declares all that is now known of its result."""
    is_sharper = x.body.ty is not x.ret_ty and is_subtype(x.body.ty, x.ret_ty)
    has_changed = not ctx.functions and x is not ctx.root
    return x.replace(ret_ty=x.body.ty) if is_sharper and has_changed else None


_ONE_ROUND = bottom_up(
    alias,
    inline_constant,
    project_variable,
    repack,
    certain_cast,
    impossible_cast,
    exact_outputs,
    refine_result,
    keep_orphans=True,
)


def canonicalize_bindings() -> Strategy:
    """Remove aliases, projections of known tuples and certain casts, in one round as TVM does."""
    return _ONE_ROUND
