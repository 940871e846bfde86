import math

import pytest

from examples.differentiate import Add, Cos, D, Mul, Num, Sin, differentiate
from examples.lambda_calculus import App, Lam, lam, normalize, numeral, plus, times
from termir.rewrite import LoopError
from termir.term import Symbol, alpha_equal

t, u = Symbol("t"), Symbol("u")
twice = lam(lambda x: App(x, x))


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 2), (2, 3), (7, 6)])
def test_church_arithmetic(m, n):
    assert alpha_equal(normalize(App(App(plus, numeral(m)), numeral(n))), numeral(m + n))
    assert alpha_equal(normalize(App(App(times, numeral(m)), numeral(n))), numeral(m * n))


def test_church_powers():
    assert alpha_equal(normalize(App(numeral(5), numeral(2))), numeral(32))


def test_beta_does_not_capture():
    assert alpha_equal(normalize(App(Lam(t, Lam(u, t)), u)), Lam(t, u))


def test_a_discarded_argument_may_diverge():
    assert normalize(App(Lam(t, u), App(twice, twice))) is u


def test_a_growing_term_is_an_error():
    thrice = lam(lambda x: App(App(x, x), x))
    with pytest.raises(LoopError, match="beta"):
        normalize(App(thrice, thrice))


def value(term, at):
    functions = {Add: lambda a, b: a + b, Mul: lambda a, b: a * b, Sin: math.sin, Cos: math.cos}
    if type(term) in functions:
        return functions[type(term)](*[value(child, at) for child in term.children()])
    return term.value if type(term) is Num else {t: at, u: 0.3}[term]


def test_derivatives_agree_with_finite_differences():
    f = Add(Mul(Cos(Mul(t, t)), Sin(Add(t, u))), Mul(Num(3), Mul(u, t)))
    slope = (value(f, 0.7 + 1e-6) - value(f, 0.7 - 1e-6)) / 2e-6
    assert value(differentiate(D(f, t)), 0.7) == pytest.approx(slope)


def test_derivatives_are_simplified():
    assert differentiate(D(Add(Mul(Num(2), t), Add(t, u)), t)) is Num(3)
    assert differentiate(D(D(Mul(t, u), t), t)) is Num(0)
