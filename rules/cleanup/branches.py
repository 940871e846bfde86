"""A branch whose way is known is taken now.

match (Cons(1, %l)) { Nil => 0, Cons(%h, _) => %h }   ==>   let %h = 1; %h
"""

from __future__ import annotations

from collections.abc import Iterable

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
from termir.term import Term

from .bindings import holds_function

c, a, b, x, clauses, partial = wildcards("c a b x clauses partial")


@rule(If(c.is_a(Constant, PrimValue), a, b))
def known_condition(c: Constant | PrimValue, a: Expr, b: Expr) -> Expr | None:
    value = c.data if isinstance(c, Constant) else c.value
    return None if isinstance(value, SizeExpr) else a if value else b


@rule(If(c, a, b), when=lambda a, b: a is b)
def same_branches(a: Expr) -> Expr:
    return a


def match_pattern(pattern: Term, value: Expr, ctx: Site) -> list[tuple[Var, Expr]] | bool:
    """The bindings if the value surely matches; otherwise whether it still may."""
    bindings, is_sure = [], True
    stack = [(pattern, value, False)]
    while stack:
        pattern, value, is_copy = stack.pop()
        known = ctx.value(value)
        is_copy |= known is not value
        parts: Iterable[tuple[Term, Expr]] = ()
        match pattern, known:
            case Var() as var, _:
                bindings.append((var, value))
                is_sure &= not (is_copy and holds_function(value))
            case TuplePattern(patterns), Tuple(fields):
                parts = zip(patterns, fields)
            case TuplePattern(patterns), _:
                parts = [(part, value[i]) for i, part in enumerate(patterns)]
            case ConstructorPattern(wanted, patterns), Apply(callee=Constructor(name), args=args):
                if name != wanted.name:
                    return False
                parts = zip(patterns, args)
            case ConstructorPattern(), _:
                is_sure = False
        stack += [(*pair, is_copy) for pair in parts][::-1]
    return bindings if is_sure else True


@rule(Match(x, clauses, partial))
def known_match(x: Expr, clauses: tuple[Clause, ...], ctx: Site) -> Expr | None:
    for clause in clauses:
        outcome = match_pattern(clause.pattern, x, ctx)
        if outcome is not False:
            return None if outcome is True else let(outcome, clause.body)
    return None


BRANCHES = RuleSet(known_condition, same_branches, known_match)
