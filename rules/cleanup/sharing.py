"""`eliminate_common_subexpr`: a pure value that is in scope is not computed again.

let %a = f(%x); let %b = f(%x); g(%b)   ==>   let %a = f(%x); let %b = %a; g(%a)
"""

from __future__ import annotations

from termir import Strategy, innermost, rule, wildcards
from termir.ir import Apply, Call, Expr, MatchCast, Var, VarBinding, tensors_in
from termir.passes import Alias, Site, is_atom

v, e = wildcards("v e")


@rule(VarBinding(v, e))
def repeated_binding(e: Expr, ctx: Site) -> Alias | None:
    first = ctx.available.get(e)
    return None if first is None else Alias(first, keep=first)


@rule(MatchCast(v, e, ()))
def repeated_cast(v: Var, e: Expr, ctx: Site) -> Alias | None:
    first = ctx.available.get((e, v.ty))
    return None if first is None else Alias(first, keep=first)


repeated_call = rule(
    "repeated_call",
    VarBinding(v, e),
    repeated_binding.rhs,
    when=lambda e: isinstance(e, (Call, Apply)),
)


@rule(e)
def common_subexpression(e: Expr, ctx: Site) -> Var | None:
    """As `repeated_binding`, wherever the value stands. An operator may need a literal as it is."""
    first = ctx.available.get(e)
    return None if first is None or (is_atom(e) and not tensors_in(e.ty)) else first


_SETS = {
    False: innermost(repeated_binding, repeated_cast, keep_orphans=True),
    True: innermost(repeated_call, keep_orphans=True),
}


def eliminate_common_subexpr(call_only: bool = False) -> Strategy:
    """Bind a repeated pure value to the variable that first held it."""
    return _SETS[bool(call_only)]
