"""Checking an operator's SMT meaning against its NumPy meaning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import z3

from termir.eval import EvalError
from termir.ir import Expr, Op, Var, sizes
from termir.ir.dtypes import to_numpy
from termir.term import brief, free_vars, substitute
from termir.testing import Case, Dice, Palette, Tolerance, difference
from termir.testing.generate.arrays import Flavour, cast, draw_array
from termir.testing.generate.calls import draw_call
from termir.testing.generate.instances import as_module

from .encoding import Encoder
from .solver import Lowering
from .tensors import Tensor, Undefined, Unmodelled
from .theories import DTYPES

_SIZES = (2,), (1, 2), (2, 3), (0, 2)
_FLAVOURS: tuple[Flavour, ...] = "corners", "hostile", "whole"


def disagreement(
    term: Expr,
    inputs: Mapping[Any, Any],
    *,
    exact: bool = True,
    known: Mapping[Any, int] | None = None,
) -> str | None:
    """How the two meanings of a term differ on these inputs and sizes, in words, if they do.

    An element that the SMT meaning leaves open agrees with anything.
    """
    known = known or {}
    module = as_module(term)
    try:
        expected = (
            Case(module, tuple(inputs[v] for v in free_vars(term) if isinstance(v, Var)))
            .run()
            .value
        )
    except EvalError:
        expected = None
    encode = Encoder()
    try:
        value = encode(term)
        is_defined = all(_number(need, known) for need in encode.needs)
    except Undefined:
        is_defined = False
    if expected is None or not is_defined:
        agree = expected is None and not is_defined
        return None if agree else f"{brief(term)} fails in one meaning and not in the other"
    actual = _computed(value, expected, inputs, known, exact)
    found = difference(expected, actual, None if exact else Tolerance())
    return found and f"in {brief(term)} of {[x.tolist() for x in inputs.values()]}, {found}"


def _number(size: Any, known: Mapping[Any, int]) -> Any:
    return substitute(size, known) if isinstance(size, sizes.SizeExpr) else size


def _computed(value: Any, expected: Any, inputs: Any, known: Any, exact: bool) -> Any:
    if type(value) is tuple:
        return tuple(_computed(*pair, inputs, known, exact) for pair in zip(value, expected))
    if type(value) is not Tensor:
        return _number(value, known)
    result = np.zeros([_number(size, known) for size in value.shape], to_numpy(value.dtype))
    for index in np.ndindex(result.shape if result.shape == expected.shape else (0,)):
        lower = Lowering(exact)
        term, numbers = lower.element(value[index]), lower.world[value.dtype]
        pairs = []
        for read, symbol in lower.reads.items():
            place = tuple(_number(position, known) for position in read.at)
            array = inputs[read.source]
            if all(0 <= i < size for i, size in zip(place, array.shape)):
                pairs.append((symbol, lower.world[read.dtype].literal(array[place])))
        pairs += [(symbol, z3.IntVal(known[size])) for size, symbol in lower.variables.items()]
        term = z3.simplify(z3.substitute(term, *pairs))
        is_value = not term.children() or z3.is_fp_value(term)
        is_open = not is_value or term.decl().kind() == z3.Z3_OP_UNINTERPRETED
        result[index] = expected[index] if is_open else cast(numbers.value(term), value.dtype)
    return result


def check_meaning(
    op: Op, *, exact: bool = True, dtypes: Sequence[str] = DTYPES, calls: int = 6
) -> str | None:
    """The first difference between an operator's two meanings on `calls` calls in each dtype."""
    dice = Dice(op.name)
    for dtype in dtypes:
        for number in range(calls):
            palette = Palette(list(_SIZES[number % 4]), [dtype], ranks=(1, 2, 0, 3))
            if (call := draw_call(dice, op, palette, tries=4)) is None:
                continue
            flavour = _FLAVOURS[number % 3] if exact else "whole"
            inputs = {
                var: draw_array(dice, var.ty.shape, var.ty.dtype, flavour)
                for var in free_vars(call)
            }
            try:
                if found := disagreement(call, inputs, exact=exact):
                    return found
            except Unmodelled:
                continue
    return None
