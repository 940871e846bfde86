"""What Relay's lowering passes leave in a program: explicit memory and lowered calls."""

from __future__ import annotations

from termir.formats.placeholders import is_placeholder
from termir.ir import Constant, Expr, Tuple, TupleType, TypeCheckError

from .table import Ints, expands, relax

ALLOCATION = "memory.alloc_storage"
"""This gives a value of the prelude's type `Storage`."""


@expands(ALLOCATION)
def _alloc_storage(size: Expr, *layout: Expr, **attrs: object) -> Expr:
    """The layout is only a hint, so it can do without a constant that the text lacks."""
    return relax(
        "relay.alloc_storage", size, *[x for x in layout if not is_placeholder(x)], **attrs
    )


@expands("memory.alloc_tensor")
def _alloc_tensor(
    *args: Expr, const_shape: object = None, assert_shape: Ints = (), dtype: str = "float32"
) -> Expr:
    shape = const_shape.data.ravel().tolist() if isinstance(const_shape, Constant) else None
    shape = assert_shape or None if shape is None else shape
    return relax("relay.alloc_tensor", *args, dtype=dtype, static_shape=shape)


@expands("call_lowered")
def _call_lowered(function: Expr, args: Expr, **metadata: object) -> Expr:
    if isinstance(args, Tuple):
        return function(*args.fields)
    if not isinstance(args.ty, TupleType):
        raise TypeCheckError("call_lowered needs its arguments in a tuple")
    return function(*[args[n] for n in range(len(args.ty.fields))])
