"""`normalize`: Relax's normal form, in which every operand and every result is an atom.

f(g(%x), let %y = h(%x); %y)   ==>   let %y = h(%x); let %a = g(%x); let %b = f(%a, %y); %b
"""

from __future__ import annotations

from termir import Module, Strategy, innermost, rule, sequence, wildcards
from termir.ir import Binding, Expr, Function, seq
from termir.passes import Nested, Result, Site, is_atom, is_flat, is_straight
from termir.rewrite import staged
from termir.term import Term

b, e = wildcards("b e")

merge_blocks = rule("merge_blocks", Nested(e), e)


@rule(b.is_a(Binding), when=lambda b: not is_flat(b.value))
def name_operands(b: Binding, ctx: Site) -> Expr:
    return ctx.flatten(b.value)


@rule(Result(e), when=lambda e: not is_atom(e))
def name_result(e: Expr, ctx: Site) -> Expr:
    return ctx.bind(e, "gv")


NORMAL_FORM = innermost(merge_blocks, name_operands, name_result, keep_orphans=True)


def _is_plainly_normal(function: Function) -> bool:
    """Whether a glance shows it, as it does for most models: flat steps, with no scope in any."""
    body = function.body
    return seq(body.blocks, body.body) is body if is_straight(body) else is_atom(body)


def _rules_for(program: Module | Term) -> Strategy:
    functions = program.functions() if isinstance(program, Module) else None
    is_done = functions is not None and all(_is_plainly_normal(f) for _, f in functions)
    return sequence() if is_done else NORMAL_FORM


_NORMALIZE = staged(_rules_for, NORMAL_FORM)


def normalize() -> Strategy:
    """Give every intermediate value a name, in flat blocks."""
    return _NORMALIZE
