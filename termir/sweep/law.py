"""What the engine checks of every firing on a tensor program, before it accepts it."""

from __future__ import annotations

from functools import cache, lru_cache, singledispatch

import numpy as np

from termir.ir import (
    Binding,
    Block,
    DataflowBlock,
    Expr,
    ExternFunc,
    Function,
    MatchCast,
    PrimFunc,
    SeqExpr,
    TensorType,
    Type,
    conflicts,
    const,
    is_subtype,
    sizes,
)
from termir.ir.relations import size_pairs
from termir.term import Term, TermirError, brief

from .answers import DROP, Alias, Define, Drop, Nested, Rebind, Result, Roots
from .forms import has_control_flow
from .site import State


class TypeChangeError(TermirError):
    """A rule's answer is of another type than the term that it is to replace."""

    def __init__(self, before: Type, after: Type) -> None:
        super().__init__(f"it changes the type from {brief(before)} to {brief(after)}")
        self.before, self.after = before, after

    def __reduce__(self) -> tuple[object, ...]:
        return TermirError, (self.message, self.span)


def lawful(before: Term, after: object, state: State | None = None) -> object:
    """A rule's answer as the engine takes it; None if it cannot stand here. Raises if wrong."""
    return _case_for(type(before))(before, after, state or State(before))


@singledispatch
def _answer(before: Term, after: object, state: State) -> object:
    raise TermirError(f"a {type(before).__name__} cannot be rewritten by itself")


_case_for = cache(_answer.dispatch)


@_answer.register
def _blocks(before: SeqExpr, after: object, state: State) -> Rebind | Expr | None:
    return after if type(after) is Rebind else _replacement(before, after, state)


@_answer.register
def _result(before: Result, after: object, state: State) -> Expr | None:
    return None if after is before.value else _replacement(before.value, after, state)


@_answer.register
def _nested(before: Nested, after: object, state: State) -> Expr | None:
    return _replacement(before.blocks, after, state)


@_answer.register
def _definition(before: Define, after: object, state: State) -> object:
    if after is not DROP and not isinstance(after, (Function, ExternFunc, PrimFunc)):
        raise _unexpected("a function or DROP", after)
    return None if after is before.function else after


@_answer.register
def _block(before: Block, after: object, state: State) -> object:
    if type(after) is Rebind:
        return after
    several = tuple(after) if isinstance(after, (tuple, list)) else (after,)
    if not all(isinstance(block, Block) for block in several):
        raise _unexpected("a block or several", after)
    return None if several == (before,) else several


def _unexpected(wanted: str, found: object) -> TermirError:
    return TermirError(f"expected {wanted}, or None to decline, found {brief(found)}")


@_answer.register
def _replacement(before: Expr, after: object, state: State) -> Expr | None:
    if not isinstance(after, Expr):
        if not isinstance(after, (int, float, np.ndarray, np.generic)):
            raise _unexpected("an expression", after)
        is_number = isinstance(after, (int, float)) and type(before.ty) is TensorType
        if is_number and before.ty.dtype is None:
            return None
        after = const(after, before.ty.dtype if is_number else None)
        if after is before:
            return None
    if after.ty is not before.ty and not _keeps_type(before.ty, after.ty):
        return None
    if after.effect > before.effect:
        raise TermirError(f"its result {brief(after)} has an effect that the term did not")
    return None if state.env.frame.kind is DataflowBlock and has_control_flow(after) else after


@_answer.register
def _roots(before: Roots, after: object, state: State) -> Roots | None:
    answers = after.values if type(after) is Roots else after
    if not isinstance(answers, (tuple, list)) or len(answers) != len(before.values):
        raise _unexpected(f"{len(before.values)} expressions, one for each root", after)
    values = [
        old if new is None or new is old else _replacement(old, new, state)
        for old, new in zip(before.values, answers)
    ]
    result = tuple([value for value in values if value is not None])
    return Roots(result) if len(result) == len(values) and result != before.values else None


@lru_cache(maxsize=1024)
def _keeps_type(before: Type, after: Type) -> bool:
    """False if the result's type merely says less, so that what uses it might not check."""
    if is_subtype(after, before):
        return True
    stated = [pair for pair in size_pairs([(before, after)]) if None not in pair]
    if conflicts(after, before) or not all(sizes.equal(*pair) for pair in stated):
        raise TypeChangeError(before, after)
    return False


@_answer.register
def _binding(before: Binding, after: object, state: State) -> Binding | Alias | Drop | None:
    if after is DROP:
        if before.var in state.live or not state.live:
            raise TermirError("only a backward rule may drop a binding, and only an unused one")
        return DROP
    if type(after) is Alias:
        if after.value.effect:
            raise TermirError(f"{brief(after.value)} is not pure, so it cannot be an alias")
        changes = type(before) is MatchCast or after.keep not in (None, before.value)
        return after if changes or state.env.may_alias(before.var, after.value) else None
    if isinstance(after, Binding):
        return after
    value = None if after is before.value else _replacement(before.value, after, state)
    return None if value is None else before.replace(value=value)
