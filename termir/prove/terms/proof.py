"""The proof of one rule: on each branch where it fires, its two sides have one value."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import z3

from termir.language import Boolean, Language, Sort, Word
from termir.rewrite import Conditions, Rule
from termir.term import Symbol, Term, TermirError
from termir.testing import Dice
from termir.testing.term_language import TermOracle

from ..errors import OutOfBudget, Refuted, Unmodelled
from ..symbolic.solver import satisfy
from ..verdict import Proof
from .branches import Raised, branch, explore, followed
from .integers import Number, wrapped
from .left import Declined, Firing
from .standins import Node, StandIn, Unknown, Var, resolved
from .tracer import Tracer
from .values import Valuation, free_uses

_FIRST_TRY = 300_000
"""Z3's steps for a formula as it is, before its shifts are rewritten."""


class Terms(NamedTuple):
    """The prover's part for a user's language."""

    language: Language

    def takes(self, rule: Rule) -> bool:
        return True

    def prove(self, rule: Rule, limit: int) -> Proof:
        if isinstance(rule.when, Conditions):
            raise Unmodelled("its conditions depend on the rest of its set")
        attempt, sorts = _Attempt(self.language, rule, limit), []
        with followed():
            for sort in self.language.term_sorts:
                if sum(fires for _, fires in explore(partial(attempt.case, sort))):
                    sorts.append(repr(sort))
        if attempt.doubts:
            raise attempt.doubts[0]
        if not sorts:
            raise Unmodelled("it fires on no well-sorted term")
        return Proof(rule, "proved", f"for all terms of {' and '.join(sorts)}, on all inputs")


class _Attempt:
    def __init__(self, language: Language, rule: Rule, limit: int) -> None:
        self.language, self.rule, self.limit = language, rule, limit
        self.doubts: list[Unmodelled] = []

    def case(self, sort: Sort) -> bool:
        """Whether the rule fires on this branch."""
        firing = Firing(self.language, self.rule, partial(_commutes, self.language))
        valuation = Valuation(firing.tracer)
        try:
            left = firing.left(sort)
            given = valuation.obligations(left, sort)
            try:
                right = firing.right()
            except Raised:
                self.require(z3.BoolVal(False), given, left, firing, valuation)
                return False
        except Declined:
            return False
        given = valuation.obligations(left, sort)  # the guard may have looked into wildcards
        if z3.is_false(z3.simplify(z3.And(*given))):
            return False
        claim = z3.And(*valuation.obligations(right, sort), free_uses(right) <= free_uses(left))
        if not z3.is_false(z3.simplify(claim)):
            before, after = valuation.value(left, {}), valuation.value(right, {})
            is_kept = z3.And(after.is_defined, before.term == after.term)
            claim = z3.And(claim, z3.Implies(before.is_defined, is_kept))
        self.require(claim, given, left, firing, valuation)
        return True

    def require(
        self,
        claim: z3.BoolRef,
        given: list[z3.BoolRef],
        left: StandIn,
        firing: Firing,
        valuation: Valuation,
    ) -> None:
        answer = _solved(z3.And(*branch().conditions, *given, z3.Not(claim)), self.limit)
        if isinstance(answer, z3.ModelRef):
            witness, oracle = (
                _Witness(answer, valuation),
                TermOracle.of_rule(self.language, self.rule),
            )
            found = None
            with suppress(TermirError):
                term = witness.term(left)
                assert isinstance(term, Term)
                found = next(oracle.verdicts(term, Dice(), given=[witness.inputs]), None)
            if found is not None:
                raise Refuted(oracle.shrunk(found))
            doubt = "Z3 cannot show that its sides are equal, but no term was found that parts them"
            self.doubts.append(firing.doubt or Unmodelled(doubt))
        elif answer != z3.unsat:
            raise OutOfBudget(f"Z3 gave up within its limit of {self.limit:,} steps")


def _solved(formula: z3.BoolRef, limit: int) -> z3.ModelRef | z3.CheckSatResult:
    """`a << b` is `a * (1 << b)`, in which form the laws of a ring may settle it at once."""
    for form, steps in ((formula, _FIRST_TRY), (_with_products(formula), _FIRST_TRY)):
        answer = satisfy(form, min(limit, steps))
        if isinstance(answer, z3.ModelRef) or answer == z3.unsat:
            return answer
    return satisfy(formula, limit)


def _with_products(formula: z3.BoolRef) -> z3.BoolRef:
    seen, stack, shifts = set(), [formula], []
    while stack:
        if (term := stack.pop()).get_id() not in seen:
            seen.add(term.get_id())
            stack += term.children()
            shifts += [term] if z3.is_app_of(term, z3.Z3_OP_BSHL) else []
    for shift in sorted(shifts, key=lambda term: -term.get_id()):
        formula = z3.substitute(formula, (shift, shift.arg(0) * (1 << shift.arg(1))))
    return formula


@cache
def _commutes(language: Language, kind: type[Term]) -> bool:
    """Whether the meaning of a kind that is declared commutative is shown to be so."""
    (first, one), (second, other) = language.fields(kind)
    a, b = (Unknown(name, one, [], language) for name in "ab")
    orders = [Node(kind, {first.name: x, second.name: y}) for x, y in ((a, b), (b, a))]
    with suppress(Unmodelled):
        x, y = (Valuation(Tracer(language)).value(node, {}) for node in orders)
        differ = z3.Or(x.is_defined != y.is_defined, z3.And(x.is_defined, x.term != y.term))
        answer = satisfy(differ, _FIRST_TRY)
        return one == other and not isinstance(answer, z3.ModelRef) and answer == z3.unsat
    return False


class _Witness:
    """A real term and its inputs, from a model. Each wildcard is a variable."""

    def __init__(self, model: z3.ModelRef, valuation: Valuation) -> None:
        self.model, self.valuation = model, valuation
        self.inputs: dict[Term, object] = {}
        self._symbols: dict[str, Term] = {}

    def term(self, stand_in: object) -> object:
        match resolved(stand_in):
            case Var(symbol) as variable:
                return self._input(symbol, variable, self.valuation.sorts[symbol])
            case Unknown(name, sort) as unknown:
                symbol = self._symbols.setdefault(name, Symbol(name.partition("!")[0]))
                return self._input(symbol, unknown, sort)
            case Node(kind, fields):
                sorts = [sort for _, sort in self.valuation.language.fields(kind)]
                return kind(*map(self._field, fields.values(), sorts))
            case tuple(items):
                return tuple(map(self.term, items))
        return stand_in

    def _field(self, value: object, sort: Sort) -> object:
        is_number = isinstance(value, Number)
        return self._read(wrapped(value, sort), sort) if is_number else self.term(value)

    def _input(self, symbol: Term, stand_in: StandIn, sort: Sort) -> Term:
        self.inputs[symbol] = self._read(self.valuation.value(stand_in, {}).term, sort)
        return symbol

    def _read(self, term: z3.ExprRef, sort: Sort) -> int:
        value = self.model.eval(term, model_completion=True)
        if sort is Boolean:
            return bool(z3.is_true(value))
        return int(
            value.as_signed_long() if isinstance(sort, Word) and sort.signed else value.as_long()
        )
