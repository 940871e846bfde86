"""Every well-typed instance of a left side within a grid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, singledispatchmethod
from itertools import permutations, product
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from termir.ir import (
    CallPattern,
    Constant,
    Expr,
    Op,
    ScalarPattern,
    ShapeExpr,
    TensorPattern,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    UniformPattern,
    Var,
    const,
)
from termir.rewrite import (
    Alternatives,
    Exact,
    Guarded,
    ListPattern,
    Named,
    NodePattern,
    OfKind,
    Pattern,
    Refinement,
    Rest,
    Wildcard,
    parameters_of,
)
from termir.term import TermirError
from termir.testing.generate.arrays import cast
from termir.testing.generate.literals import Literals

from .grids import Grid, constant_values, constant_words, domain, generic_constant
from .meanings import MODELLED, is_pointwise
from .reading import Reads, subpatterns
from .tensors import Unmodelled, is_static

_ANY = Wildcard("_")
_PREDICATES = "equal not_equal less less_equal greater greater_equal isnan isinf isfinite size"
_MAX_CONSTANT = 1 << 13
_MAX_OPEN = 3
"""An operator with more free attributes than this has them varied one at a time."""


class TooMany(Exception):
    """A grid holds more instances than there is time for."""


class State(NamedTuple):
    """What has been chosen so far."""

    bound: dict[str, Any]
    leaves: tuple[Any, ...] = ()
    """The variables, and the constants that the pattern leaves open."""
    form: tuple[Any, ...] = ()
    """The operators, attributes and dtypes: all but shapes."""

    def binding(self, name: str, value: Any) -> State:
        return self if name == "_" else State({name: value, **self.bound}, *self[1:])

    def noting(self, *form: Any) -> State:
        return State(self.bound, self.leaves, self.form + form)


class Wish(NamedTuple):
    """What a term could be, given where it stands and what its pattern says."""

    dtypes: tuple[str, ...]
    kind: type = Expr
    rank: int | None = None
    shape: tuple[Any, ...] | None = None
    is_index: bool = False


Found: TypeAlias = Iterator[tuple[Any, State]]


class Enumerator:
    """Guards are left to the caller, but for those on a dtype."""

    def __init__(
        self, clues: Literals, reads: Reads, exact: bool, any_operator: bool = False
    ) -> None:
        self.any_operator = any_operator
        self.clues, self.reads, self.exact = clues, reads, exact
        self.notes: dict[str, str] = {}
        """For the last grid, which values each attribute took."""
        self._variables: dict[Any, Var] = {}
        self._constants: dict[Any, list[Constant]] = {}
        self._domains: dict[Any, Any] = {}

    def instances(self, pattern: Pattern, grid: Grid, budget: int) -> Found:
        """Raises `TooMany` once it has tried to build more than `budget` terms."""
        self.grid, self.budget, self.notes, self._domains = grid, budget, {}, {}
        found: Found = self.grown(pattern, Wish(grid.dtypes), State({}))
        return found

    def built(self, make: Callable[..., Any], *args: Any, **named: Any) -> Any:
        self.budget -= 1
        if self.budget < 0:
            raise TooMany
        try:
            return make(*args, **named)
        except TermirError:
            return None

    # Leaves

    def types(self, wish: Wish, name: str, static: bool) -> list[TensorType]:
        shapes = self.grid.shapes(name, static) if wish.shape is None else [wish.shape]
        shapes = [shape for shape in shapes if wish.rank in (None, len(shape))]
        shapes = [shape for shape in shapes if is_static(shape) or not static]
        if static and any(prod(shape) > _MAX_CONSTANT for shape in shapes):
            raise TooMany
        return [TensorType(shape, dtype) for dtype in wish.dtypes for shape in shapes]

    def leaf(self, wish: Wish, name: str, state: State) -> Found:
        found: list[Any] = []
        if wish.kind is not Constant and not wish.is_index:
            for ty in self.types(wish, name, static=False):
                if (name, ty) not in self._variables:
                    self._variables[name, ty] = Var(name, ty)
                found.append(self._variables[name, ty])
        is_mixed = self.grid.mixed and wish.kind is Expr
        if is_mixed:
            found += [other for other in state.leaves if other.ty.dtype in wish.dtypes]
        if wish.kind is Constant or wish.is_index or is_mixed:
            for ty in self.types(wish, name, static=True):
                found += self.constants(ty, len(state.leaves), wish.is_index)
        for term in found:
            leaves = state.leaves if wish.is_index else (*state.leaves, term)
            yield term, State(state.bound, leaves, (*state.form, TensorType(None, term.ty.dtype)))

    def constants(self, ty: Any, number: int, is_index: bool) -> list[Constant]:
        is_read = Reads.CONSTANTS in self.reads or ty.dtype == "bool"
        if is_index:
            self.notes["indices"] = "constants that hold 0, 1 or -1, or count up or down"
        elif is_read:
            self.notes["constants"] = constant_words(self.grid, self.clues, self.exact)
        else:
            return [generic_constant(ty, number, self.clues)]
        key = ty, self.grid.wide, is_index
        if key not in self._constants:
            rising = np.arange(np.prod(ty.shape, dtype=int)).reshape(ty.shape)
            if is_index:
                arrays = [
                    rising * 0,
                    rising * 0 + 1,
                    rising * 0 - 1,
                    rising,
                    rising.size - 1 - rising,
                ]
            else:
                values = constant_values(ty.dtype, self.grid, self.clues, self.exact)
                arrays = [np.full(ty.shape, value) for value in values]
                last = rising == rising.size - 1
                pairs = permutations(values[:3], 2) if self.grid.wide else [values[:2]]
                arrays += [np.where(last, a, b) for a, b in pairs]
            self._constants[key] = list(dict.fromkeys(const(cast(a, ty.dtype)) for a in arrays))
        return self._constants[key]

    # Patterns

    @singledispatchmethod
    def grown(self, pattern: Pattern, wish: Wish, state: State) -> Found:
        if not isinstance(pattern, Refinement):
            raise Unmodelled(f"the pattern {pattern!r} cannot be enumerated")
        return self.grown(pattern.inner, wish, state)

    @grown.register
    def _(self, pattern: Wildcard, wish: Wish, state: State) -> Found:
        if pattern.name in state.bound:
            yield state.bound[pattern.name], state
            return
        name = f"any{len(state.leaves)}" if pattern.name == "_" else pattern.name
        for term, after in self.leaf(wish, name, state):
            yield term, after.binding(pattern.name, term)

    @grown.register
    def _(self, pattern: Exact, wish: Wish, state: State) -> Found:
        yield pattern.value, state

    @grown.register
    def _(self, pattern: ScalarPattern, wish: Wish, state: State) -> Found:
        wish = wish if type(pattern) is UniformPattern else wish._replace(shape=())
        for ty in self.types(wish, "", static=True):
            term = self.built(const, pattern.value, ty.dtype)
            if term is not None and term.head == pattern.key and 0 not in (shape := ty.shape or ()):
                yield const(np.full(shape, term.data)), state.noting(term)

    @grown.register
    def _(self, pattern: Alternatives, wish: Wish, state: State) -> Found:
        for option in pattern.options:
            yield from self.grown(option, wish, state)

    @grown.register
    def _(self, pattern: Named, wish: Wish, state: State) -> Found:
        if pattern.wildcard.name in state.bound:
            yield state.bound[pattern.wildcard.name], state
            return
        for term, after in self.grown(pattern.inner, wish, state):
            yield term, after.binding(pattern.wildcard.name, term)

    @grown.register
    def _(self, pattern: OfKind, wish: Wish, state: State) -> Found:
        kinds: list[type] = [kind for kind in (Var, Constant) if issubclass(kind, pattern.kinds)]
        if type(pattern.inner.plain()) is not Wildcard:
            kinds = [Constant if kinds == [Constant] else Expr]
        elif len(kinds) != len(pattern.kinds):
            raise Unmodelled(f"the pattern {pattern!r} cannot be enumerated")
        for kind in kinds:
            yield from self.grown(pattern.inner, wish._replace(kind=kind), state)

    @grown.register
    def _(self, pattern: TensorPattern, wish: Wish, state: State) -> Found:
        given: dict[str, Any] = pattern.constraints
        fixed = {
            name: part.value if type(part) is Exact else state.bound.get(getattr(part, "name", ""))
            for name, part in given.items()
        }
        if "dtype" in given:
            allowed = [d for d in wish.dtypes if _allows(given["dtype"], d)]
            wish = wish._replace(dtypes=tuple(d for d in allowed if fixed["dtype"] in (None, d)))
        known = {"rank": fixed.get("ndim"), "shape": fixed.get("shape")}
        wish = wish._replace(**{name: value for name, value in known.items() if value is not None})
        for term, after in self.grown(pattern.inner, wish, state):
            if type(term.ty) is TensorType:
                for name, part in given.items():
                    if type(part) is Wildcard:
                        after = after.binding(part.name, getattr(term.ty, name))
                yield term, after

    @grown.register
    def _(self, pattern: NodePattern, wish: Wish, state: State) -> Found:
        wish = Wish(wish.dtypes)
        if pattern.kind is Tuple:
            for fields, after in self.lists(pattern.fields[0], wish, state):
                yield Tuple(fields), after
        elif pattern.kind is TupleGetItem:
            value, index = pattern.fields
            for whole, after in self.grown(value, wish, state):
                for i in range(len(whole.ty.fields) if type(whole.ty) is TupleType else 0):
                    if type(index) is not Exact or index.value == i:
                        yield whole[i], after.noting(i)
        else:
            raise Unmodelled(f"a {pattern.kind.__name__} is not modelled")

    def lists(self, pattern: Any, wish: Wish, state: State) -> Found:
        """Tuples of tensors of one dtype."""
        items = pattern.items if type(pattern) is ListPattern else (Rest(_ANY),)
        counts = [len(items)]
        if rests := sum(type(item) is Rest for item in items):
            most = max(2 + self.grid.wide, len(items) - rests)
            self.notes["lists"] = f"up to {most} tensors"
            counts = list(range(1, most + 1))
        for count, dtype in product(counts, wish.dtypes):
            for parts in _spread(items, count):
                each = [partial(self.item, part, Wish((dtype,))) for part in parts]
                yield from _in_turn(each, state)

    def item(self, pattern: Pattern, wish: Wish, _: tuple[Any, ...], state: State) -> Found:
        found: Found = self.grown(pattern, wish, state)
        return found

    # Calls

    @grown.register
    def _(self, pattern: CallPattern, wish: Wish, state: State) -> Found:
        family = getattr(pattern.family, "name", "_")
        for op in pattern.ops:
            if state.bound.get(family, op) is not op:
                continue
            if op.variadic or not ("smt" in op.facets or self.any_operator):
                raise Unmodelled(f"the operator {op.name} has no SMT meaning")
            start = state.binding(family, op)
            for count in range(sum(o.required for o in op.operands), len(op.operands) + 1):
                for parts in _spread(pattern.args.items, count):
                    each = [partial(self.operand, op, part, wish) for part in parts]
                    for args, after in _in_turn(each, start):
                        yield from self.calls(pattern, op, args, wish, after)

    def operand(self, op: Op, part: Any, wish: Wish, args: tuple[Any, ...], state: State) -> Found:
        name, sort, _ = op.operands[len(args)]
        converts = "dtype" in op.attributes or op.name in _PREDICATES.split() or op not in MODELLED
        earlier = [a.ty for a in args[op.name == "where" :] if type(a.ty) is TensorType]
        dtypes: Any = self.grid.dtypes if converts else wish.dtypes
        if earlier and op in MODELLED and name != "fill_value":
            dtypes = (earlier[0].dtype,)
        if name == "condition":
            yield from self.grown(part, Wish(("bool",)), state)
        elif name == "indices":
            yield from self.grown(part, Wish(("int64",), is_index=True), state)
        elif sort == "TensorType" or (not args and is_pointwise(op)):
            layout = op.defaults.get("data_layout")
            rank = len(layout) if layout else 0 if name == "fill_value" else None
            rank = 1 if op.name == "nn.batch_norm" and args else rank
            yield from self.grown(part, Wish(dtypes, rank=rank), state)
        elif sort == "Tensors" and type(part.plain()) is Wildcard:
            yield from ((Tuple(xs), after) for xs, after in self.lists(part, Wish(dtypes), state))
        elif sort == "Tensors":
            yield from self.grown(part, Wish(dtypes), state)
        else:
            for value in self.values(op, name, part, args, state):
                term = ShapeExpr(value) if type(value) is tuple and sort == "ShapeType" else value
                term = op.coerce(len(args), term)
                yield term, state.binding(getattr(part, "name", "_"), term).noting(term)

    def values(self, op: Op, name: str, part: Any, args: Sequence[Any], state: State) -> list[Any]:
        """What an attribute, or an operand that is no tensor, may be."""
        if type(part) is Exact or getattr(part, "name", None) in state.bound:
            return [part.value if type(part) is Exact else state.bound[part.name]]
        if type(part) is Alternatives and all(type(option) is Exact for option in part.options):
            return [option.value for option in part.options]  # type: ignore[attr-defined]
        key = op, name, *[(arg.ty, len(arg.children())) for arg in args]
        if key not in self._domains:
            self._domains[key], words = domain(op, name, args, self.grid, self.clues)
            if words:
                self.notes[f"{op.name}.{name}"] = words
        return self._domains[key]  # type: ignore[no-any-return]

    def calls(self, pattern: Any, op: Op, args: tuple[Any, ...], wish: Wish, state: State) -> Found:
        rest = getattr(pattern.other_attrs, "name", "_")
        fixed = {**state.bound.get(rest, {}), **pattern.fixed_attrs(op)}
        free = [name for name in op.attributes if name not in fixed]
        options = [self.values(op, n, pattern.attrs.get(n, _ANY), args, state) for n in free]
        choices: Any = product(*options)
        if len(free) > _MAX_OPEN and all(options):
            self.notes[op.name] = "attributes varied one at a time"
            usual = tuple(values[0] for values in options)
            changes = [(i, value) for i, values in enumerate(options) for value in values[1:]]
            choices = [usual, *[(*usual[:i], value, *usual[i + 1 :]) for i, value in changes]]
        swaps = op.commutative and Reads.STRUCTURE in self.reads
        for choice, operands in product(choices, (args, args[::-1])[: 1 + swaps]):
            call = self.built(op, *operands, **fixed, **dict(zip(free, choice)))
            if call is None or not _suits(call.ty, wish, self.grid):
                continue
            after = state.binding(rest, call.attrs).noting(op, call.attrs)
            view = op.canonical_attrs(call, call.attrs) if pattern.attrs else None
            for name, part in pattern.attrs.items() if view is not None else ():
                after = after.binding(getattr(part, "name", "_"), view[name])  # type: ignore[index]
            yield call, after


def _suits(ty: Any, wish: Wish, grid: Grid) -> bool:
    if type(ty) is not TensorType:
        return True
    return wish.rank in (None, ty.ndim) and (wish.dtypes == grid.dtypes or ty.dtype in wish.dtypes)


def _allows(constraint: Any, dtype: str) -> bool:
    """False only if a pattern certainly refuses a dtype."""
    if type(constraint) is Guarded and "ctx" not in parameters_of(constraint.condition):
        return bool(constraint.condition(dtype))
    parts = subpatterns(constraint)
    is_list = all(type(part) in (Exact, Alternatives) for part in parts)
    return not is_list or any(getattr(part, "value", None) == dtype for part in parts)


def _spread(items: Sequence[Pattern], count: int) -> Iterator[list[Pattern]]:
    """Each way to make `count` patterns of these, with `_` for the items of a `*xs`."""
    rests = sum(type(item) is Rest for item in items)
    spare = count - len(items) + rests
    for lengths in product(range(spare + 1), repeat=rests):
        if sum(lengths) == spare:
            each = iter(lengths)
            yield [
                p for item in items for p in ([_ANY] * next(each) if type(item) is Rest else [item])
            ]


def _in_turn(
    steps: Sequence[Callable[..., Found]], state: State, done: tuple[Any, ...] = ()
) -> Found:
    """Every tuple of one term from each step, which is told the terms before it."""
    if len(done) == len(steps):
        yield done, state
        return
    for term, after in steps[len(done)](done, state):
        yield from _in_turn(steps, after, (*done, term))
