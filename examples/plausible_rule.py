"""Adding zero changes nothing. Or does it? Run `termir prove examples/plausible_rule.py`."""

from termir import rule, wildcards

(x,) = wildcards("x")

add_zero = rule("add_zero", x + 0.0, x)
