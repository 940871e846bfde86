"""What the engine checks of every firing on a tensor program, before it accepts it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from termir.ir import (
    Binding,
    Block,
    DataflowBlock,
    DataflowVar,
    Expr,
    ExternFunc,
    Function,
    MatchCast,
    PrimFunc,
    SeqExpr,
    TensorType,
    Type,
    Var,
    conflicts,
    const,
    is_subtype,
    size_pairs,
    sizes,
)
from termir.rewrite import KindTest
from termir.term import TermirError, brief

from .context import Site
from .forms import has_control_flow, uses_dataflow_var
from .sites import DROP, Alias, Define, Nested, Rebind, Result, Roots

_IS_EXPR, _IS_BINDING, _IS_BLOCK = KindTest(Expr), KindTest(Binding), KindTest(Block)


class TypeChangeError(TermirError):
    """A rule's answer is of another type than the term that it is to replace."""

    def __init__(self, before: Type, after: Type) -> None:
        super().__init__(f"it changes the type from {brief(before)} to {brief(after)}")
        self.before, self.after = before, after

    def __reduce__(self) -> tuple[Any, ...]:
        return TermirError, (self.message, self.span)


def lawful(before: Any, after: Any, ctx: Site) -> Any:
    """A rule's answer as the engine takes it; None if it cannot stand here. Raises if wrong."""
    kind = type(before)
    if type(after) is Rebind and (kind is SeqExpr or _IS_BLOCK[kind]):
        return after
    if _IS_EXPR[kind]:
        return _replacement(before, after, ctx)
    if _IS_BINDING[kind]:
        return _binding(before, after, ctx)
    if kind is Result or kind is Nested:
        (old,) = before.children()
        return None if after is old and kind is Result else _replacement(old, after, ctx)
    if kind is Roots:
        return _roots(before, after, ctx)
    if kind is Define:
        if after is not DROP and not isinstance(after, (Function, ExternFunc, PrimFunc)):
            raise _unexpected("a function or DROP", after)
        return None if after is before.function else after
    if _IS_BLOCK[kind]:
        blocks = tuple(after) if isinstance(after, (tuple, list)) else (after,)
        if not all(isinstance(block, Block) for block in blocks):
            raise _unexpected("a block or several", after)
        return None if blocks == (before,) else blocks
    raise TermirError(f"a {kind.__name__} cannot be rewritten by itself")


def _unexpected(wanted: str, found: Any) -> TermirError:
    return TermirError(f"expected {wanted}, or None to decline, found {brief(found)}")


def _replacement(before: Expr, after: Any, ctx: Site) -> Expr | None:
    if not _IS_EXPR[type(after)]:
        if not isinstance(after, (int, float, np.ndarray, np.generic)):
            raise _unexpected("an expression", after)
        is_number = isinstance(after, (int, float)) and type(before.ty) is TensorType
        after = const(after, before.ty.dtype if is_number else None)  # type: ignore[attr-defined]
        if after is before:
            return None
    if after.ty is not before.ty and not _keeps_type(before.ty, after.ty):
        return None
    if after.effect > before.effect:
        raise TermirError(f"its result {brief(after)} has an effect that the term did not")
    return None if ctx.frame.kind is DataflowBlock and has_control_flow(after) else after


def _roots(before: Roots, after: Any, ctx: Site) -> Roots | None:
    answers = after.values if type(after) is Roots else after
    if not isinstance(answers, (tuple, list)) or len(answers) != len(before.values):
        raise _unexpected(f"{len(before.values)} expressions, one for each root", after)
    values = [
        old if new is None or new is old else _replacement(old, new, ctx)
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


def may_alias(var: Var, value: Expr, ctx: Site) -> bool:
    """Whether `value` may stand wherever the variable does."""
    leaks = ctx.in_dataflow and type(var) is not DataflowVar and uses_dataflow_var(value)
    return not leaks and (value.ty is var.ty or is_subtype(value.ty, var.ty))


def _binding(before: Binding, after: Any, ctx: Site) -> Any:
    if after is DROP:
        if ctx.is_live(before.var) or not ctx.live:
            raise TermirError("only a backward rule may drop a binding, and only an unused one")
        return after
    if type(after) is Alias:
        if after.value.effect:
            raise TermirError(f"{brief(after.value)} is not pure, so it cannot be an alias")
        changes = type(before) is MatchCast or after.keep not in (None, before.value)
        return after if changes or may_alias(before.var, after.value, ctx) else None
    if _IS_BINDING[type(after)]:
        return after
    value = None if after is before.value else _replacement(before.value, after, ctx)
    return None if value is None else before.replace(value=value)
