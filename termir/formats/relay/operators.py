"""What an operator's name means, and the name that means a given call.

A name without an expansion means Relax's operator of that name. `relax.NAME` is always that
operator exactly as written, and `opaque.NAME` one that is only carried.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

from termir import ir
from termir.ir import OPERATORS, Attrs, Effect, Expr, Op, Type, TypeCheckError
from termir.ops.opaque import OpaqueOp, opaque_op
from termir.term import ParseError, TermirError

from .expansions import EXPANSIONS, relax

TRANSPARENT = ("on_device", "device_copy")
"""These have the type of their operand, whatever that is."""

_OPAQUE = {"opaque": Effect.PURE, "opaque_fresh": Effect.FRESH, "opaque_effect": Effect.EFFECTFUL}


def is_known(name: str) -> bool:
    prefix = name.partition(".")[0]
    return name in EXPANSIONS or name in OPERATORS or prefix == "relax" or prefix in _OPAQUE


def call(name: str, args: Sequence[Expr], attrs: dict[str, Any], types: tuple[Type, ...]) -> Expr:
    """What `name[types](args, attrs)` means."""
    try:
        if name in EXPANSIONS and not types:
            return EXPANSIONS[name](*args, **attrs)
        if name in OPERATORS:
            return relax(name, *args, **attrs, **({"ty_args": types} if types else {}))
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        cause = re.sub(r"^\S+\(\) ", "", str(error))
        raise TypeCheckError(f"{name}: invalid operands or attributes: {cause}") from None
    prefix, _, rest = name.partition(".")
    if prefix == "relax" and rest in OPERATORS:
        return _verbatim(OPERATORS[rest], args, attrs, types)
    if prefix in _OPAQUE:
        return _verbatim(opaque_op(rest, _OPAQUE[prefix]), args, attrs, types)
    if types and prefix != "relax" and not name[:1].isupper():
        return _verbatim(opaque_op(name), args, attrs, types[:1])
    close = get_close_matches(name[:80], [*EXPANSIONS, *OPERATORS], 1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise ParseError(f"there is no operator or constructor named {name[:80]}{hint}")


def spelling(term: ir.Call, attrs: dict[str, Any], reserved: Callable[[str], bool]) -> str:
    """The name under which a call reads back as itself, given these of its attributes."""
    op, name = term.op, term.op.name
    if isinstance(op, OpaqueOp):
        return next(f"{key}.{name}" for key, effect in _OPAQUE.items() if effect is op.effect)
    plain = not reserved(name)
    regular = len(term.args) == len(op.operands) and not op.respell and not op.any_attributes
    if plain and (name in EXPANSIONS or not regular):
        try:
            plain = call(name, term.args, attrs, term.ty_args) is term
        except TermirError:
            plain = False
    return name if plain else f"relax.{name}"


def _verbatim(op: Op, args: Sequence[Expr], attrs: dict[str, Any], types: tuple[Type, ...]) -> Expr:
    return ir.Call(op, tuple(args), Attrs.of({**op.defaults, **attrs}), types)
