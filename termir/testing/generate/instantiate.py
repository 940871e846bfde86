"""The terms that a pattern matches, built from the pattern by backtracking.

The walk makes no choice of its own. It asks a `Space`, which offers a few random options to the
tester and all those of a grid to the prover. Guards on several wildcards are left to the caller.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, singledispatchmethod
from itertools import cycle, islice, product
from typing import NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np

from termir.ir import (
    Apply,
    Attrs,
    Call,
    Constant,
    Expr,
    FuncType,
    If,
    Op,
    PrimValue,
    ShapeExpr,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    const,
)
from termir.ir.patterns import CallPattern, ScalarPattern, TensorPattern, UniformPattern
from termir.passes import Several
from termir.rewrite import (
    Alternatives,
    Exact,
    Guarded,
    Named,
    Pattern,
    Wildcard,
    parameters_of,
)
from termir.rewrite.pattern import ListPattern, NodePattern, OfKind, Refinement
from termir.sweep.together import Together
from termir.term import Term, TermirError

from .matching import ANYTHING, PartialMatch, agreeing, match_of, splits, spread

T = TypeVar("T")
Attributes: TypeAlias = Mapping[str, object]

KINDS = (Apply, Call, Constant, If, PrimValue, ShapeExpr, Tuple, TupleGetItem, Var)
"""The kinds of node that are built."""
_TENSOR = TensorType()
_parameters = lru_cache(maxsize=1024)(parameters_of)


class Space(Protocol):
    """The options at each choice. An expected type may be partial, and is only a preference."""

    def choose(self, options: Sequence[T]) -> Iterable[T]:
        """Among alternatives, the operators of a family, or lengths."""

    def leaves(
        self, name: str, expected: Type, kind: type[Expr], earlier: Sequence[Expr]
    ) -> Iterable[Expr]:
        """Terms of a kind for a wildcard. A callee is expected as `FuncType(None, result)`."""

    def operands(
        self, op: Op, args: Sequence[Expr], attrs: Attributes, expected: Type
    ) -> Iterable[tuple[Type | Expr, Attributes]]:
        """The next operand or its type, each with the attributes that are then fixed."""

    def attributes(self, op: Op, args: Sequence[Expr], attrs: Attributes) -> Iterable[Attributes]:
        """Ways to complete the attributes."""

    def calls(
        self, op: Op, args: Sequence[Expr], attrs: Attributes, expected: Type
    ) -> Iterable[Call]:
        """The call, if it is well typed and wanted."""


class Instance(NamedTuple):
    term: Expr
    bound: Mapping[str, object]
    leaves: tuple[Expr, ...]
    """What the space chose for wildcards, in order."""


def instantiate(
    pattern: Pattern, space: Space, expected: Type = _TENSOR, width: int | None = None
) -> Iterator[Instance]:
    """`width` limits how many instances of an operand are tried for each expected type."""
    for term, state in _Walk(space, width).of(pattern, expected, PartialMatch({}, ())):
        if isinstance(term, Expr):
            yield Instance(term, *state)


def can_instantiate(pattern: Pattern) -> bool:
    """False for a pattern about bindings, blocks, functions, or the terms of another language."""
    if isinstance(pattern, NodePattern) and pattern.kind is Apply:
        return can_instantiate(pattern.fields[1])  # the callee is matched, not built
    kinds = pattern.kinds if isinstance(pattern, OfKind) else [getattr(pattern, "kind", Call)]
    is_known = any(issubclass(built, kind) for kind in kinds for built in KINDS)
    return is_known and all(map(can_instantiate, pattern.parts()))


_Found: TypeAlias = Iterator[tuple[object, PartialMatch]]


class _Walk:
    """Each pattern is given what its place expects: a type, or else a value to stay close to."""

    def __init__(self, space: Space, width: int | None) -> None:
        self.space, self.width = space, width
        self._visit = self.visit  # binding a `singledispatchmethod` costs more than most visits

    def of(self, pattern: Pattern, expected: object, state: PartialMatch) -> _Found:
        if state.fixes(pattern):
            return iter([(state.value(pattern), state)])
        return self._visit(pattern, expected, state)

    def each(
        self, patterns: Sequence[Pattern], expected: Sequence[object], state: PartialMatch
    ) -> Iterator[tuple[tuple[object, ...], PartialMatch]]:
        if not patterns:
            yield (), state
            return
        for first, middle in islice(self.of(patterns[0], expected[0], state), self.width):
            for others, after in self.each(patterns[1:], expected[1:], middle):
                yield (first, *others), after

    def leaves(self, name: str, expected: Type, kind: type[Expr], state: PartialMatch) -> _Found:
        for term in self.space.leaves("any" if name == "_" else name, expected, kind, state.leaves):
            yield term, PartialMatch(state.bound, (*state.leaves, term))

    @singledispatchmethod
    def visit(self, pattern: Pattern, expected: object, state: PartialMatch) -> _Found:
        """A pattern of a sort that a user defined may well match what its parts do."""
        return self.of(
            pattern.inner if isinstance(pattern, Refinement) else ANYTHING, expected, state
        )

    @visit.register
    def _(self, pattern: Wildcard, expected: object, state: PartialMatch) -> _Found:
        if isinstance(expected, Type):
            found = self.leaves(pattern.name, expected, Expr, state)
        elif isinstance(expected, tuple) and expected and isinstance(expected[0], Type):
            found = self.each([ANYTHING] * len(expected), expected, state)
        else:
            found = iter([(expected, state)])
        return ((value, after.binding(pattern, value)) for value, after in found)

    @visit.register
    def _(self, pattern: ScalarPattern, expected: object, state: PartialMatch) -> _Found:
        ty = _tensor_type(expected)
        ty = ty if isinstance(pattern, UniformPattern) else ty.replace(shape=())
        is_given = ty.shape == () and ty.dtype is not None
        like = [] if is_given else self.space.leaves("", ty, Constant, state.leaves)
        for each in [ty] if is_given else dict.fromkeys(_tensor_type(term) for term in like):
            number = _built(const, pattern.value, each.dtype)
            if number is not None and match_of(pattern, number) is not None:
                yield const(np.full(each.static_shape or (), number.data)), state

    @visit.register
    def _(self, pattern: Alternatives, expected: object, state: PartialMatch) -> _Found:
        for option in self.space.choose(pattern.options):
            yield from self.of(option, expected, state)

    @visit.register
    def _(self, pattern: Named, expected: object, state: PartialMatch) -> _Found:
        known = state.fixes(pattern.wildcard)
        found = self.of(pattern.wildcard if known else pattern.inner, expected, state)
        return ((value, after.binding(pattern.wildcard, value)) for value, after in found)

    @visit.register
    def _(self, pattern: Guarded, expected: object, state: PartialMatch) -> _Found:
        found = self.of(pattern.inner, expected, state)
        return ((value, after) for value, after in found if _may_hold(pattern.condition, value))

    @visit.register
    def _(self, pattern: OfKind, expected: object, state: PartialMatch) -> _Found:
        inner = pattern.inner.plain()
        if state.fixes(inner) or not isinstance(inner, Wildcard) or not isinstance(expected, Type):
            yield from self.of(pattern.inner, expected, state)
            return
        types: Iterable[Type] = [expected]
        if isinstance(pattern.inner, TensorPattern):  # `constant(tensor(c, ndim=0))`
            types = self.narrowed(pattern.inner, _tensor_type(expected), state)
        kinds = [kind for kind in KINDS if issubclass(kind, pattern.kinds)]
        for ty, kind in product(types, self.space.choose(kinds)):
            for term, after in self.leaves(inner.name, ty, kind, state):
                yield from self.of(pattern.inner, term, after)

    @visit.register
    def _(self, pattern: TensorPattern, expected: object, state: PartialMatch) -> _Found:
        is_open = isinstance(expected, Type) and not state.fixes(pattern.inner.plain())
        for ty in self.narrowed(pattern, _tensor_type(expected), state) if is_open else [expected]:
            for term, after in self.of(pattern.inner, ty, state):
                if isinstance(term, Expr) and isinstance(term.ty, TensorType):
                    parts = [(p, getattr(term.ty, name)) for name, p in pattern.constraints.items()]
                    yield from ((term, last) for last in agreeing(parts, after))

    def narrowed(
        self, pattern: TensorPattern, ty: TensorType, state: PartialMatch
    ) -> Iterator[Type]:
        """The expected type, with what the pattern says of it."""
        given = {k: part for k, part in pattern.constraints.items() if type(part) is not Guarded}
        parts = [given.get(name, ANYTHING) for name in ("ndim", "shape", "dtype")]
        sizes = ty.shape or (None,) if type(parts[1]) is ListPattern else ty.shape
        for (rank, shape, dtype), _ in self.each(parts, (ty.ndim, sizes, ty.dtype), state):
            if "shape" not in given and isinstance(rank, int):
                shape = _cycled((ty.shape or (None,))[::-1], rank)[::-1]
            yield ty.replace(shape=shape, dtype=dtype)

    @visit.register
    def _(self, pattern: ListPattern, expected: object, state: PartialMatch) -> _Found:
        given = expected if isinstance(expected, tuple) and expected else (0,)
        for lengths in self.space.choose(splits(pattern.items, len(given), state)):
            parts = list(spread(pattern.items, lengths, state))
            for values, after in self.each(parts, _cycled(given, len(parts)), state):
                yield values, after.binding_rests(pattern.items, lengths, values)

    @visit.register
    def _(self, pattern: Together, expected: object, state: PartialMatch) -> _Found:
        for roots, after in self.each(pattern.roots, [expected] * len(pattern.roots), state):
            yield Tuple(_exprs(roots)), after

    @visit.register
    def _(self, pattern: Several, expected: object, state: PartialMatch) -> _Found:
        def roots(
            count: int, state: PartialMatch
        ) -> Iterator[tuple[tuple[object, ...], PartialMatch]]:
            for root, after in islice(self.of(pattern.roots[0], expected, state), self.width):
                shared = after._replace(bound={name: after.bound[name] for name in pattern.shared})
                for others, last in roots(count - 1, shared) if count > 1 else [((), shared)]:
                    yield (root, *others), last

        for count in self.space.choose((2, 3, 4)):
            yield from ((Tuple(_exprs(values)), after) for values, after in roots(count, state))

    @visit.register
    def _(self, pattern: NodePattern, expected: object, state: PartialMatch) -> _Found:
        kind = pattern.kind
        if kind is Apply:
            yield from self.application(pattern, _type(expected), state)
            return
        if kind in (Call, Constant, Var):  # these are described field by field
            found = self.leaves("_", _type(expected), kind, state)
            for term, after in found:
                yield from ((term, last) for last in agreeing([(pattern, term)], after))
            return
        fields = [ANYTHING if type(p) is Exact and p.value is None else p for p in pattern.fields]
        for parts in self.fields(kind, expected, state):
            for values, after in self.each(fields, parts, state):
                if (term := _built(kind, *values)) is not None:
                    yield term, after

    def fields(
        self, kind: type[Term], expected: object, state: PartialMatch
    ) -> Iterator[list[object]]:
        """What to expect in each field of a node."""
        ty = _type(expected)
        if isinstance(expected, kind):
            yield [getattr(expected, field.name) for field in kind.parameters]
        elif kind is If:
            yield [TensorType((), "bool"), ty, ty]
        elif kind is Tuple and isinstance(ty, TupleType):
            yield [ty.fields]
        elif kind in (Tuple, TupleGetItem):
            for length, index in self.space.choose([(2, 0), (2, 1), (1, 0), (3, 2), (3, 1)]):
                yield [(ty,) * length] if kind is Tuple else [TupleType((ty,) * length), index]
        elif issubclass(kind, Expr):
            for like in self.space.leaves("", ty, kind, state.leaves):
                yield from self.fields(kind, like, state)

    def application(self, pattern: NodePattern, expected: Type, state: PartialMatch) -> _Found:
        head, args = pattern.fields
        callees = self.space.leaves("f", FuncType(None, expected), Expr, state.leaves)
        for callee in _exprs([state.value(head)]) if state.fixes(head) else callees:
            params = callee.ty.params if isinstance(callee.ty, FuncType) else None
            for middle in agreeing([(head, callee)], state) if params is not None else ():
                for values, after in islice(self.of(args, params, middle), self.width):
                    if (term := _built(Apply, callee, values)) is not None:
                        yield term, after

    @visit.register
    def _(self, pattern: CallPattern, expected: object, state: PartialMatch) -> _Found:
        family, items = pattern.family, pattern.args.items
        allowed = [op for op in pattern.ops if not state.fixes(family) or state.value(family) is op]
        for op in self.space.choose(allowed):
            rest = state.value(pattern.other_attrs)
            attrs = {**(rest if isinstance(rest, Attrs) else {}), **pattern.fixed_attrs(op)}
            attrs |= {name: state.value(p) for name, p in pattern.attrs.items() if state.fixes(p)}
            least = sum(operand.required for operand in op.operands)
            counts = range(least, len(op.operands) + 1 + 3 * (op.variadic is not None))
            ways = [split for count in counts for split in splits(items, count, state)]
            for lengths in self.space.choose(list(dict.fromkeys(ways))):
                parts = tuple(spread(items, lengths, state))
                start = _PartialCall(op, _type(expected), (), attrs)
                for call, after in self.operands(parts, start, state.binding(family, op)):
                    yield from self.calls(
                        pattern, call, after.binding_rests(items, lengths, call.args)
                    )

    def operands(
        self, parts: Sequence[Pattern], call: _PartialCall, state: PartialMatch
    ) -> Iterator[tuple[_PartialCall, PartialMatch]]:
        op, expected, args, attrs = call
        if len(args) == len(parts):
            yield call, state
            return
        part = parts[len(args)]
        is_fixed = state.fixes(part)
        options = [(_TENSOR, attrs)] if is_fixed else self.space.operands(op, args, attrs, expected)
        for ty, chosen in options:
            for arg, after in islice(self.of(part, ty, state), self.width):
                if isinstance(arg, Expr):
                    longer = _PartialCall(op, expected, (*args, arg), chosen)
                    yield from self.operands(parts, longer, after)

    def calls(self, pattern: CallPattern, so_far: _PartialCall, state: PartialMatch) -> _Found:
        op, expected, args, fixed = so_far
        shaped = {k: p for k, p in pattern.attrs.items() if not isinstance(p, (Exact, Wildcard))}
        for attrs in self.space.attributes(op, args, fixed):
            for values, _ in self.each([*shaped.values()], [attrs.get(k) for k in shaped], state):
                complete = {**attrs, **dict(zip(shaped, values))}
                for call in self.space.calls(op, args, complete, expected):
                    view = op.canonical_attrs(call, call.attrs) if pattern.attrs else call.attrs
                    if view is not None:
                        parts = [(p, view.get(k)) for k, p in pattern.attrs.items() if p.names()]
                        after = state.binding(pattern.other_attrs, call.attrs)
                        yield from ((call, last) for last in agreeing(parts, after))


class _PartialCall(NamedTuple):
    op: Op
    expected: Type
    args: tuple[Expr, ...]
    attrs: Attributes


def _cycled(items: Sequence[T], length: int) -> tuple[T, ...]:
    return tuple(islice(cycle(items), length))


def _exprs(values: Iterable[object]) -> tuple[Expr, ...]:
    return tuple([value for value in values if isinstance(value, Expr)])


def _type(expected: object) -> Type:
    if isinstance(expected, Expr):
        return expected.ty
    return expected if isinstance(expected, Type) else _TENSOR


def _tensor_type(expected: object) -> TensorType:
    ty = _type(expected)
    return ty if isinstance(ty, TensorType) else _TENSOR


def _built(make: Callable[..., T], *fields: object) -> T | None:
    try:
        return make(*fields)
    except (TermirError, TypeError):
        return None


def _may_hold(condition: Callable[..., object], value: object) -> bool:
    """One that raises is let through, so that the test of the rule meets the same error."""
    try:
        return "ctx" in _parameters(condition) or bool(condition(value))
    except Exception:
        return True
