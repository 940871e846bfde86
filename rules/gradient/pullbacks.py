"""How a pullback is held as a value: as a function, or in the one way that TVM can compile.

TVM cannot call a function that it took out of a tuple, but it can invoke such a closure:

    fn (%d) { (%d * %e,) }   ==>   make_closure(@pullback, (%e,))
"""

from __future__ import annotations

from termir import ops
from termir.analysis import reachable
from termir.ir import (
    ANY,
    DataType,
    Expr,
    Function,
    Match,
    MatchCast,
    RefType,
    Tuple,
    Type,
    Var,
    erase,
    let,
)
from termir.passes import holds
from termir.term import free_vars

from ..functional.captures import closed_over
from .definitions import Definitions


class Pullbacks:
    """As ordinary functions."""

    def type_of(self, signature: Type) -> Type:
        return signature

    def make(self, pullback: Function) -> Expr:
        return pullback

    def call(self, pullback: Expr, cotangent: Expr, result: Type) -> Expr:
        return pullback(cotangent)


class RelaxClosures(Pullbacks):
    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions

    def type_of(self, signature: Type) -> Type:
        return ANY

    def make(self, pullback: Function) -> Expr:
        """What is captured comes after the cotangent, whose type therefore cannot name it."""
        closed, captured = closed_over(pullback)
        *others, old = closed.params
        seed = Var(old.name, erase(old.ty, [v for v in free_vars(old.ty) if isinstance(v, Var)]))
        lifted = closed.replace(params=(seed, *others), body=let([(old, seed)], closed.body))
        name = self.definitions.function(lifted, "pullback", lifted.ty, lambda: lifted)
        return ops.make_closure(name, Tuple(tuple(captured)))

    def call(self, pullback: Expr, cotangent: Expr, result: Type) -> Expr:
        """TVM forgets a call's declared type when it lowers it, so a cast says it instead."""
        answer, shares = Var("answer", ANY), Var("shares", result)
        call = ops.invoke_pure_closure(pullback, Tuple((cotangent,)), ty_args=(ANY,))
        return let([(answer, call), MatchCast(shares, answer)], shares)


def pullbacks_for(definitions: Definitions, entry: str, is_public: bool) -> Pullbacks:
    """Relax's closures for a function that has a symbol and uses nothing that Relax lacks."""
    module = definitions.module
    used = [module[name] for name in reachable(module, entry)]
    is_relax = is_public and not any(holds(part, DataType, RefType, Match) for part in used)
    return RelaxClosures(definitions) if is_relax else Pullbacks()
