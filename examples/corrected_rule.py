"""The zero that changes no float is -0.0. Run `termir prove examples/corrected_rule.py`."""

from termir import rule, wildcards

(x,) = wildcards("x")

add_minus_zero = rule("add_minus_zero", x + -0.0, x)
