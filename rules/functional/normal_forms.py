"""`to_a_normal_form` (Flanagan et al., 1993) names every step; `to_graph_normal_form` none.

let %a = f(%x); let %b = g(%a, %a); %b   <==>   %0 = f(%x); g(%0, %0)
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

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
from termir.passes import Alias, holds, is_atom, is_flat
from termir.term import Term, free_vars, postorder

from ..cleanup.dataflow import to_non_dataflow
from ..cleanup.normal_form import merge_blocks, normalize
from .common import functions_of, terms_of

SMALL = 16
"""A value of no more nodes than this may be written out in several branches."""

v, e = wildcards("v e")


def is_a_normal(subject: Module | Term) -> bool:
    """Whether operands and results are atoms. A dataflow block has no place to name a branch."""

    def is_normal(term: Term) -> bool:
        match term:
            case BindingBlock(bindings):
                return all(is_flat(b.value) for b in bindings)
            case DataflowBlock(bindings):
                return all(is_flat(b.value) or holds(b, If, Match) for b in bindings)
        return all(is_atom(e.body if isinstance(e, SeqExpr) else e) for e in _bodies(term))

    return all(map(is_normal, terms_of(subject)))


def _bodies(term: Term) -> list[Expr]:
    """The children of a term that run only sometimes."""
    if isinstance(term, If):
        return [term.then, term.otherwise]
    return [term.body] if isinstance(term, (Function, Clause)) else []


def to_a_normal_form() -> Strategy:
    """Bind every intermediate value to a variable, in the order in which it is computed."""
    return _A_NORMAL


def _can_move(binding: Binding, in_functions: Container[Term]) -> bool:
    """Types may name a shape or a primitive value, and a declared type may say more."""
    var, value = binding.var, binding.value
    if var in in_functions and type(value) not in (Var, Constant, GlobalVar):
        return False  # a function might run often
    is_plain = isinstance(binding, VarBinding) and not isinstance(var.ty, (ShapeType, PrimType))
    return is_plain and not value.effect and is_subtype(value.ty, var.ty)


def _sizes(parts: Mapping[Term, Sequence[Term]], moving: Container[Term]) -> dict[Term, int]:
    """The nodes in each term, up to just over `SMALL`, once these bindings' values are put in."""
    size: dict[Term, int] = {}
    for term, inner in parts.items():
        nodes = 1 + sum([size[part] for part in inner]) if inner else not isinstance(term, Type)
        size[term] = min(SMALL + 1, nodes)
        if term in moving and isinstance(term, Binding):
            size[term.var] = size[term.value]
    return size


def movable(root: Term) -> set[Var]:
    """The variables whose values can stand in their places without more work or much more code.

    That is so if one body or branch has all the uses, or if the value is small.
    """
    order = postorder(root, enter=lambda term: not isinstance(term, (Var, Type)))
    parts = {term: () if isinstance(term, (Var, Type)) else term.children() for term in order}
    functions = [term for term in order[:-1] if type(term) is Function]
    in_functions = {var for function in functions for var in free_vars(function)}
    free = {term for term in order if isinstance(term, Binding) and _can_move(term, in_functions)}
    size, found = _sizes(parts, free), set()
    # The body or branch that has all of a term's uses: its parent and position. None if several do.
    place: dict[Term, tuple[Term, int] | None] = {root: (root, -1)}
    for term in reversed(order):  # each term's users come before it
        if not (inner := parts[term]):
            continue
        here, bodies = place.get(term, (root, -1)), []
        if isinstance(term, Binding):
            inner, there = (term.value,), place.get(term.var, here)
            if term in free and (there is not None or size[term.value] <= SMALL):
                found.add(term.var)
                here = there
        else:
            bodies = _bodies(term)
        for index, part in enumerate(inner):
            is_body = part in bodies and not (index == 0 and isinstance(term, If))
            at = (term, index) if is_body else here
            if place.setdefault(part, at) != at:
                place[part] = None
    return found


@rule(VarBinding(v, e), when=lambda v, ctx: v in ctx.fact(movable))
def substitute_binding(e: Expr) -> Alias:
    """let x = e; b  ==>  b[e/x], in which the copies of `e` are one node"""
    return Alias(e)


def is_graph_normal(subject: Module | Term) -> bool:
    return not any(map(movable, functions_of(subject)))


def to_graph_normal_form() -> Strategy:
    """Replace variables by their values, as shared nodes, wherever that repeats no work."""
    return _GRAPH_NORMAL


_A_NORMAL = normalize().described("to_a_normal_form", is_a_normal)
_GRAPH_NORMAL = (to_non_dataflow() >> RuleSet(merge_blocks, substitute_binding)).described(
    "to_graph_normal_form", is_graph_normal
)
