"""A rule that changes an array in place must not be proved for the array that it had before."""

import numpy as np
import pytest

from termir import const, constant, rule, tensor, var, wildcards
from termir.prove import prove_rule
from tests.support.proving import assert_wrong_and_unproved

x, c, d = wildcards("x c d")
X, C, D = (tensor(each, dtype="float32", ndim=1) for each in (x, constant(c), constant(d)))
v = var("v", (2,))
TERM, INPUTS = v * const([3, -2], "float32") * const([2, 2], "float32"), {v: np.float32([1, 1])}


def doubled_quietly(w):
    with np.errstate(all="ignore"):
        w *= 2


def lowered_tail(w):
    tail = w[1:]
    tail -= 2


def folded_after(step):
    def fold(x, c, d):
        w = c.data * d.data
        step(w)
        return x * const(w)

    return fold


WRITES = {
    "a method's out": lambda w: w.clip(-1, 1, out=w),
    "a method's out, by position": lambda w: w.clip(-1, 1, w),
    "a function's out, by position": lambda w: np.clip(w, -1, 1, w),
    "no copy": lambda w: np.array(w, copy=False).fill(0),
    "a helper that is not followed": doubled_quietly,
    "a view for such a helper": lambda w: doubled_quietly(w[:1]),
    "a sort": lambda w: w.sort(),
    "a view that is filled": lambda w: w[1:].fill(0),
    "a view that a function gives": lambda w: np.squeeze(w).fill(0),
    "a view that is updated": lowered_tail,
    "a function that NumPy calls": lambda w: np.apply_along_axis(doubled_quietly, 0, w),
}
READS = {
    "a method": lambda w: w.max(axis=0),
    "a function": lambda w: np.clip(w, -1, 1),
    "a sorted copy": lambda w: np.sort(w),
    "a number": lambda w: float(np.abs(w).max()),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_not_overlooked(name):
    assert_wrong_and_unproved(X * C * D, folded_after(WRITES[name]), {"exact": False}, TERM, INPUTS)


@pytest.mark.parametrize("name", READS)
def test_a_read_that_is_not_followed_does_no_harm(name):
    fold = rule("fold", X * C * D, folded_after(READS[name]), exact=False)
    assert prove_rule(fold, examples=0).verdict == "proved"


def test_a_copy_of_a_constant_can_be_written():
    def finite(x, c):
        w = c.data.copy()
        np.nan_to_num(w, copy=False)
        return x + const(w)

    assert_wrong_and_unproved(X + C, finite, {}, v + const([-np.inf, 1], "float32"), INPUTS)
