"""Constants of which a guard finds that one part is a copy of another, as in rotary tables."""

from __future__ import annotations

import operator
from functools import partial

from termir import ops

from ..symbolic import vectors
from ..symbolic.logic import at_most, both
from ..symbolic.paths import path
from ..tracing.standins import Unknown
from ..tracing.tracer import model
from .arrays import Array, Bytes
from .graph import Applied, Data, Input, Patched
from .terms import Alias


def _equality(is_negated: bool, a: object, b: object) -> object:
    if not isinstance(a, Bytes) or not isinstance(b, Bytes):
        return Unknown() if Bytes in (type(a), type(b)) else NotImplemented
    if not Unknown():
        return is_negated
    _note_copy(a.array_, b.array_)
    return not is_negated


model(operator.eq)(partial(_equality, False))
model(operator.ne)(partial(_equality, True))


def _note_copy(source: Array, copy: Array) -> None:
    """From here on, what is read of the constant in `copy` is read in `source`."""
    match copy.term_:
        case Applied(
            ops.strided_slice, (Input() as whole, _, Data((start,)), _, Data((int(step),)))
        ):
            a, b = source.tensor_, copy.tensor_
            is_alike = path().leader(a.dtype) == path().leader(b.dtype)
            if is_alike and path().follows(
                both(vectors.same_items(a.shape, b.shape), at_most(0, start))
            ):
                path().note(Alias(whole, Patched(whole, source.term_, start, step)))
