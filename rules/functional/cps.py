"""`to_cps` (Plotkin, 1975; Danvy and Filinski, 1992): no call returns; each passes its result on.

    def @f(%x) {                def @f(%x, %k) {
      let %y = @g(%x);   ==>      @g(%x, fn (%y) { %k(%y + 1) })
      %y + 1                    }
    }

First every function gets a continuation and every call a hole for one, all at once, since the
types change (convention.py). Then one rule fills each hole with the rest of its block.
"""

from __future__ import annotations

from typing import Any

from termir import Module, RuleSet, Strategy, bottom_up, parse, rule, sequence, wildcards
from termir.ir import (
    Apply,
    Binding,
    Clause,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    SeqExpr,
    UnsupportedError,
    Var,
    VarBinding,
    let,
)
from termir.passes import Site, operands
from termir.rewrite import staged
from termir.term import Term, brief, postorder

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import NORMAL_FORM
from .common import terms_of
from .convention import Translation, is_foreign, is_hole
from .function_values import (
    bound_name,
    eta,
    is_name,
    refuse_hidden_closures,
    reopen_closure,
    value_rules,
    without_types,
)

(code,) = wildcards("code")

_NAMES_AS_VALUES = """def @main(%x: int32) {
  let %f = Some[int32];
  (%f(%x), @map(Some, Cons(%x, Nil)), fn () { Some[int32] }()(%x))
}"""


def _as_literal(value: Expr, ctx: Site) -> Expr:
    """A constructor or a function from outside takes no continuation, but a literal will."""
    if not is_name(value):
        return value
    if getattr(value.ty, "params", None) is None:
        raise UnsupportedError(f"{brief(value)} is used as a value, so it needs parameter types")
    name = without_types(value)
    return value if type(name) is GlobalVar and not is_foreign(ctx.lookup(name)) else eta(value)


def _arms(term: Any) -> list[Expr]:
    return [c.body for c in term.clauses] if type(term) is Match else [term.then, term.otherwise]


class Serious(dict[Term, bool]):
    """Whether a term is a call that lacks its continuation, or a branch or block that makes one.

    A block that branches share gets new variables in the sweep, so terms are judged on demand.
    """

    def __init__(self, root: Term) -> None:
        self.__missing__(root)

    def __missing__(self, root: Term) -> bool:
        for term in postorder(root, enter=lambda part: part not in self):
            if type(term) is Apply:
                self[term] = bool(term.args) and is_hole(term.args[-1])
            elif term in self:
                continue
            elif type(term) is SeqExpr:
                self[term] = any(self[binding.value] for binding in term.bindings())
            else:
                self[term] = type(term) in (If, Match) and any(self[arm] for arm in _arms(term))
        return self[root]


def _continuation(var: Var, rest: Expr, pure: bool) -> Expr:
    """fn (x) { rest }, or just k for fn (x) { k(x) }, so that a tail call stays one."""
    call: Any = rest
    if type(rest) is SeqExpr and len(bindings := rest.blocks[0].bindings) == 1:
        call = bindings[0].value if bindings[0].var is rest.body else None
    if type(call) is Apply and call.args == (var,) and type(call.function) is Var:
        return call.function
    return Function((var,), rest, pure=pure)


def _continued(value: Any, k: Expr) -> Expr:
    """f(a, _)            ==>  f(a, k)
    if (c) { a } else { b }  ==>  let j = k; if (c) { j(a) } else { j(b) }
    """
    if type(value) is Apply:
        return let((), Apply(value.function, (*value.args[:-1], k)))
    join = k if type(k) is Var else Var("join", k.ty)
    arms = [
        let(arm.bindings(), join(arm.body)) if type(arm) is SeqExpr else let((), join(arm))
        for arm in _arms(value)
    ]
    if type(value) is Match:
        clauses = tuple(Clause(clause.pattern, arm) for clause, arm in zip(value.clauses, arms))
        value = value.replace(clauses=clauses)
    else:
        value = If(value.cond, *arms)
    return let([] if join is k else [(join, k)], value)


def _makes_call(code: SeqExpr, ctx: Site) -> bool:
    return ctx.fact(Serious)[code]


@rule(code.is_a(SeqExpr), when=_makes_call, alone=False)
def pass_the_rest(code: SeqExpr, ctx: Site) -> Expr:
    """let x = s; rest  ==>  s, continued by fn (x) { rest }; from the last such x to the first"""
    waiting, pure = ctx.fact(Serious), ctx.functions[-1].pure
    rest, after = code.body, list[Binding]()
    for binding in reversed(list(code.bindings())):
        if not waiting[binding.value]:
            after.append(binding)
            continue
        var = binding.var
        if type(binding) is not VarBinding:
            value: Any = binding.value
            hole: Any = value.args[-1] if type(value) is Apply else None
            var = Var(var.name, value.ty if hole is None else hole.ty.params[0])
            after.append(binding.replace(value=var))
        rest = _continued(binding.value, _continuation(var, let(after[::-1], rest), pure))
        after = []
    return let(after[::-1], rest)


def only_tail_calls(module: Module) -> bool:
    """Whether each call of one of the program's functions is the last thing that is done.

    Only a wrapper waits for one: it has no continuation, and passes the identity.
    """
    calls: set[Any] = set()
    for term in terms_of(module):
        if type(term) is Apply and _must_be_last(term, module):
            calls.add(term)
        elif type(term) is SeqExpr:
            *before, last = term.bindings()
            values = [b.value for b in (before if last.var is term.body else [*before, last])]
            if not calls.isdisjoint(values):
                return False
            if last.value in calls or term.body in calls:
                calls.add(term)
        elif type(term) in (If, Match):
            calls.update([term] * (not calls.isdisjoint(_arms(term))))
        elif not calls.isdisjoint(operands(term)):
            return False
    return True


def _must_be_last(call: Apply, module: Module) -> bool:
    """A variable that gets no continuation holds a function from outside."""
    callee, k = call.callee, (None, *call.args)[-1]
    if type(k) is Function and k.params == (k.body,):
        return False
    if is_name(callee):
        return type(callee) is GlobalVar and not is_foreign(module[callee.name])
    return k is not None and type(k.ty) is FuncType and k.ty.ret is call.ty


_PASS = sequence(
    to_non_dataflow(),
    RuleSet(bound_name, reopen_closure),
    value_rules("literal", _as_literal, examples=lambda: [parse(_NAMES_AS_VALUES)]),
    NORMAL_FORM,
    staged(lambda module: Translation(refuse_hidden_closures(module)).install),
    bottom_up(RuleSet(pass_the_rest, drop_orphans=False)),
).described("to_cps", only_tail_calls)


def to_cps() -> Strategy:
    """Give every function a continuation; wrappers keep the signatures of entry points."""
    return _PASS
