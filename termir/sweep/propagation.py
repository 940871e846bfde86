"""Substitution that infers types again: a forward sweep with no rules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar, cast, overload

from termir.ir import (
    Apply,
    Binding,
    Call,
    Expr,
    Function,
    SeqExpr,
    Size,
    Tuple,
    TupleGetItem,
    Type,
    Var,
    VarBinding,
    conflicts,
    is_subtype,
    seq,
)
from termir.rewrite.run import Plan, Run
from termir.term import Term, Variable, collector_paused, free_vars, substitute

from .driver import swept_forward
from .forms import is_atom, is_straight
from .site import State

V = TypeVar("V", bound=Variable)
T = TypeVar("T", bound=Term)
_STEPS = frozenset({Apply, Call, Tuple, TupleGetItem})
_NO_RULES = Plan(())


@overload
def propagate(term: Function, mapping: Mapping[V, Expr | Size]) -> Function: ...
@overload
def propagate(term: Expr, mapping: Mapping[V, Expr | Size]) -> Expr: ...
def propagate(term: Expr, mapping: Mapping[V, Expr | Size]) -> Expr:
    """Replace free variables or sizes, and infer again the type of all that depends on them.

    A variable whose type changes is replaced in its definition and all its uses together.
    """
    values: dict[Term, Expr] = {v: new for v, new in mapping.items() if isinstance(new, Expr)}
    sizes: dict[Term, Size] = {v: new for v, new in mapping.items() if not isinstance(new, Expr)}
    body = term.body if type(term) is Function else term
    with collector_paused():
        if is_straight(body) and all(map(is_atom, values.values())):
            known = _Straight(values, sizes)
            return known.function(term, body) if type(term) is Function else known.code(body)
        return by_sweep(term, values, sizes)


def by_sweep(term: Expr, values: Mapping[Term, Expr], sizes: Mapping[Term, Size]) -> Expr:
    state = State(term)
    state.renaming.replaced |= values
    state.renaming.sizes |= sizes
    return swept_forward(term, Run(_NO_RULES, None, int), state)


class _Straight(dict[Term, Term]):
    """What stands for each atom and type in straight-line code, which most models are.

    No scope can hide a variable there, so a plain loop gives the sweep's result in half the time.
    """

    def __init__(self, values: Mapping[Term, Expr], sizes: Mapping[Term, Size]) -> None:
        super().__init__(values)
        self.sizes = sizes

    def __missing__(self, term: Term) -> Term:
        used = free_vars(term) if term.interned else ()
        known = {var: self.sizes[var] if var in self.sizes else self[var] for var in used}
        self[term] = new = substitute(term, known)
        return new

    def of(self, term: T) -> T:
        return cast(T, self[term])

    def function(self, old: Function, body: SeqExpr) -> Function:
        params = tuple([self.declare(param, self.of(param.ty)) for param in old.params])
        new, ret_ty = self.code(body), self.of(old.ret_ty)
        if old.ret_ty is body.ty and conflicts(new.ty, ret_ty):  # it was only inferred
            ret_ty = new.ty
        return old.replace(params=params, body=new, ret_ty=ret_ty, attrs=self.of(old.attrs))

    def code(self, old: SeqExpr) -> Expr:
        blocks = [block.rebuild(tuple(map(self.binding, block.bindings))) for block in old.blocks]
        return seq(blocks, self.of(old.body))

    def binding(self, binding: Binding) -> Binding:
        var, old = binding.var, binding.value
        if type(old) in _STEPS:
            new_parts = tuple(map(self.__getitem__, parts := old.children()))
            value = old if new_parts == parts else old.rebuild(new_parts)
        else:
            value = self.of(old)
        if var.ty is value.ty:
            self[var] = var
            return binding if value is old else binding.replace(value=value)
        is_inferred = type(binding) is VarBinding and (
            var.ty is old.ty or (value is not old and is_subtype(value.ty, var.ty))
        )
        new = self.declare(var, value.ty if is_inferred else self.of(var.ty))
        return binding.replace(var=new, value=value)

    def declare(self, var: Var, ty: Type) -> Var:
        self[var] = new = var if ty is var.ty else var.replace(ty=ty)
        return new
