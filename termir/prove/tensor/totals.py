"""A normal form for totals of any length.

A total becomes a combination of simple ones, each over one product of factors that all depend on
its variables. That takes linearity, exchanging totals and splitting a range by its conditions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple, TypeVar

from termir import ops
from termir.ir import Op
from termir.term import UnionFind

from ..errors import OutOfBudget
from ..symbolic.facts import Facts, follows, given, is_possible, proves, settled
from ..symbolic.logic import (
    Bool,
    Int,
    Integer,
    Ints,
    IsZero,
    Not,
    NotNegative,
    Substitution,
    Vector,
    at_most,
    both,
    conjuncts,
    larger,
    less,
    negated,
    same,
    smaller,
    solved,
    substitute,
    variable,
    vector,
)
from ..symbolic.nodes import Binder, Node, free_in, replaced, subnodes
from ..symbolic.paths import path
from ..symbolic.solver import Effort
from ..symbolic.vectors import at, each, same_items
from .domains import EXTREMA, depends_on_a_range, exponent_of
from .elements import (
    Apply,
    Bound,
    Choice,
    Element,
    Read,
    Total,
    apply,
    combined,
    counted,
    is_float,
    is_outside,
    is_unit,
    literal,
    select,
    unit,
)
from .reals import rebuilt
from .tensors import element_count, ranging

T = TypeVar("T")

_MOST_TERMS = 256


def cases(value: T, facts: Facts) -> Iterator[tuple[Bool, T]]:
    """Some elements without the choices outside their totals, under each condition that can
    hold."""
    choice = next((node for node in subnodes(value, is_outside) if isinstance(node, Choice)), None)
    if choice is None:
        yield True, value
        return
    for condition, branch in (
        (choice.condition, choice.then),
        (negated(choice.condition), choice.otherwise),
    ):
        if not (proves if path().solver.effort is Effort.THOROUGH else follows)(
            negated(condition), facts
        ):
            for rest, plain in cases(replaced(value, {choice: branch}), given(facts, condition)):
                yield both(condition, rest), plain


class _Term(NamedTuple):
    bound: tuple[Bound, ...]
    guard: Bool
    is_negated: bool
    factors: tuple[Element, ...]

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.bound}

    def at(self, values: Substitution) -> _Term:
        """The term with some of its variables given values."""
        guard, factors = substitute((self.guard, self.factors), values)
        return _Term(
            tuple(b for b in self.bound if b.name not in values), guard, self.is_negated, factors
        )


def normalised(element: Element, facts: Facts) -> Element:
    """The element with only simple totals outside any other."""
    if not any(isinstance(node, Total) for node in subnodes(element, is_outside)):
        return element
    if isinstance(element, Choice):
        sides = (element.condition, element.then), (negated(element.condition), element.otherwise)
        then, otherwise = (
            normalised(branch, given(facts, condition)) if is_possible(condition, facts) else None
            for condition, branch in sides
        )
        if then is None or otherwise is None:
            return next((branch for branch in (then, otherwise) if branch is not None), element)
        return select(element.condition, then, otherwise)
    if not isinstance(element, Total):
        return rebuilt(element, lambda part: normalised(part, facts))
    whole = _Term(element.bound, element.guard, False, (element.term,))
    terms = list(islice(_terms(element.op, whole, facts), _MOST_TERMS))
    if len(terms) == _MOST_TERMS:
        raise OutOfBudget("a sum has too many terms once it is multiplied out")
    return combined(element.op, element.dtype, [_factored(element, t, facts) for t in terms])


def _terms(op: Op, whole: _Term, facts: Facts) -> Iterator[_Term]:
    """Terms with no choice, no operand of `op` and no inner total that depends on the variables."""
    if not is_possible(whole.guard, facts):
        return
    body = combined(ops.multiply, whole.factors[0].dtype, list(whole.factors))
    if len(parts := _expanded(op, body, whole.names)) > 1:  # first, so that a choice splits less
        for is_negated, factors in parts:
            part = whole._replace(is_negated=whole.is_negated != is_negated, factors=factors)
            yield from _terms(op, part, facts)
        return
    for condition, plain in cases(body, given(facts, whole.guard)):
        guard = both(whole.guard, settled(condition, given(facts, whole.guard)))
        plain = _specialised(plain, whole.bound, given(facts, guard))
        for is_negated, factors in _expanded(op, plain, whole.names):
            term = _Term(whole.bound, guard, whole.is_negated != is_negated, factors)
            inner = [
                f for f in factors if isinstance(f, Total) and f.op is op and f.free & term.names
            ]
            if not inner:
                yield _without_fixed(term, facts)
                continue
            first, others = renamed(inner[0]), list(factors)
            others.remove(inner[0])
            merged = (*term.bound, *first.bound), both(guard, first.guard), term.is_negated
            yield from _terms(op, _Term(*merged, (*others, first.term)), facts)


def _specialised(element: Element, bound: Sequence[Bound], facts: Facts) -> Element:
    """The element with what is known put into its indices, as that an axis is broadcast."""
    changes: dict[Node, object] = {}
    names = {each_bound.name for each_bound in bound}
    for read in subnodes(element, is_outside):
        if not isinstance(read, Read):
            continue
        index = read.index
        for each_bound in bound:
            if isinstance(index, Vector) and each_bound.name in index.free:
                at_zero = substitute(index, {each_bound.name: lambda *_: 0})
                index = at_zero if follows(same_items(index, at_zero), facts) else index
        if isinstance(index, tuple):
            index = tuple([settled(k, facts) if free_in(k) & names else k for k in index])
        else:
            index = _settled_inside(index, names, facts)
        changes[read] = type(read)(read.dtype, read.source, index)
    return replaced(element, changes)


def _settled_inside(index: Vector, names: set[str], facts: Facts) -> Ints:
    """Only the parts that move with the variables, and are the same on every axis."""
    item = at(index, axis := variable("any axis"))
    nodes = subnodes(item, lambda node: axis.name in node.free and not isinstance(node, Binder))
    fixed = [
        n for n in nodes if isinstance(n, Integer) and axis.name not in n.free and n.free & names
    ]
    item = replaced(item, {node: settled(node, facts) for node in fixed})
    return vector(index.length, lambda a: substitute(item, {axis.name: a}))


def _expanded(op: Op, element: Element, names: set[str]) -> list[tuple[bool, tuple[Element, ...]]]:
    """The element as a total by `op` of signed products."""
    if is_unit(op, element):
        return []
    if not isinstance(element, Apply) or element.attrs:
        return [(False, (element,))]
    parts = [_expanded(op, arg, names) for arg in element.args]
    if op is ops.add and element.op is ops.multiply and [] in parts:
        return []
    if element.free.isdisjoint(names):
        return [(False, (element,))]
    if element.op is op:
        return parts[0] + parts[1]
    if op is ops.maximum and element.op is ops.nn.relu:
        return [*parts[0], (False, (literal(0, element.dtype),))]
    found = _multiplied_out(element, parts) if op is ops.add else None
    return [(False, (element,))] if found is None else found


def _multiplied_out(
    element: Apply, parts: list[list[tuple[bool, tuple[Element, ...]]]]
) -> list[tuple[bool, tuple[Element, ...]]] | None:
    op, dtype = element.op, element.dtype
    power = 2 if op is ops.square else exponent_of(element.args[-1]) if op is ops.power else None
    if op in (ops.subtract, ops.negative) and not path().test(dtype, "bool".__eq__):
        return [*(parts[0] if op is ops.subtract else ()), *[(not n, f) for n, f in parts[-1]]]
    if power in (1, 2, 3, 4):
        op, parts = ops.multiply, parts[:1] * int(power or 0)
    elif op is ops.divide and is_float(element):
        ((is_negated, divisors),) = parts[1] if len(parts[1]) == 1 else [(False, element.args[1:])]
        inverse = tuple([apply(ops.divide, literal(1, dtype), divisor) for divisor in divisors])
        op, parts = ops.multiply, [parts[0], [(is_negated, inverse)]]
    elif op is ops.exp:
        return [
            (
                False,
                tuple([apply(ops.exp, _signed(n, dtype, f)) for n, f in parts[0]])
                or (literal(1, dtype),),
            )
        ]
    if op is not ops.multiply:
        return None
    products: list[tuple[bool, tuple[Element, ...]]] = [(False, ())]
    for part in parts:
        products = [(m != n, f + g) for m, f in products for n, g in part]
    return products


def _signed(is_negated: bool, dtype: str, factors: Sequence[Element]) -> Element:
    result = combined(ops.multiply, dtype, list(factors))
    return apply(ops.negative, result) if is_negated else result


def renamed(total: Total, names: Sequence[str] = ()) -> Total:
    """The total over other variables, by default new ones."""
    names = names or [path().name("k") for _ in total.bound]
    bound, (guard, term) = rebound(total.bound, names, (total.guard, total.term))
    return Total(total.dtype, total.op, bound, guard, term)


def rebound(bound: Sequence[Bound], names: Sequence[str], value: T) -> tuple[tuple[Bound, ...], T]:
    changes = {old.name: partial(variable, new) for old, new in zip(bound, names)}
    return tuple([Bound(new, old.extent) for old, new in zip(bound, names)]), substitute(
        value, changes
    )


def _limits(name: str, guard: Bool) -> tuple[list[Int], list[Int], list[Bool]]:
    """The least and greatest values that a guard allows a variable, and its other conditions on
    it."""
    lows: list[Int] = []
    highs: list[Int] = []
    others: list[Bool] = []
    for condition in [c for c in conjuncts(guard) if name in free_in(c)]:
        gap: Int | None = condition.value if isinstance(condition, (NotNegative, IsZero)) else None
        if isinstance(condition, Not) and isinstance(condition.condition, NotNegative):
            gap = -1 - condition.condition.value
        edge, further = (
            (None, None) if gap is None else (solved(gap, name, 0), solved(gap, name, 1))
        )
        if edge is None or further is None:
            others.append(condition)
            continue
        is_equation = isinstance(condition, IsZero)
        lows += [edge] if is_equation or further - edge == 1 else []
        highs += [edge] if is_equation or further - edge == -1 else []
    return lows, highs, others


def _without_fixed(term: _Term, facts: Facts) -> _Term:
    """The term without the variables that have only one value."""
    known = given(facts, term.guard)
    for bound in term.bound:
        name, extent = bound.name, bound.extent
        if isinstance(extent, (tuple, Vector)):
            if follows(each(lambda size: same(size, 1), extent), known):
                return _without_fixed(term.at({name: lambda *_: 0}), facts)
            continue
        for low in _limits(name, term.guard)[0]:
            if follows(at_most(variable(name), low), known):
                return _without_fixed(term.at({name: low}), facts)
    return term


def _factored(total: Total, term: _Term, facts: Facts) -> Element:
    """A term as a product of totals that share no variable, and of factors outside them."""
    op, dtype, conditions = total.op, total.dtype, conjuncts(term.guard)
    classes = UnionFind[str]()
    for part in (*conditions, *term.factors):
        first, *others = sorted(free_in(part) & term.names) or [""]
        for other in others:
            classes.union(first, other)
    outside: Bool = both(*[c for c in conditions if free_in(c).isdisjoint(term.names)])
    loose = [f for f in term.factors if f.free.isdisjoint(term.names)]
    if op is ops.add and any(map(depends_on_a_range, loose)):
        # `sum(e / sum(e))` is 1 only if it has terms, since only then is the quotient computed.
        if (has_terms := _has_terms(term, facts)) is None:
            whole = combined(ops.multiply, dtype, list(term.factors))
            return _signed(term.is_negated, dtype, [Total(dtype, op, *term[:2], whole)])
        outside = both(outside, has_terms)
    factors = [normalised(factor, given(facts, outside)) for factor in loose]
    idle: list[Total] = []
    for leader in dict.fromkeys(classes.find(bound.name) for bound in term.bound):
        bound = tuple([each for each in term.bound if classes.find(each.name) == leader])
        names = {each.name for each in bound}
        guard = both(*[c for c in conditions if free_in(c) & names])
        own = [f for f in term.factors if f.free & names]
        count = None if own or len(bound) > 1 else _count(bound[0], guard, facts)
        simple = Total(dtype, op, bound, guard, combined(ops.multiply, dtype, own))
        if op is ops.add:
            factors.append(simple if count is None else counted(dtype, count))
        elif own:
            factors.append(_without_sign(simple))
        elif count is None or op is ops.multiply:
            idle.append(simple)
        else:
            outside = both(outside, less(0, count))
    if idle:
        whole = combined(ops.multiply, dtype, list(term.factors))
        return Total(dtype, op, term.bound, term.guard, whole)
    return select(outside, _signed(term.is_negated, dtype, factors), unit(op, dtype))


def _without_sign(total: Total) -> Element:
    """Of floats, `max(-x)` is `-min(x)`. Integers differ, since the least is its own negative."""
    match total.term:
        case Apply(op=ops.negative, args=(term,)) if total.op in EXTREMA and is_float(total):
            dual = ops.minimum if total.op is ops.maximum else ops.maximum
            return apply(ops.negative, Total(total.dtype, dual, total.bound, total.guard, term))
    return total


def _has_terms(term: _Term, facts: Facts) -> Bool | None:
    """The condition that each variable has a value, if their ranges are plain enough to tell."""
    found: list[Bool] = []
    for bound in term.bound:
        guard = both(*[c for c in conjuncts(term.guard) if bound.name in free_in(c)])
        count = _count(bound, guard, facts)
        if count is None or free_in(guard) & term.names != {bound.name}:
            return None
        sizes = bound.extent if isinstance(bound.extent, (tuple, Vector)) else (count,)
        found.append(each(partial(less, 0), sizes))
    return both(*found)


def _count(bound: Bound, guard: Bool, facts: Facts) -> Int | None:
    """How many values a variable takes."""
    if isinstance(extent := bound.extent, (tuple, Vector)):
        return element_count(extent) if guard is ranging(bound.name, extent)[2] else None
    lows, highs, others = _limits(bound.name, guard)
    if others or not lows or not highs:
        return None
    return settled(larger(reduce(smaller, highs) - reduce(larger, lows) + 1, 0), facts)
