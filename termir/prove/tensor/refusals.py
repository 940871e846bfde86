"""Right sides that have a value, but that a type function refuses."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from itertools import islice

from ..errors import Unmodelled
from ..symbolic import vectors
from ..symbolic.logic import at_most, both, same
from ..symbolic.nodes import subnodes
from ..symbolic.paths import NotUniform, path
from ..tracing.standins import Raised
from .calls import attributes_of
from .equality import Doubt
from .graph import Applied, Input, Symbolic
from .inference import inferred
from .terms import Term, are_numbers, kind_of, said

_MOST_TYPINGS = 8


def ill_typed(left: Symbolic, right: Symbolic) -> Doubt | None:
    """A composite operator may refuse operands that its expansion would broadcast.

    That only raises an error, so it is looked for where it matters: on static, full tensors.
    """
    old = subnodes(left)
    composite = [n for n in subnodes((left, right)) if isinstance(n, Applied) and n.op.expansion]
    calls = [call for call in composite if call.op.smt is None and call not in old]
    limits = dict(path().limits)

    def is_refused(call: Applied) -> bool:
        operands = [Term(operand, kind_of(operand), "complete") for operand in call.operands]
        try:
            with suppress(Unmodelled, NotUniform):
                inferred(call.op, operands, attributes_of(call))
        except Raised:
            return True
        return False

    def is_newly_refused(call: Applied) -> bool:
        for term in [node for node in old if isinstance(node, Input)]:
            is_static = are_numbers(Term(term), vectors.length(term.shape))
            path().restrict(term.dtype, [min(path().options(term.dtype), key="float32".__ne__)])
            path().assume(both(is_static, same(said(term, "rank"), 0)))
            path().assume(vectors.each(partial(at_most, 1), term.shape))
        if not is_refused(call) or any(is_refused(given) for given in composite if given in old):
            return False
        path().insist_on_facts()
        return True

    try:
        for call in calls:
            with path().restoring(), path().hastily():
                if any(islice(path().each(partial(is_newly_refused, call)), _MOST_TYPINGS)):
                    return Doubt(path().state.facts)
    finally:
        path().limits = limits
    return None
