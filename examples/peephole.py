"""Peephole rules on 32-bit words: a language, its meaning and its rules, in one file.

termir test examples/peephole.py
termir prove examples/peephole.py --termination --critical-pairs
termir fuzz --rules examples/peephole.py
termir discover --language examples/peephole.py --operators Add,Sub,Neg -o found.py
"""

import operator

from termir.language import Language, Word
from termir.rewrite import RuleSet, rule, wildcards
from termir.term import Symbol, Term, binds, free_vars, substitute

MASK = 2**32 - 1


class Const(Term):
    value: int

    @staticmethod
    def _prepare(value):  # so that Const(-1) is Const(MASK)
        return (value & MASK,)


class Unary(Term, abstract=True):
    operand: Term


class Binary(Term, abstract=True):
    left: Term
    right: Term


# fmt: off
class Add(Binary, commutative=True): ...
class Mul(Binary, commutative=True): ...
class And(Binary, commutative=True): ...
class Or(Binary, commutative=True): ...
class Xor(Binary, commutative=True): ...
class Sub(Binary): ...
class Shl(Binary): ...
class Shr(Binary): ...
class Neg(Unary): ...
class Not(Unary): ...
# fmt: on


class Let(Term):
    var: Symbol = binds("body")
    value: Term
    body: Term


# Each result is taken modulo 2**32. These same functions are what Z3 is given.
language = Language(
    Word(32),
    {
        Const: lambda value: value,
        Add: operator.add,
        Sub: operator.sub,
        Mul: operator.mul,
        And: operator.and_,
        Or: operator.or_,
        Xor: operator.xor,
        Shl: operator.lshift,
        Shr: operator.rshift,
        Neg: operator.neg,
        Not: operator.invert,
        Let: lambda value, body: body(value),
    },
)

x, y, a, b, v, body = wildcards("x y a b v body")
ZERO, ONE, ONES = Const(0), Const(1), Const(-1)


@rule(Mul(x, Const(a)), when=lambda a: a > 1 and a & (a - 1) == 0)
def mul_to_shift(x, a):
    return Shl(x, Const(a.bit_length() - 1))


@rule(Shl(Shl(x, Const(a)), Const(b)))
def merge_shifts(x, a, b):
    return Shl(x, Const(a + b)) if a + b < 32 else ZERO


@rule(Let(v, x.is_a(Const, Symbol), body))
def inline_atom(v, x, body):
    return substitute(body, {v: x})


peephole = RuleSet(
    rule("fold_add", Add(Const(a), Const(b)), lambda a, b: Const(a + b)),
    rule("fold_mul", Mul(Const(a), Const(b)), lambda a, b: Const(a * b)),
    rule("add_zero", Add(x, ZERO), x),
    rule("mul_zero", Mul(x, ZERO), ZERO),
    rule("mul_one", Mul(x, ONE), x),
    rule("and_ones", And(x, ONES), x),
    rule("sub_self", Sub(x, x), ZERO),
    rule("xor_self", Xor(x, x), ZERO),
    rule("absorb", Or(x, And(x, y)), x),
    rule("not_not", Not(Not(x)), x),
    rule("add_neg", Add(x, Neg(y)), Sub(x, y)),
    rule("twos_complement", Add(Not(x), ONE), Neg(x)),
    rule("carries", Add(And(x, y), Or(x, y)), Add(x, y)),
    rule("shift_out", Shl(x, Const(a)) | Shr(x, Const(a)), ZERO, when=lambda a: a >= 32),
    rule("clear_top", Shr(Shl(x, Const(a)), Const(a)), lambda x, a: And(x, Const(MASK >> a))),
    mul_to_shift,
    merge_shifts,
    rule("dead_let", Let(v, x, body), body, when=lambda v, body: v not in free_vars(body)),
    inline_atom,
)

if __name__ == "__main__":
    n, k = Symbol("n"), Symbol("k")
    print(peephole(Let(k, Add(Const(3), Const(5)), Shl(Mul(k, n), ONE))))
