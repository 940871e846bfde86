"""`normalize`: Relax's normal form, in which every operand and every result is an atom.

f(g(%x), let %y = h(%x); %y)   ==>   let %y = h(%x); let %a = g(%x); let %b = f(%a, %y); %b
"""

from __future__ import annotations

from termir import Strategy, innermost, rule, wildcards
from termir.ir import Binding, Expr
from termir.passes import Nested, Result, Site, is_atom, is_flat

b, e = wildcards("b e")

merge_blocks = rule("merge_blocks", Nested(e), e)


@rule(b.is_a(Binding), when=lambda b: not is_flat(b.value))
def name_operands(b: Binding, ctx: Site) -> Expr:
    return ctx.flatten(b.value)


@rule(Result(e), when=lambda e: not is_atom(e))
def name_result(e: Expr, ctx: Site) -> Expr:
    return ctx.bind(e, "gv")


NORMAL_FORM = innermost(merge_blocks, name_operands, name_result, keep_orphans=True)


def normalize() -> Strategy:
    """Give every intermediate value a name, in flat blocks."""
    return NORMAL_FORM
