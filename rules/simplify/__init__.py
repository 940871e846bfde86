"""`simplify` and `fast_math`: the algebra of the operators, on top of `canonicalize`.

reshape(reshape(%x * 1, [6]), [2, 3]) + 0.0   ==>   %x + 0.0   ==>   %x, with `fast_math` only
"""

from __future__ import annotations

from termir import RuleSet

from ..cleanup.canonicalize import CANONICALIZE
from ..cleanup.folding import folding_pass
from ..onnx.shape_tensors import SHAPE_TENSORS
from .arithmetic import ARITHMETIC
from .batch_norm import BATCH_NORM
from .broadcasts import BROADCASTS
from .casts import CASTS
from .gemm import GEMM
from .joins import JOINS
from .logic import LOGIC
from .reals import REALS
from .reductions import REDUCTIONS
from .reshapes import RESHAPES
from .slices import SLICES
from .weights import WEIGHTS

EXACT = RuleSet(ARITHMETIC, LOGIC, CASTS, RESHAPES, BROADCASTS, SLICES, JOINS, REDUCTIONS)
INEXACT = RuleSet(REALS, WEIGHTS, BATCH_NORM, GEMM)

SIMPLIFY = RuleSet(CANONICALIZE, SHAPE_TENSORS, EXACT)
FAST_MATH = RuleSet(SIMPLIFY, INEXACT)

simplify = folding_pass(
    SIMPLIFY,
    "`canonicalize`, and the identities of the operators that keep every bit of every result.",
)
fast_math = folding_pass(
    FAST_MATH,
    "`simplify`, and rules that hold over the reals, such as folding batch_norm into weights.",
)
