"""The rule that fills the hole in each call with the rest of the call's block."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from termir import rule, wildcards
from termir.ir import (
    Apply,
    Binding,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    If,
    Match,
    MatchCast,
    SeqExpr,
    Var,
    let,
)
from termir.passes import Site
from termir.term import Task, Term, visitor

from ..common import arms

(code,) = wildcards("code")

_HOLE = "<continuation>"


def hole(ty: FuncType) -> Expr:
    """What a call takes as its continuation until that is known."""
    return ExternFunc(_HOLE, ty)


def passed_to(k: Var, body: Expr) -> Expr:
    """let ...; e  ==>  let ...; k(e)"""
    return let(body.bindings(), k(body.body)) if isinstance(body, SeqExpr) else let((), k(body))


@visitor
def _has_hole(term: Term) -> Task[bool]:
    """Whether it is a call that lacks its continuation, or a branch or block that makes one."""
    match term:
        case Apply(_, (*_, ExternFunc(symbol))):
            return symbol == _HOLE
        case SeqExpr():
            return any((yield [binding.value for binding in term.bindings()]))
        case If() | Match():
            return any((yield arms(term)))
    return False


def _hole_finder(root: Term) -> Callable[[Term], bool]:
    """It judges terms on demand, since a block that branches share gets new variables in each."""
    return partial(_has_hole, memo={})


def _continuation(var: Var, rest: Expr, pure: bool) -> Expr:
    """fn (x) { rest }, or just k for fn (x) { k(x) }, so that a tail call stays one."""
    match rest:
        case SeqExpr((block,), result) if [b.var for b in block.bindings] == [result]:
            call = block.bindings[0].value
        case _:
            call = rest
    if isinstance(call, Apply) and call.args == (var,) and isinstance(call.function, Var):
        return call.function
    return Function((var,), rest, pure=pure)


def _continued(value: Expr, k: Expr) -> Expr:
    """f(a, _)               ==>  f(a, k)
    if (c) { a } else { b }  ==>  let j = k; if (c) { j(a) } else { j(b) }
    """
    join = k if isinstance(k, Var) else Var("join", k.ty)
    match value:
        case Apply(function, args):
            return let((), function(*args[:-1], k))
        case If(cond, then, otherwise):
            value = If(cond, passed_to(join, then), passed_to(join, otherwise))
        case Match(_, clauses):
            joined = [clause.replace(body=passed_to(join, clause.body)) for clause in clauses]
            value = value.replace(clauses=tuple(joined))
    return let([] if join is k else [(join, k)], value)


def _result_variable(cast: MatchCast) -> Var:
    """A variable for the value before the cast. A call's own type is by now the answer type."""
    match cast.value:
        case Apply(_, (*_, ExternFunc(_, FuncType((result,))))):
            return Var(cast.var.name, result)
    return Var(cast.var.name, cast.value.ty)


@rule(code.is_a(SeqExpr), when=lambda code, ctx: ctx.fact(_hole_finder)(code), alone=False)
def pass_the_rest(code: SeqExpr, ctx: Site) -> Expr:
    """let x = s; rest  ==>  s, continued by fn (x) { rest }; from the last such x to the first"""
    has_hole, pure = ctx.fact(_hole_finder), ctx.functions[-1].pure
    rest, after = code.body, list[Binding]()
    for binding in reversed(list(code.bindings())):
        if not has_hole(binding.value):
            after.append(binding)
            continue
        var = binding.var
        if isinstance(binding, MatchCast):
            var = _result_variable(binding)
            after.append(binding.replace(value=var))
        rest = _continued(binding.value, _continuation(var, let(after[::-1], rest), pure))
        after = []
    return let(after[::-1], rest)
