"""Booleans."""

import operator

from termir.language import Boolean, Language
from termir.term import Term


class Not(Term):
    operand: Term


class Binary(Term, abstract=True):
    left: Term
    right: Term


# fmt: off
class And(Binary, commutative=True): ...
class Or(Binary, commutative=True): ...
class Xor(Binary, commutative=True): ...
# fmt: on


language = Language(
    Boolean, {Not: operator.not_, And: operator.and_, Or: operator.or_, Xor: operator.xor}
)
SPELLINGS = {"~": Not, "&": And, "|": Or, "^": Xor}
