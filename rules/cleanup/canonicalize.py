"""`canonicalize`: every clean-up, together, until none applies.

let %f = fn (%x) { (%x + 1, %x) }; if (1 < 2) { %f(2).0 * %y } else { %y }   ==>   3 * %y
"""

from __future__ import annotations

from termir import RuleSet

from .beta import BETA
from .bindings import BINDINGS
from .branches import BRANCHES
from .dead_code import unused_binding, unused_definitions
from .folding import FOLDING, folding_pass
from .normal_form import merge_blocks
from .sharing import common_subexpression, repeated_cast

CANONICALIZE = RuleSet(
    merge_blocks,
    BINDINGS,
    BRANCHES,
    BETA,
    FOLDING,
    common_subexpression,
    repeated_cast,
    unused_binding,
    unused_definitions(),
)

canonicalize = folding_pass(
    CANONICALIZE,
    "Aliases, projections, known branches, beta, folding, common and dead code, to a fixpoint.",
)
