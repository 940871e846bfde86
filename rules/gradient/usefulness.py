"""Usefulness: the leaves on which the target depends differentiably. Only those get cotangents.

The pullback of a call or a branch takes and returns whole tuples, with zeros where nothing flows.
Such a zero must go no further, since times an infinite slope it would be NaN:

    def @first(%a, %b) { %a }     @first(%x, sqrt(%x))   has the slope 1 at 0
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import compress
from typing import TypeAlias

from termir.ir import (
    Apply,
    Call,
    Expr,
    Function,
    GlobalVar,
    If,
    Match,
    Module,
    Tuple,
    TupleGetItem,
    Type,
    Var,
)
from termir.ops.operands import flat
from termir.term import Task, binders, trampoline

from ..functional.common import bindings_and_result
from .analysis import inputs
from .leaves import field, leaf_pairs, leaves

Mask: TypeAlias = tuple[bool, ...]
"""Which of a value's leaves are useful."""
_Key: TypeAlias = tuple[str, Mask]
"""A function, and the useful leaves of its result."""


def mask_of(value: Expr, useful: set[Expr]) -> Mask:
    return tuple([leaf in useful for leaf in leaves(value)])


class Usefulness:
    """A backward analysis. What a function needs of its parameters is a least fixpoint."""

    def __init__(
        self,
        module: Module,
        flatten: Callable[[Function], Function],
        holds_floats: Callable[[Type], bool],
    ) -> None:
        self.module, self.flatten, self.holds_floats = module, flatten, holds_floats
        self._needs: dict[_Key, set[Expr]] = {}
        """The useful leaves of the parameters, as far as they have been found."""
        self._visited: set[_Key] = set()
        self._growths = 0

    def of(self, body: Expr, targets: Iterable[Expr]) -> set[Expr]:
        """The useful leaves in a flat body, given those that are useful at its end."""
        targets = list(targets)
        while True:
            useful, growths = set(targets), self._growths
            trampoline(self._block(body, useful))
            if growths == self._growths:
                return useful
            self._visited.clear()

    def of_function(self, function: Function, mask: Mask) -> set[Expr]:
        return self.of(function.body, _results(function, mask))

    def _block(self, block: Expr, useful: set[Expr]) -> Task[None]:
        for binding in reversed(bindings_and_result(block)[0]):
            var, value = binding.var, binding.value
            if useful.isdisjoint(leaves(var)) or not self.holds_floats(var.ty):
                continue
            match value:
                case Var() | Tuple():
                    _pass_on(var, value, useful)
                case TupleGetItem(whole, index):
                    _pass_on(var, field(whole, index), useful)
                case If(_, then, otherwise):
                    yield from self._branches(var, [then, otherwise], useful)
                case Match(subject, clauses):
                    yield from self._branches(var, [clause.body for clause in clauses], useful)
                    bound = [v for clause in clauses for v in binders(clause) if isinstance(v, Var)]
                    if not useful.isdisjoint(leaves(Tuple(tuple(bound)))):
                        useful.update(leaves(subject))
                case Apply(GlobalVar(name), args) if isinstance(f := self.module[name], Function):
                    needs = yield from self._function((name, mask_of(var, useful)), self.flatten(f))
                    for param, arg in zip(self.flatten(f).params, args):
                        _pass_on(param, arg, useful, needs)
                case Call(op) if op.gradient is flat:
                    pass
                case _:
                    useful.update(leaves(Tuple(tuple(inputs(value)))))

    def _branches(self, var: Var, branches: list[Expr], useful: set[Expr]) -> Task[None]:
        for branch in branches:
            _pass_on(var, bindings_and_result(branch)[1], useful)
            yield self._block(branch, useful)

    def _function(self, key: _Key, function: Function) -> Task[set[Expr]]:
        """A recursive call gets what is known so far, so this goes on until that is all."""
        needs = self._needs.setdefault(key, set())
        if key in self._visited:
            return needs
        self._visited.add(key)
        while True:
            useful = set(_results(function, key[1]))
            yield self._block(function.body, useful)
            if needs.issuperset(found := useful.intersection(leaves(Tuple(function.params)))):
                return needs
            needs |= found
            self._growths += 1


def _results(function: Function, mask: Mask) -> list[Expr]:
    """All of them, if the caller sees the result under a type with other leaves."""
    found = leaves(bindings_and_result(function.body)[1])
    return list(compress(found, mask)) if len(found) == len(mask) else found


def _pass_on(new: Expr, old: Expr, useful: set[Expr], known: set[Expr] | None = None) -> None:
    """`new` is another name for `old`. `known` has its useful leaves, if `useful` does not."""
    for part, source in leaf_pairs(new, old):
        if not (useful if known is None else known).isdisjoint(leaves(part)):
            useful.update(leaves(source))
