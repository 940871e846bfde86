"""`to_a_normal_form` (Flanagan et al., 1993) names every step; `to_graph_normal_form` none.

let %a = f(%x); let %b = g(%a, %a); %b   <==>   %0 = f(%x); g(%0, %0)
"""

from __future__ import annotations

from typing import Any

from termir import Module, RuleSet, Strategy, rule, wildcards
from termir.ir import (
    Binding,
    BindingBlock,
    Clause,
    Constant,
    DataflowBlock,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    PrimType,
    SeqExpr,
    ShapeType,
    Type,
    Var,
    VarBinding,
    is_subtype,
)
from termir.passes import Alias, Site, is_atom, is_flat
from termir.term import Term, postorder

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.dead_code import captured
from ..cleanup.normal_form import NORMAL_FORM, merge_blocks
from .common import terms_of

SMALL = 16
"""A value of no more nodes than this may be written out in several branches."""

_MANY = object()

v, e = wildcards("v e")


def is_a_normal(subject: Module | Term) -> bool:
    """Whether operands and results are atoms. A dataflow block has no place to name a branch."""
    for term in terms_of(subject):
        if type(term) is BindingBlock and not all(is_flat(b.value) for b in term.bindings):
            return False
        if type(term) is DataflowBlock:
            nested = [b.value for b in term.bindings if not is_flat(b.value)]
            if not all({If, Match} & set(map(type, postorder(value))) for value in nested):
                return False
        results = [
            getattr(body, "body", body) if type(body) is SeqExpr else body for body in _bodies(term)
        ]
        if not all(map(is_atom, results)):
            return False
    return True


def _bodies(term: Any) -> tuple[Expr, ...]:
    """The parts of a term that run only sometimes."""
    if type(term) is If:
        return term.then, term.otherwise
    return (term.body,) if type(term) in (Function, Clause) else ()


def to_a_normal_form() -> Strategy:
    """Bind every intermediate value to a variable, in the order in which it is computed."""
    return _A_NORMAL


def _can_move(binding: Binding, in_functions: set[Any]) -> bool:
    """Types may name a shape or a primitive value, and a declared type may say more."""
    var, value = binding.var, binding.value
    if var in in_functions and type(value) not in (Var, Constant, GlobalVar):
        return False  # a function might run often
    is_plain = type(binding) is VarBinding and type(var.ty) not in (ShapeType, PrimType)
    return is_plain and not value.effect and is_subtype(value.ty, var.ty)


def movable(root: Term) -> set[Var]:
    """The variables whose values can stand in their places without more work or much more code.

    That is so if one body or branch has all the uses, or if the value is small.
    """
    order = postorder(root, enter=lambda term: not isinstance(term, (Type, Var)))
    in_functions = captured(root)
    size: dict[Any, int] = {}
    free: set[Binding] = set()
    for term in order:
        if isinstance(term, Binding) and _can_move(term, in_functions):
            free.add(term)
            size[term.var] = size[term.value]
        parts = term.children() if term.interned and not isinstance(term, Type) else ()
        own = not isinstance(term, Type)
        size.setdefault(term, min(SMALL + 1, own + sum([size[part] for part in parts])))
    found = set()
    place: dict[Any, Any] = {root: root}
    for term in reversed(order):  # each term's users come before it
        here = place.get(term)
        parts = term.children() if term.interned and not isinstance(term, Type) else ()
        if isinstance(term, Binding):
            parts, there = (term.value,), place.get(term.var, here)
            if term in free and (there is not _MANY or size[term.value] <= SMALL):
                found.add(term.var)
                here = there
        bodies = _bodies(term)
        for index, part in enumerate(parts):
            at = (term, index) if part in bodies and (index or type(term) is not If) else here
            if place.setdefault(part, at) != at:
                place[part] = _MANY
    return found


@rule(VarBinding(v, e), when=lambda v, ctx: v in ctx.fact(movable))
def substitute_binding(e: Expr, ctx: Site) -> Alias:
    """let x = e; b  ==>  b[e/x], in which the copies of `e` are one node"""
    return Alias(e)


def is_graph_normal(subject: Module | Term) -> bool:
    roots = [f for _, f in subject.functions()] if isinstance(subject, Module) else [subject]
    return not any(map(movable, roots))


def to_graph_normal_form() -> Strategy:
    """Replace variables by their values, as shared nodes, wherever that repeats no work."""
    return _GRAPH_NORMAL


_A_NORMAL = NORMAL_FORM.described("to_a_normal_form", is_a_normal)
_GRAPH_NORMAL = (to_non_dataflow() >> RuleSet(merge_blocks, substitute_binding)).described(
    "to_graph_normal_form", is_graph_normal
)
