"""Symbolic differentiation: `D(e, x)` is a node like any other, and rules take it away."""

from termir.rewrite import RuleSet, rule, wildcards
from termir.term import Symbol, Term


class Num(Term):
    value: int


class Add(Term):
    left: Term
    right: Term


class Mul(Term):
    left: Term
    right: Term


class Sin(Term):
    angle: Term


class Cos(Term):
    angle: Term


class D(Term):
    of: Term
    by: Symbol


a, b, x = wildcards("a b x")
ZERO, ONE = Num(0), Num(1)

differentiate = RuleSet(
    rule("d_self", D(x, x), ONE),
    rule("d_constant", D(a.is_a(Num) | a.is_a(Symbol), x), ZERO),
    rule("d_add", D(Add(a, b), x), Add(D(a, x), D(b, x))),
    rule("d_mul", D(Mul(a, b), x), Add(Mul(D(a, x), b), Mul(a, D(b, x)))),
    rule("d_sin", D(Sin(a), x), Mul(Cos(a), D(a, x))),
    rule("d_cos", D(Cos(a), x), Mul(Mul(Num(-1), Sin(a)), D(a, x))),
    rule("add_zero", Add(a, ZERO) | Add(ZERO, a), a),
    rule("mul_zero", Mul(a, ZERO) | Mul(ZERO, a), ZERO),
    rule("mul_one", Mul(a, ONE) | Mul(ONE, a), a),
    rule("add_numbers", Add(Num(a), Num(b)), lambda a, b: Num(a + b)),
    rule("mul_numbers", Mul(Num(a), Num(b)), lambda a, b: Num(a * b)),
)

if __name__ == "__main__":
    t = Symbol("t")
    print(differentiate(D(Mul(t, Sin(Mul(Num(2), t))), t)))
