"""Whether two elements are equal, in two steps.

First the questions about indices are answered: which choices are taken, which reads are of one
place, and which totals are alike. Each class of those becomes a variable. What is left is an
identity between scalars, which is the same for many rules, ranks and shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from termir import ops
from termir.ir import dtypes

from ..errors import OutOfBudget
from ..symbolic import vectors
from ..symbolic.facts import Facts, follows, given, is_possible, proves
from ..symbolic.logic import (
    Bool,
    Int,
    Linear,
    Pending,
    Product,
    Vector,
    at_most,
    both,
    equivalent,
    inside,
    negated,
    same,
)
from ..symbolic.nodes import Node, replaced, subnodes
from ..symbolic.paths import path
from ..symbolic.vectors import each, length, same_items
from . import scalars
from .alignment import alignments
from .elements import (
    TRUE,
    Apply,
    Bound,
    Choice,
    Counted,
    Element,
    Kernel,
    Read,
    Total,
    apply,
    combined,
    counted,
    is_outside,
    literal,
)
from .scalars import Claim, Difference
from .tensors import Tensor
from .totals import (
    cases,
    normalised,
    rebound,
    renamed,
)


class Doubt(NamedTuple):
    """A case in which two elements were not shown equal. The evaluator has yet to agree."""

    facts: Facts
    wishes: tuple[Bool, ...] = ()
    """What would make a difference show, if it can hold too."""
    difference: Difference | None = None
    """Values for the reads, if Z3 found some."""


class Known(NamedTuple):
    """Every element of a mask is true. It has the shape of the input `source`, or is a scalar."""

    mask: Tensor
    source: str | None


@dataclass
class _Family:
    """Simple totals that have one term, each with its own range."""

    model: Total
    guards: dict[Total, Bool]
    terms: list[Element]
    """Over the reals, two that equal a third may differ where that is not defined."""


class Comparison:
    def __init__(
        self, claim: Claim, known: Sequence[Known], resolve: Callable[[Element], Element]
    ) -> None:
        self.claim, self.known, self.resolve = claim, known, resolve
        self._equal: dict[tuple[Element, Element, Facts], bool] = {}
        self._exact: Comparison = self
        """For the terms of totals, in which a small error may grow."""
        if claim.within is not None:
            self._exact = Comparison(claim._replace(within=None), known, resolve)

    def doubt(self, a: Element, b: Element, facts: Facts, premise: Element = TRUE) -> Doubt | None:
        """None if the two are equal wherever the facts and the premise hold."""
        if a is b:
            return None
        whole = tuple([normalised(element, facts) for element in (a, b, premise)])
        for condition, (left, right, plain) in cases(whole, facts):
            found = left is not right and self._in_case(left, right, plain, given(facts, condition))
            if found and not proves(negated(condition), facts):
                return found
        return None

    def equal(self, a: Element, b: Element, facts: Facts) -> bool:
        if (a, b, facts) not in self._equal:
            self._equal[a, b, facts] = False
            with suppress(OutOfBudget):
                self._equal[a, b, facts] = self._exact.doubt(a, b, facts) is None
        return self._equal[a, b, facts]

    def _in_case(self, a: Element, b: Element, premise: Element, facts: Facts) -> Doubt | None:
        elements = a, b, premise, *self._premises((a, b, premise), facts)
        # It is dear to fail to prove that two reads are one, so that is tried last.
        return self._by_classes(elements, facts, follows) and self._by_classes(
            elements, facts, proves
        )

    def _by_classes(
        self, elements: tuple[Element, ...], facts: Facts, shows: Callable[[Bool, Facts], bool]
    ) -> Doubt | None:
        classes = _Classes(self, facts, shows)
        left, right, *premises = classes.abstracted(elements)
        difference = scalars.difference(self.claim, left, right, (*premises, *classes.signs))
        if difference is None:
            return None
        reads = {read: difference.values.get(name) for read, name in classes.reads.items()}
        values = {read: value for read, value in reads.items() if value is not None}
        return Doubt(facts, tuple(classes.apart), difference._replace(values=values))

    def _premises(self, elements: tuple[Element, ...], facts: Facts) -> list[Element]:
        """What a guard has found out about the constants that are read here."""
        reads = [node for node in subnodes(elements, is_outside) if isinstance(node, Read)]
        found = [mask[()] for mask, source in self.known if source is None]
        for mask, source in self.known:
            for read in reads:
                if read.source == source and follows(each(inside, read.index, mask.shape), facts):
                    found.append(mask[read.index])
        return list(map(self.resolve, found))


class _Classes:
    """Gives a variable to each class of reads, counts and totals that are sure to be equal."""

    def __init__(
        self, comparison: Comparison, facts: Facts, shows: Callable[[Bool, Facts], bool]
    ) -> None:
        self.equal, self.facts, self.shows = comparison.equal, facts, shows
        self.is_exact = comparison.claim.is_exact
        self.reads: dict[Element, Element] = {}
        self.signs: list[Element] = []
        """What is known of the signs of the variables."""
        self.apart: list[Bool] = []
        self._others: dict[Element, Element] = {}
        self._count = 0

    def abstracted(self, elements: tuple[Element, ...]) -> tuple[Element, ...]:
        nodes = subnodes(elements, lambda node: isinstance(node, Apply))
        changes: dict[Node, object] = {}
        families: list[_Family] = []
        for node in nodes:
            match node:
                case Read():
                    changes[node] = self._read(node)
                case Counted(dtype, value):
                    changes[node] = self._counted(dtype, value)
                case Kernel():
                    changes[node] = self._kernel(node)
                case Choice():
                    changes[node] = self._variable(node.dtype)
                case Total() if node.op is ops.logical_and and self._always(node):
                    changes[node] = TRUE
                case Total():
                    self._join(node, families)
        for family in families:
            changes |= self._by_regions(family)
        return replaced(elements, changes)

    def _variable(self, dtype: str) -> Element:
        self._count += 1
        return Read(dtype, f"v{self._count}", ())

    def _read(self, read: Read) -> Element:
        for other, name in self.reads.items():
            if isinstance(other, Read) and other.source == read.source:
                if self.shows(is_same := same_items(other.index, read.index), self.facts):
                    return name
                self.apart.append(negated(is_same))
        return self.reads.setdefault(read, self._variable(read.dtype))

    def _is_ring(self, dtype: str) -> bool:
        kinds = [
            dtypes.is_integer(d) or (dtypes.is_float(d) and not self.is_exact)
            for d in path().options(dtype)
        ]
        return all(kinds)

    def _counted(self, dtype: str, value: Int) -> Element:
        if isinstance(value, int):
            return literal(value, dtype)
        if isinstance(value, Linear) and self._is_ring(dtype):
            terms = [
                apply(ops.multiply, literal(c, dtype), self._counted(dtype, t))
                for t, c in value.terms
            ]
            return combined(ops.add, dtype, [literal(value.constant, dtype), *terms])
        if isinstance(value, Product) and self._is_ring(dtype):
            return combined(ops.multiply, dtype, [self._counted(dtype, f) for f in value.factors])
        for number in (0, 1, *self._example_of(value)):
            if follows(same(value, number), self.facts):
                return literal(number, dtype)
        for other in [known for known in self._others if isinstance(known, Counted)]:
            is_like = self._same_sort(other.dtype, dtype)
            if is_like and self.shows(_same_count(other.value, value), self.facts):
                return self._others[other]
        name = self._others[counted(dtype, value)] = self._variable(dtype)
        least = next((n for n in (1, 0) if follows(at_most(n, value), self.facts)), None)
        if least is not None and self._is_real(dtype):
            self.signs.append(apply(ops.greater_equal, name, literal(least, dtype), dtype="bool"))
        return name

    def _example_of(self, value: Int) -> list[int]:
        """A value that a count can have, and which may be its only one. It is dear to find."""
        example = path().solver.solution(self.facts) if self.shows is proves else None
        return [] if example is None else [example(value)]

    def _is_real(self, dtype: str) -> bool:
        return not self.is_exact and all(map(dtypes.is_float, path().options(dtype)))

    def _same_sort(self, a: str, b: str) -> bool:
        return path().leader(a) == path().leader(b) or (self._is_real(a) and self._is_real(b))

    def _same_variables(self, a: Sequence[Bound], b: Sequence[Bound]) -> bool:
        def agree(one: Bound, other: Bound) -> Bool:
            if isinstance(one.extent, (tuple, Vector)) and isinstance(
                other.extent, (tuple, Vector)
            ):
                return same(length(one.extent), length(other.extent))
            return one.is_scalar and other.is_scalar

        return len(a) == len(b) and follows(both(*map(agree, a, b)), self.facts)

    def _kernel(self, kernel: Kernel) -> Element:
        for other, name in self._others.items():
            if isinstance(other, Kernel) and self._same_kernel(other, kernel):
                return name
        return self._others.setdefault(kernel, self._variable(kernel.dtype))

    def _same_kernel(self, a: Kernel, b: Kernel) -> bool:
        if (a.name, len(a.terms), len(a.layout)) != (b.name, len(b.terms), len(b.layout)):
            return False
        if not self._same_sort(a.dtype, b.dtype) or not self._same_variables(a.bound, b.bound):
            return False
        _, (guard, terms) = rebound(b.bound, [each.name for each in a.bound], (b.guard, b.terms))
        is_alike = both(equivalent(a.guard, guard), *map(same_items, a.layout, b.layout))
        return follows(is_alike, self.facts) and all(
            self._same_sort(x.dtype, y.dtype) and self.equal(x, y, given(self.facts, guard))
            for x, y in zip(a.terms, terms)
        )

    def _always(self, total: Total) -> bool:
        return self.equal(total.term, TRUE, given(self.facts, total.guard))

    def _join(self, total: Total, families: list[_Family]) -> None:
        for family in families:
            model = family.model
            if model.op is not total.op or _sources(model) != _sources(total):
                continue
            for aligned in alignments(total) if self._same_sort(model.dtype, total.dtype) else ():
                if not self._same_variables(model.bound, aligned.bound):
                    continue
                like = renamed(aligned, [bound.name for bound in model.bound])
                facts = given(self.facts, like.guard)
                if all(self.equal(term, like.term, facts) for term in family.terms):
                    family.guards[total] = like.guard
                    family.terms += [] if self.is_exact else [like.term]
                    return
        model = renamed(next(alignments(total)))
        families.append(_Family(model, {total: model.guard}, [model.term]))

    def _by_regions(self, family: _Family) -> dict[Node, Element]:
        """The ranges cut each other into regions, and each total is that of its regions."""
        model = family.model
        regions: list[tuple[Bool, tuple[Total, ...]]] = [(True, ())]
        for total, guard in family.guards.items():
            parts = [
                (both(region, side), members + own)
                for region, members in regions
                for side, own in ((guard, (total,)), (negated(guard), ()))
            ]
            regions = [part for part in parts if not part[1] or is_possible(part[0], self.facts)]
        named = [(self._variable(model.dtype), members) for _, members in regions if members]
        are_squares = all(map(_is_square, family.terms))
        if model.op is ops.add and self._is_real(model.dtype) and are_squares:
            zero = literal(0, model.dtype)
            self.signs += [apply(ops.greater_equal, name, zero, dtype="bool") for name, _ in named]
        return {
            total: combined(
                model.op, model.dtype, [name for name, members in named if total in members]
            )
            for total in family.guards
        }


def _same_count(a: Int, b: Int) -> Bool:
    """Two products of any length are equal if their factors are, which is easier to show."""
    match a, b:
        case Pending(vectors.product, (Vector() as m,)), Pending(vectors.product, (Vector() as n,)):
            if m.length is n.length:
                return same_items(m, n)
    return same(a, b)


def _sources(total: Total) -> set[str]:
    nodes = subnodes(total.term, lambda node: isinstance(node, Element))
    return {node.source for node in nodes if isinstance(node, Read)}


def _is_square(term: Element) -> bool:
    if not isinstance(term, Apply):
        return False
    return term.op in (ops.exp, ops.abs) or (
        term.op is ops.multiply and term.args[0] is term.args[1]
    )
