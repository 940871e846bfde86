"""The shapes of expressions that decide where they may be placed."""

from __future__ import annotations

from collections.abc import Callable
from operator import is_
from typing import TypeGuard, TypeVar

from termir.ir import (
    Apply,
    Call,
    Constructor,
    DataflowVar,
    Expr,
    Function,
    If,
    Instantiate,
    Match,
    MatchCast,
    SeqExpr,
    Tuple,
    TupleGetItem,
)
from termir.term import Term, Variable, free_vars, postorder

E = TypeVar("E", bound=Expr)

_COMPUTED = frozenset({Call, Apply, TupleGetItem, If, Match, SeqExpr, Function})
_WRAPPERS = frozenset({Tuple, Instantiate})


def operands(term: Term) -> tuple[Expr, ...]:
    """The parts of an expression that are evaluated whenever it is. They lead its children."""
    if type(term) is Call:
        return term.args
    read = _OPERANDS.get(type(term))
    return () if read is None else read(term)


_OPERANDS: dict[type[Term], Callable[..., tuple[Expr, ...]]] = {
    Apply: lambda call: (call.function, *call.args),
    If: lambda branch: (branch.cond,),
    Instantiate: lambda instance: (instance.function,),
    Match: lambda match: (match.value,),
    Tuple: lambda whole: whole.fields,
    TupleGetItem: lambda item: (item.value,),
}


def with_operands(expr: E, new: tuple[Expr, ...]) -> E:
    """The expression over other operands."""
    old = expr.children()
    return expr if all(map(is_, new, old)) else expr.rebuild(new + old[len(new) :])


def is_atom(expr: Expr) -> bool:
    """Whether it computes nothing: a variable, a literal, a name, or a tuple of these."""
    if type(expr) not in _WRAPPERS:
        return type(expr) not in _COMPUTED
    parts = postorder(expr, enter=lambda part: type(part) in _WRAPPERS)
    return _COMPUTED.isdisjoint(map(type, parts))


def is_flat(expr: Expr) -> bool:
    """Whether it may be the value of a binding in A-normal form."""
    for part in operands(expr):
        if part.interned and not is_atom(part):
            return False
    return type(expr) is not SeqExpr


def is_straight(code: Expr) -> TypeGuard[SeqExpr]:
    """Whether it is flat steps and then an atom, with no branch and no function among them."""
    if type(code) is not SeqExpr:
        return False
    values = [binding.value for block in code.blocks for binding in block.bindings]
    has_scope = not {If, Match, Function}.isdisjoint(map(type, values))
    return not has_scope and all(map(is_flat, values)) and is_atom(code.body)


def is_value(expr: Expr) -> bool:
    """Whether using it again, even inside a function, repeats no work."""
    if type(expr) is Apply:
        return type(expr.callee) is Constructor and is_flat(expr)
    return type(expr) is Function or is_atom(expr)


def uses_dataflow_var(expr: Expr) -> bool:
    if not expr.interned:
        return type(expr) is DataflowVar
    return DataflowVar in map(type, expr.children()) or DataflowVar in map(type, free_vars(expr))


def has_control_flow(expr: Expr) -> bool:
    """Whether placing it in a block would bind an `if` or a `match` there."""
    stack = [expr]
    while stack:
        part = stack.pop()
        if type(part) is If or type(part) is Match:
            return True
        if type(part) is SeqExpr:
            stack += [part.body, *(binding.value for binding in part.bindings())]
    return False


def bound_by(term: SeqExpr) -> list[Variable]:
    """The variables and sizes that the blocks bind."""
    bound: list[Variable] = []
    for block in term.blocks:
        for binding in block.bindings:
            bound.append(binding.var)
            if type(binding) is MatchCast:
                bound += binding.sizes
    return bound
