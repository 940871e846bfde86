"""Integers and conditions as Z3's terms. Its C interface makes them several times quicker."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import z3

from .logic import (
    And,
    Condition,
    Int,
    IsZero,
    Largest,
    Linear,
    Not,
    NotNegative,
    Pending,
    Pick,
    Product,
    Quotient,
    Variable,
    larger,
    less,
    pick,
)
from .nodes import Node
from .quantifiers import Flag, SameVector


class Lowering:
    """Translates each node once. A quantifier or a vector becomes an unknown."""

    def __init__(self, context: z3.Context) -> None:
        self._context, self._sort = context, z3.IntSort(context)
        self._terms: dict[Node | int, z3.Ast] = {}
        self._functions: dict[str, z3.FuncDeclRef] = {}
        self._kept = z3.AstVector(ctx=context)
        """Z3 counts references, and this holds one to each term."""

    def __call__(self, value: Node | int) -> z3.Ast:
        if (term := self._terms.get(value)) is None:
            term = self._terms[value] = self._translated(value)
        return term

    def integer(self, value: Int) -> z3.ArithRef:
        return z3.ArithRef(self(value), self._context)

    def _translated(self, value: Node | int) -> z3.Ast:
        make, make_of_all = self._make, self._make_of_all
        match value:
            case int():
                return make(z3.Z3_mk_numeral, str(value), self._sort.ast)
            case Not(condition):
                return make(z3.Z3_mk_not, self(condition))
            case And(conditions):
                return make_of_all(z3.Z3_mk_and, [*map(self, conditions)])
            case IsZero(number):
                return make(z3.Z3_mk_eq, self(number), self(0))
            case NotNegative(number):
                return make(z3.Z3_mk_ge, self(number), self(0))
            case Linear(constant, terms):
                scaled = [self(t) if c == 1 else self._product((c, t)) for t, c in terms]
                return make_of_all(z3.Z3_mk_add, [self(constant), *scaled])
            case Variable(name, args):
                return self._applied(name, args)
            case Pending(function, args):
                return self._applied(function.__name__, args)
            case Product(factors):
                return self._product(factors)
            case Quotient(dividend, divisor):
                return self._quotient(dividend, divisor)
            case Pick(condition, then, otherwise):
                return make(z3.Z3_mk_ite, self(condition), self(then), self(otherwise))
            case Flag(quantifier):
                return self(quantifier)
            case Largest((first, *others)):
                rest = larger(*others)
                return self(pick(less(first, rest), rest, first))
            case SameVector(a, b):
                return make(z3.Z3_mk_eq, self(a), self(b))
        sort = z3.BoolSort(self._context) if isinstance(value, Condition) else self._sort
        return make(z3.Z3_mk_fresh_const, "opaque", sort.ast)

    def _product(self, factors: Sequence[Int]) -> z3.Ast:
        return self._make_of_all(z3.Z3_mk_mul, [*map(self, factors)])

    def _quotient(self, dividend: Int, divisor: Int) -> z3.Ast:
        """Z3's division rounds down only if the divisor is positive."""
        a, b = self.integer(dividend), self.integer(divisor)
        if isinstance(divisor, int):
            return self._make(z3.Z3_mk_div, a.ast, b.ast)
        is_less = z3.And(a >= 0, a < b)  # which Z3 sees without multiplying
        quotient = z3.If(is_less, self.integer(0), z3.If(b > 0, a / b, (-a) / (-b)))
        return self._keep(quotient.ast)

    def _applied(self, name: str, args: Sequence[Node | int | tuple[Int, ...]]) -> z3.Ast:
        name += str([len(arg) if isinstance(arg, tuple) else "" for arg in args])
        flat = [self(x) for arg in args for x in (arg if isinstance(arg, tuple) else (arg,))]
        if name not in self._functions:
            self._functions[name] = z3.Function(name, *[self._sort] * (len(flat) + 1))
        array = (z3.Ast * len(flat))(*flat)
        return self._make(z3.Z3_mk_app, self._functions[name].ast, len(flat), array)

    def _make_of_all(self, make: Callable[..., z3.Ast], parts: Sequence[z3.Ast]) -> z3.Ast:
        return self._make(make, len(parts), (z3.Ast * len(parts))(*parts))

    def _make(self, make: Callable[..., z3.Ast], *parts: object) -> z3.Ast:
        return self._keep(make(self._context.ref(), *parts))

    def _keep(self, term: z3.Ast) -> z3.Ast:
        z3.Z3_ast_vector_push(self._context.ref(), self._kept.vector, term)
        return term
