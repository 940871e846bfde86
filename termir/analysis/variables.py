"""Where variables are bound, what they are bound to, and who uses them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from termir import term as terms
from termir.ir import Binding, Clause, Expr, Function, Module, SeqExpr, Type, Var
from termir.term import Term, TermirError, Variable, brief, postorder, reach

Subject: TypeAlias = Module | Term


def roots(subject: Subject) -> list[Term]:
    """The functions of a module; or a term alone."""
    if isinstance(subject, Module):
        return [definition for _, definition in subject.definitions]
    if not isinstance(subject, Term):
        raise TermirError(f"expected a module or a term, found {brief(subject)}")
    return [subject]


def free_vars(subject: Subject) -> tuple[Variable, ...]:
    """The variables, sizes included, that are used and not bound, in order of first use."""
    return tuple({var: None for root in roots(subject) for var in terms.free_vars(root)})


def bound_vars(subject: Subject) -> tuple[Variable, ...]:
    """The variables, sizes included, that are bound anywhere; inner scopes come first."""
    return tuple({var: None for root in roots(subject) for var in terms.bound_vars(root)})


def bindings(subject: Subject) -> list[Binding]:
    """Every binding in order, those inside a value before the one that holds it."""
    return [term for term in postorder(*roots(subject)) if isinstance(term, Binding)]


def var_to_value(subject: Subject) -> dict[Var, Expr]:
    """The value of each variable that a binding defines."""
    return {binding.var: binding.value for binding in bindings(subject)}


def def_use(subject: Subject) -> dict[Var, list[Term]]:
    """The users of each variable, in order; an unused one has none.

    A user is the innermost `Binding` that mentions the variable, or the `SeqExpr` or `Function`
    whose result does, or else the subject itself.
    """
    order = postorder(*roots(subject))
    users: dict[Var, list[Term]] = {term: [] for term in order if isinstance(term, Var)}
    for term in order:
        match term:
            case Binding(var, value):
                parts: list[Term] = [var.ty, value]
            case SeqExpr(body=result) | Function(body=result):
                parts = [result]
            case _:
                parts = [term] if term is subject else []
        for used in reach(parts, _evaluated_here) if parts else ():
            if isinstance(used, Var):
                users[used].append(term)
    return users


def _evaluated_here(term: Term) -> Sequence[Term]:
    """The parts of a term, leaving out the scopes inside it that are users themselves."""
    match term:
        case Clause(_, body):
            return [body]
        case Type():
            return terms.free_vars(term) if term.is_open else ()
    return term.children() if term.interned and not term.is_scope else ()
