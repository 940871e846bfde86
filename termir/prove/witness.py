"""From what Z3 found to a program and inputs on which the evaluator sees a rule go wrong."""

from __future__ import annotations

from collections.abc import Collection
from math import prod
from typing import Any

import numpy as np

from termir.ir import Constant, Expr, SizeVar, Var, const, dtypes
from termir.rewrite import Rule
from termir.term import TermirError, find_all, substitute, transform
from termir.testing import Case, Counterexample, Dice, Oracle
from termir.testing.generate.arrays import FLAVOURS, cast, draw_array
from termir.testing.generate.instances import as_module

from .encoding import leaves
from .obligations import Differs

_MAX_ELEMENTS = 1 << 22


def confirmed(
    rule: Rule, term: Expr, found: Differs, unknowns: Collection[Constant] = ()
) -> Counterexample | None:
    """Z3's values go among drawn ones. They replace `unknowns`, so the rule may no longer fire."""
    judge = Oracle.of_rule(rule)
    symbols = [size for leaf in leaves(term) for size in find_all(leaf.ty, SizeVar)]
    known = dict.fromkeys(symbols, 2) | found.sizes
    dice = Dice(rule.name)
    for flavour in FLAVOURS:
        arrays = {}
        for leaf in leaves(term):
            shape = substitute(leaf.ty, known).shape
            if prod(shape) > _MAX_ELEMENTS:
                return None
            drawn = (
                leaf.data
                if type(leaf) is Constant
                else draw_array(dice, shape, leaf.ty.dtype, flavour)
            )
            arrays[leaf] = _with_values(drawn, leaf, found)
        try:
            changed = transform(term, lambda part: part, {c: const(arrays[c]) for c in unknowns})
        except TermirError:
            return None
        module = as_module(changed)
        params: list[Var] = module["main"].params  # type: ignore[union-attr, assignment]
        case = Case(module, tuple(arrays[param] for param in params))
        if (seen := judge(case)) is not None:
            return judge.shrunk(seen)
        if judge.transformed(case) is module:
            break
    return None


def neighbours(term: Expr, constants: Collection[Constant]) -> list[Expr]:
    """The term with one of its float constants moved to the next value up or down."""
    with np.errstate(all="ignore"):
        changes = [
            {old: const(np.nextafter(old.data, cast(end, str(old.ty.dtype))))}
            for old in constants
            if dtypes.is_float(old.ty.dtype)
            for end in (-np.inf, np.inf)
        ]
    return [transform(term, lambda part: part, dict(change)) for change in changes]


def _with_values(array: Any, leaf: Expr, found: Differs) -> Any:
    array = np.array(array)
    for read, value in found.elements.items():
        if read.source is leaf and all(0 <= i < size for i, size in zip(read.at, array.shape)):
            array[read.at] = cast(value, read.dtype)
    return array
