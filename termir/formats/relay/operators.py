"""What an operator's name means, and the name that means a given call.

A name without an expansion means Relax's operator of that name. `relax.NAME` is always that
operator exactly as written, and `opaque.NAME` one that is only carried. `deferred.NAME` is
Relay's operator, not yet expanded.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache, partial
from inspect import signature
from typing import TypeAlias

from termir import ir
from termir.ir import OPERATORS, Attrs, Effect, Expr, Op, Type, TypeCheckError
from termir.ops.opaque import OpaqueOp, opaque_op
from termir.term import ParseError, TermirError

from .deferred import PREFIX, DeferredOp, deferred_op, expanded
from .dialect import Dialect
from .expansions import EXPANSIONS, RESULT_TYPES
from .expansions.table import relax

Attributes: TypeAlias = Mapping[str, object]

RELAX_IN_0_1 = frozenset(
    {"sign", "round", "gather_nd", "scatter_nd", "unique", "sum", "mean", "prod", "max", "min"}
    | {"image.grid_sample", "image.resize2d", "image.resize3d", "vision.multibox_transform_loc"}
    | {f"nn.{kind}_pool{n}d" for kind in ("max", "avg", "adaptive_avg") for n in (1, 2, 3)}
)
"""Release 0.1 read these names as Relax's operators, in calls that mean something else in Relay."""

TRANSPARENT = ("on_device", "device_copy")
"""These have the type of their operand, whatever that is."""

_OPAQUE = {"opaque": Effect.PURE, "opaque_fresh": Effect.FRESH, "opaque_effect": Effect.EFFECTFUL}


_RELAYS = RESULT_TYPES | EXPANSIONS


def is_known(name: str) -> bool:
    prefix = name.partition(".")[0]
    return name in _RELAYS or name in OPERATORS or prefix in ("relax", PREFIX, *_OPAQUE)


def is_only_relays(name: str) -> bool:
    """Whether no operator of ours has this name, so that we never print it."""
    return name in _RELAYS and name not in OPERATORS


def call(
    name: str,
    args: Sequence[Expr],
    attrs: Attributes,
    types: tuple[Type, ...],
    dialect: Dialect = Dialect.RELAY,
    stated: Type | None = None,
) -> Expr:
    """What `name[types](args, attrs)` means. `stated` is the type that a comment gives it."""
    if name == "ref" and len(args) == 1:
        types = types or (args[0].ty,)
    if name in _RELAYS and not types:
        if dialect is Dialect.RELAY or name not in RELAX_IN_0_1:
            return _as_relay(name, args, attrs, stated)
        return _as_release_0_1(name, args, attrs, dialect)
    if name in OPERATORS:
        if not attrs and not types and len(args) == len(OPERATORS[name].operands):
            return OPERATORS[name](*args)  # most calls, which have nothing to translate
        return _as_relax(name, args, {**attrs, "ty_args": types} if types else attrs)
    prefix, _, rest = name.partition(".")
    if prefix == "relax" and rest in OPERATORS:
        return _verbatim(OPERATORS[rest], args, attrs, types)
    if prefix in _OPAQUE:
        return _verbatim(opaque_op(rest, _OPAQUE[prefix]), args, attrs, types)
    if prefix == PREFIX and rest in _RELAYS:
        return _verbatim(deferred_op(rest), args, attrs, types)
    if prefix not in ("relax", PREFIX) and not name[:1].isupper():
        if types:
            return _verbatim(opaque_op(name), args, attrs, types[:1])
        if stated is not None:  # a call without a result is there for its effect
            effect = Effect.EFFECTFUL if stated is ir.UNIT else Effect.PURE
            return _verbatim(opaque_op(name, effect), args, attrs, (stated,))
    close = get_close_matches(name[:80], [*_RELAYS, *OPERATORS], 1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise ParseError(f"there is no operator or constructor named {name[:80]}{hint}")


def _as_relax(name: str, args: Sequence[Expr], attrs: Attributes) -> Expr:
    if "" in attrs.values():
        attrs = _without_blanks(attrs)
    return _applied(name, partial(relax, name), args, attrs)


def _as_relay(
    name: str, args: Sequence[Expr], attrs: Attributes, stated: Type | None = None
) -> Expr:
    """A call that does not have the operands and attributes of Relay's operator is Relax's."""
    if name in OPERATORS and not _fits(name, len(args), tuple(attrs)):
        return _as_relax(name, args, attrs)
    return _applied(name, partial(expanded, name, stated), args, _without_blanks(attrs))


def _as_release_0_1(name: str, args: Sequence[Expr], attrs: Attributes, dialect: Dialect) -> Expr:
    try:
        old = _as_relax(name, args, attrs)
    except TypeCheckError:
        return _as_relay(name, args, attrs)
    if dialect is Dialect.RELEASE_0_1:
        return old
    try:
        if _as_relay(name, args, attrs) is old:
            return old
    except TypeCheckError:
        return old
    raise ParseError(
        f"this {name} means one thing in Relay and another in text that termir 0.1 wrote, and the "
        "text has signs of both. Say which it is with --dialect relay or --dialect termir-0.1, "
        "or in Python with dialect="
    )


@lru_cache(maxsize=1024)
def _fits(name: str, operands: int, attributes: tuple[str, ...]) -> bool:
    try:
        signature(_RELAYS[name]).bind(*range(operands), **dict.fromkeys(attributes))
    except TypeError:
        return False
    return True


def _without_blanks(attrs: Attributes) -> Attributes:
    """TVM prints a dtype that is not given as an empty string."""
    return {key: value for key, value in attrs.items() if value != "" or "dtype" not in key}


def _applied(
    name: str, build: Callable[..., Expr], args: Sequence[Expr], attrs: Attributes
) -> Expr:
    """Attributes come from the text, and may be of any type, length or range."""
    try:
        return build(*args, **attrs)
    except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError) as error:
        cause = re.sub(r"^\S+\(\) ", "", str(error))
        raise TypeCheckError(f"{name}: invalid operands or attributes: {cause}") from None


def spelling(term: ir.Call, attrs: Attributes, reserved: Callable[[str], bool]) -> str:
    """The name under which a call reads back as itself, given these of its attributes."""
    op, name = term.op, term.op.name
    if isinstance(op, DeferredOp):
        return name
    if isinstance(op, OpaqueOp):
        return next(f"{key}.{name}" for key, effect in _OPAQUE.items() if effect is op.effect)
    plain = not reserved(name)
    regular = len(term.args) == len(op.operands) and not op.respell and not op.any_attributes
    if plain and (name in _RELAYS or name == "ref" or "" in attrs.values() or not regular):
        try:
            plain = call(name, term.args, attrs, term.ty_args) is term
        except TermirError:
            plain = False
    return name if plain else f"relax.{name}"


def _verbatim(op: Op, args: Sequence[Expr], attrs: Attributes, types: tuple[Type, ...]) -> Expr:
    return ir.Call(op, tuple(args), Attrs.of({**op.defaults, **attrs}), types)
