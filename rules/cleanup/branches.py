"""A branch whose way is known is taken now.

match (Cons(1, %l)) { Nil => 0, Cons(%h, _) => %h }   ==>   let %h = 1; %h
"""

from __future__ import annotations

from typing import Any

from termir import RuleSet, rule, wildcards
from termir.ir import (
    Apply,
    Clause,
    Constant,
    Constructor,
    ConstructorPattern,
    Expr,
    If,
    Match,
    PrimValue,
    SizeExpr,
    Tuple,
    TuplePattern,
    Var,
    let,
)
from termir.passes import Site

from .bindings import holds_function

c, a, b, x, clauses, partial = wildcards("c a b x clauses partial")


@rule(If(c.is_a(Constant, PrimValue), a, b))
def known_condition(c: Constant | PrimValue, a: Expr, b: Expr) -> Expr | None:
    value = c.data if isinstance(c, Constant) else c.value
    return None if isinstance(value, SizeExpr) else a if value else b


@rule(If(c, a, b), when=lambda a, b: a is b)
def same_branches(a: Expr) -> Expr:
    return a


def match_pattern(pattern: Any, value: Expr, ctx: Site) -> list[tuple[Var, Expr]] | bool:
    """The bindings if the value surely matches; otherwise whether it still may."""
    bindings, is_sure = [], True
    stack = [(pattern, value, False)]
    while stack:
        pattern, value, is_copy = stack.pop()
        known = ctx.value(value)
        is_copy |= known is not value
        if isinstance(pattern, Var):
            bindings.append((pattern, value))
            is_sure &= not (is_copy and holds_function(value))
        elif type(pattern) is TuplePattern:
            count = len(pattern.fields)
            fields = known.fields if type(known) is Tuple else [value[i] for i in range(count)]
            stack += [(*pair, is_copy) for pair in zip(pattern.fields, fields)][::-1]
        elif type(pattern) is ConstructorPattern:
            if type(known) is not Apply or type(known.callee) is not Constructor:
                is_sure = False
            elif known.callee.name != pattern.constructor.name:
                return False
            else:
                stack += [(*pair, is_copy) for pair in zip(pattern.fields, known.args)][::-1]
    return bindings if is_sure else True


@rule(Match(x, clauses, partial))
def known_match(x: Expr, clauses: tuple[Clause, ...], ctx: Site) -> Expr | None:
    for clause in clauses:
        outcome = match_pattern(clause.pattern, x, ctx)
        if outcome is not False:
            return None if outcome is True else let(outcome, clause.body)
    return None


BRANCHES = RuleSet(known_condition, same_branches, known_match)
