"""`fuse_layers`: `fast_math`, and one operator for each layer that an exporter has spelt out.

    %x * (1 / sqrt(mean(%x ** 2, axis=-1, keepdims=True) + 1e-6)) * %w   ==>   rms_norm(%x, %w)

`fast_math` and the rules in `spellings` bring the many ways to write a layer to a few. One rule
then makes the bare operator, and others draw in what stands around it: a weight, a scale, a cast.
"""

from __future__ import annotations

from termir import RuleSet

from ..cleanup.folding import folding_pass
from ..simplify import FAST_MATH
from .activations import ACTIVATIONS
from .attention import ATTENTION
from .heads import HEADS
from .norms import NORMS
from .rotary import ROTARY
from .spellings import SPELLINGS
from .tables import TABLES

FUSIONS = RuleSet(ACTIVATIONS, NORMS, ROTARY, ATTENTION, SPELLINGS, HEADS, TABLES)

fuse_layers = folding_pass(
    RuleSet(FUSIONS, FAST_MATH),
    "`fast_math`, and one operator for each activation, norm, rotary embedding and attention.",
)
