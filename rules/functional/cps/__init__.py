"""`to_cps` (Plotkin, 1975; Danvy and Filinski, 1992): no call returns; each passes its result on.

    def @f(%x) {                def @f(%x, %k) {
      let %y = @g(%x);   ==>      @g(%x, fn (%y) { %k(%y + 1) })
      %y + 1                    }
    }

On a program in A-normal form:

1. An analysis chooses the answer type, and what must stay in direct style (convention.py).
2. A translation gives every function a continuation, and every call a hole for one. That is one
   step, since all function types change (translation.py).
3. A rule fills each hole with the rest of its block (continuations.py).
"""

from __future__ import annotations

from termir import Module, RuleSet, Strategy, bottom_up, innermost, parse, sequence
from termir.ir import (
    ANY,
    Apply,
    Constructor,
    Expr,
    ExternFunc,
    Function,
    FuncType,
    GlobalVar,
    SeqExpr,
    UnsupportedError,
)
from termir.passes import Site, operands
from termir.term import Term, brief

from ...cleanup.dataflow import to_non_dataflow
from ...cleanup.normal_form import normalize
from ..common import arms, if_module_holds, terms_of
from ..function_values import (
    bound_name,
    eta,
    is_name,
    refuse_hidden_closures,
    reopen_closure,
    value_rules,
    without_types,
)
from .continuations import pass_the_rest
from .convention import is_foreign
from .translation import add_continuations


def _as_literal(value: Expr, ctx: Site) -> Expr:
    """A constructor or a function from outside takes no continuation, but a literal will."""
    if not is_name(value):
        return value
    if not isinstance(value.ty, FuncType) or value.ty.params is None:
        raise UnsupportedError(f"{brief(value)} is used as a value, so it needs parameter types")
    name = without_types(value)
    return value if isinstance(name, GlobalVar) and not is_foreign(ctx.lookup(name)) else eta(value)


def _names_as_values() -> list[Module]:
    text = """def @main(%x: int32) {
      let %f = Some[int32];
      (%f(%x), @map(Some, Cons(%x, Nil)), fn () { Some[int32] }()(%x))
    }"""
    return [parse(text)]


def only_tail_calls(module: Module) -> bool:
    """Whether each call of one of the program's functions is the last thing that is done."""
    ends_in_call: set[Term] = set()
    terms = terms_of(module)
    is_untyped = any(isinstance(term, Function) and _answers_any(term) for term in terms)
    for term in terms:
        if isinstance(term, Apply) and _must_be_last(term, module, is_untyped):
            ends_in_call.add(term)
        elif isinstance(term, Expr):
            first, last = _first_and_last(term)
            if not ends_in_call.isdisjoint(first):
                return False
            if not ends_in_call.isdisjoint(last):
                ends_in_call.add(term)
    return True


def _first_and_last(term: Expr) -> tuple[list[Expr], list[Expr]]:
    """The parts that an expression waits for, and those that are in tail position."""
    if not isinstance(term, SeqExpr):
        return [*operands(term)], arms(term)
    *before, last = term.bindings()
    values = [binding.value for binding in before]
    return (values, [last.value]) if last.var is term.body else ([*values, last.value], [term.body])


def _answers_any(function: Function) -> bool:
    k = function.params[-1].ty if function.params else None
    return isinstance(k, FuncType) and k.ret is ANY and function.ret_ty is ANY


def _must_be_last(call: Apply, module: Module, is_untyped: bool) -> bool:
    """Only a wrapper waits for a call: it has no continuation, and passes the identity.

    With `is_untyped` the answer type is `Any`, as it is whenever functions come from outside.
    """
    k = call.args[-1] if call.args else None
    if isinstance(k, Function) and k.params == (k.body,):
        return False
    if is_name(call.callee):
        return isinstance(call.callee, GlobalVar) and not is_foreign(module[call.callee.name])
    # A variable that gets no continuation holds a function from outside.
    answer = ANY if is_untyped else call.ty
    return k is not None and isinstance(k.ty, FuncType) and k.ty.ret is call.ty is answer


_TO_CPS = sequence(
    to_non_dataflow(),
    if_module_holds(
        (GlobalVar, Constructor, ExternFunc),
        RuleSet(bound_name, reopen_closure),
        innermost(
            value_rules("literal", _as_literal, examples=_names_as_values), keep_orphans=True
        ),
    ),
    normalize(),
    refuse_hidden_closures,
    add_continuations,
    bottom_up(pass_the_rest, keep_orphans=True),
).described("to_cps", only_tail_calls)


def to_cps() -> Strategy:
    """Give every function a continuation; wrappers keep the signatures of entry points."""
    return _TO_CPS
