"""Calls of Relay's operators that cannot be expanded while the text is read.

`dyn.tile(%x, %reps)` needs the value of `%reps`, and `nn.upsampling` the size of its operand. Such
a call stays one node with Relay's attributes, and is expanded once enough is known: at the latest
when it is run, on the values themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from termir.eval import Value, evaluate
from termir.ir import (
    Attrs,
    Call,
    Expr,
    Op,
    SizeVar,
    TensorType,
    TupleType,
    Type,
    UnsupportedError,
    Var,
    as_expr,
)
from termir.ops.opaque import OpaqueOp, opaque_op

from .expansions import EXPANSIONS, RESULT_TYPES

PREFIX = "deferred"


class DeferredOp(OpaqueOp):
    """Like an unknown operator it is not registered, and its calls declare their types."""

    @property
    def relay_name(self) -> str:
        return self.name.removeprefix(f"{PREFIX}.")

    def __reduce__(self) -> tuple[Callable[..., Op], tuple[object, ...]]:
        return deferred_op, (self.relay_name,)


@cache
def deferred_op(name: str) -> DeferredOp:
    """The operator `deferred.NAME`, which means what Relay's operator of that name does."""
    op = DeferredOp(f"{PREFIX}.{name}", opaque_op(name).infer, places=True)
    if name in EXPANSIONS:
        op.meaning(partial(_run, EXPANSIONS[name]))
        op.def_expansion(EXPANSIONS[name])
    return op


def _run(expand: Callable[..., Expr], /, *values: Value, **attrs: object) -> Value:
    result: Value = evaluate(expand(*map(as_expr, values), **attrs))
    return result


def expanded(name: str, stated: Type | None, /, *args: Expr, **attrs: object) -> Expr:
    """The expansion, or else a deferred call. `stated` is the type that the text gives it."""
    try:
        if name in EXPANSIONS:
            return EXPANSIONS[name](*args, **attrs)
    except UnsupportedError:
        pass
    ty = _result_type(name, args, attrs) if stated is None else stated
    return Call(deferred_op(name), args, Attrs.of(attrs), (ty,))


def _result_type(name: str, args: Sequence[Expr], attrs: Mapping[str, object]) -> Type:
    """That of the expansion if only sizes stood in its way, which symbols can stand for."""
    try:
        if name in EXPANSIONS:
            return _numeric(EXPANSIONS[name](*map(_with_symbols, args), **attrs).ty)
    except UnsupportedError:
        pass
    try:
        return RESULT_TYPES[name](*args, **attrs) if name in RESULT_TYPES else TensorType()
    except UnsupportedError:
        return TensorType()


def _with_symbols(x: Expr) -> Expr:
    if not isinstance(x.ty, TensorType) or x.ty.shape is None or None not in x.ty.shape:
        return x
    shape = tuple([SizeVar("n") if size is None else size for size in x.ty.shape])
    return Var("operand", x.ty.replace(shape=shape))


def _numeric(ty: Type) -> Type:
    if isinstance(ty, TupleType):
        return TupleType(tuple(map(_numeric, ty.fields)))
    if not isinstance(ty, TensorType) or ty.shape is None:
        return ty
    return ty.replace(shape=tuple([size if isinstance(size, int) else None for size in ty.shape]))
