"""What the tests of the prover's honesty share."""

from contextlib import suppress

import numpy as np

from termir import function, once, rule, run
from termir.eval import EvalError
from termir.prove import prove_rule


def assert_wrong_and_unproved(lhs, rhs, options, term, inputs):
    """The rule changes or loses the term's result, and even without tests it is not proved."""

    def result_of(term):
        with np.errstate(all="ignore"):
            return run(function(list(inputs), term), *inputs.values())

    wrong = rule("wrong", lhs, rhs, **options)
    before = result_of(term)
    with suppress(EvalError):
        assert not np.array_equal(before, result_of(once(wrong)(term))), "the rule is right here"
    assert prove_rule(wrong, examples=0).verdict != "proved", "a wrong rule is proved"
