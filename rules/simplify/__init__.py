"""`simplify` and `fast_math`: the algebra of the operators, on top of `canonicalize`.

reshape(reshape(%x * 1, [6]), [2, 3]) + 0.0   ==>   %x + 0.0   ==>   %x, with `fast_math` only
"""

from __future__ import annotations

from termir import RuleSet

from ..cleanup.canonicalize import CANONICALIZE
from ..cleanup.folding import MAX_ELEMENTS, constant_calls
from ..onnx.shape_tensors import SHAPE_TENSORS
from .arithmetic import ARITHMETIC
from .broadcasts import BROADCASTS
from .casts import CASTS
from .joins import JOINS
from .logic import LOGIC
from .reals import REALS
from .reductions import REDUCTIONS
from .reshapes import RESHAPES
from .slices import SLICES
from .weights import WEIGHTS

MAX_WEIGHTS = 1 << 24
"""`fast_math` computes constants of up to this many elements, to fold others into them."""

EXACT = RuleSet(ARITHMETIC, LOGIC, CASTS, RESHAPES, BROADCASTS, SLICES, JOINS, REDUCTIONS)
INEXACT = RuleSet(REALS, WEIGHTS)

SIMPLIFY = RuleSet(CANONICALIZE, SHAPE_TENSORS, EXACT)
_LARGER = {constant_calls(MAX_ELEMENTS): constant_calls(MAX_WEIGHTS)}
FAST_MATH = RuleSet(*[_LARGER.get(rule, rule) for rule in SIMPLIFY], INEXACT)


def simplify() -> RuleSet:
    """`canonicalize`, and the identities of the operators that keep every bit of every result."""
    return SIMPLIFY


def fast_math() -> RuleSet:
    """`simplify`, and rules that hold over the reals, such as folding batch_norm into weights."""
    return FAST_MATH
