"""Whether the two sides of a rule have one value, in the case that is being explored."""

from __future__ import annotations

from collections.abc import Iterator

from termir import ops

from ..symbolic import vectors
from ..symbolic.facts import Facts, given, is_possible, proves
from ..symbolic.logic import Bool, Integer, Vector, inside, negated, same, variable, vector
from ..symbolic.nodes import subnodes
from ..symbolic.paths import path
from .arrays import Fact
from .domains import conjunction, definedness, divisors_have_terms, extrema_are_finite
from .elements import TRUE, Element
from .equality import Comparison, Doubt, Known
from .graph import Input, Symbolic, evaluated, tensor_of, value_of
from .meanings import BUILT_IN
from .reals import as_claimed, with_guarded_quotients, with_infinities
from .scalars import Claim
from .stages import Stages, depth
from .tensors import Tensor, Undefined, Value
from .terms import integers


def doubt_about(claim: Claim, left: Symbolic, right: Symbolic) -> Doubt | None:
    """None if, wherever the left side has a value, the right has the same one."""
    before = value_of(left, is_given=True)
    hidden = {call.op for call in set(evaluated()).difference(subnodes(left))}
    claim = claim._replace(absorbs=not hidden.isdisjoint((ops.isnan, ops.clip)))
    try:
        after = value_of(right)
    except Undefined:
        return Doubt(path().state.facts)

    def are_equal(a: Symbolic, b: Symbolic) -> bool:
        return _compared(claim, value_of(a, is_given=True), value_of(b, is_given=True)) is None

    is_deep = min(depth(left), depth(right)) > 1 and claim.within is None
    simpler = Stages(claim.is_exact, are_equal).cut(left, right) if is_deep else None
    return None if simpler and are_equal(*simpler) else _compared(claim, before, after)


def _compared(claim: Claim, a: Value, b: Value) -> Doubt | None:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        is_alike = path().are_same(a.dtype, b.dtype)
        doubt = _unless(is_alike and vectors.same_items(a.shape, b.shape))
        if doubt or (a.base or a) is (b.base or b):
            return doubt
        if a.base and b.base and path().follows(vectors.same_items(a.base.shape, b.base.shape)):
            return _elements(claim, a.base, b.base)
        return _elements(claim, a, b)
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return next(filter(None, (_compared(claim, *pair) for pair in zip(a, b))), None)
    if isinstance(a, (int, Integer)) and isinstance(b, (int, Integer)):
        return _unless(same(a, b))
    are_lists = isinstance(a, (tuple, Vector)) and isinstance(b, (tuple, Vector))
    if are_lists and Vector in (type(a), type(b)):
        return _unless(vectors.same_items(integers(a), integers(b)))
    return _unless(a is b)


def _unless(claim: Bool) -> Doubt | None:
    facts = path().state.facts
    return None if proves(claim, facts) else Doubt(given(facts, negated(claim)))


def _elements(claim: Claim, a: Tensor, b: Tensor) -> Doubt | None:
    """The two at one index, which may be any."""
    name, rank = path().name("index"), a.rank if isinstance(b.shape, Vector) else b.rank
    index = vector(rank, lambda axis: variable(name, rank - 1 - axis))
    is_inside = vectors.each(inside, index, a.shape)
    if not is_possible(is_inside, path().state.facts):
        return None
    resolve = as_claimed(claim.is_exact)
    x, y = resolve(a[index]), resolve(b[index])
    comparison = Comparison(claim, list(_known(claim)), resolve)
    facts = given(path().state.facts, is_inside)
    if claim.is_exact or x is y:
        return comparison.doubt(x, y, facts)
    return _over_the_reals(comparison, x, y, facts) or _with_infinities(
        comparison, x, b[index], facts
    )


def _with_infinities(comparison: Comparison, x: Element, y: Element, facts: Facts) -> Doubt | None:
    """A constant that the guard finds to be infinite is no more welcome than a written infinity."""
    resolve = comparison.resolve
    found = [resolve(mask[vector(mask.rank, lambda _: 0)]) for mask, _ in comparison.known]
    if not found or (infinite := with_infinities(y, found)) is y:
        return None
    needs = definedness(resolve(infinite), True, BUILT_IN.__contains__)
    return comparison.doubt(needs, TRUE, facts, definedness(x, False, BUILT_IN.__contains__))


def _over_the_reals(comparison: Comparison, x: Element, y: Element, facts: Facts) -> Doubt | None:
    """Wherever `x` is defined, `y` is too, and the two are equal."""

    def unless_implied(premise: Element, claimed: Element) -> Doubt | None:
        return None if claimed is premise else comparison.doubt(claimed, TRUE, facts, premise)

    if comparison.claim.absorbs:
        x, y = map(with_guarded_quotients, (x, y))
    has = definedness(x, False, BUILT_IN.__contains__)
    doubt = comparison.doubt(x, y, facts)
    if doubt and has is not TRUE:
        doubt = comparison.doubt(x, y, facts, has)
    doubt = doubt or unless_implied(has, definedness(y, True, BUILT_IN.__contains__))
    if doubt or (needs := extrema_are_finite(y)) in (TRUE, finite := extrema_are_finite(x)):
        return doubt
    return unless_implied(conjunction([has, finite, *map(divisors_have_terms, (x, y))]), needs)


def _known(claim: Claim) -> Iterator[Known]:
    """What the guard found out about constants."""
    for note in path().state.notes:
        if isinstance(note, Fact) and (claim.is_exact or not note.is_rounded):
            mask = tensor_of(note.mask, is_given=True)
            if mask.shape == ():
                yield Known(mask, None)
            for source in subnodes(note.mask) if mask.shape != () else ():
                if isinstance(source, Input) and source.shape == mask.shape:
                    yield Known(mask, source.name)
