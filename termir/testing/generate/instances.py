"""Typed terms that a pattern matches, grown from the pattern."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache, singledispatchmethod
from typing import Any

import numpy as np

from termir.ir import (
    Call,
    CallPattern,
    Constant,
    Expr,
    If,
    Op,
    OpKind,
    PrimValue,
    ScalarPattern,
    ShapeExpr,
    TensorPattern,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    UniformPattern,
    Var,
    const,
)
from termir.passes import Several, Together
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
)
from termir.rewrite.pattern import parameters_of
from termir.term import Role, TermirError

from .calls import (
    BAD_GUESS,
    arity,
    default_operators,
    draw_call,
    guess_attribute,
    guess_operand,
    is_settled,
    is_small,
    will_run,
)
from .dice import Dice
from .draft import Draft
from .palette import Palette

_GROWN_KINDS = (Call, Constant, If, PrimValue, ShapeExpr, Tuple, TupleGetItem, Var)


class NoInstance(TermirError):
    """These choices led to no well-typed match."""


def can_grow(pattern: Pattern) -> bool:
    """False for a pattern about bindings, blocks, functions, or the terms of another language."""
    kinds = pattern.kinds if isinstance(pattern, OfKind) else [getattr(pattern, "kind", Call)]
    known = any(issubclass(grown, kind) for kind in kinds for grown in _GROWN_KINDS)
    return known and all(map(can_grow, pattern.parts()))


def grow(
    pattern: Pattern, dice: Dice, palette: Palette, witness: Mapping[Any, Any] | None = None
) -> Expr | None:
    """One try at an expression that the pattern matches. Its free variables are new.

    Conditions that look at more than one wildcard, or at the context, are left to the caller.
    """
    try:
        term = _Grower(dice, palette, witness or {}).grown(pattern, palette.tensor_type(dice))
    except BAD_GUESS:
        return None
    return term if isinstance(term, Expr) else None


class _Grower:
    """Each pattern gets a wish: a type for an expression, or else the very thing to match."""

    def __init__(self, dice: Dice, palette: Palette, witness: Mapping[Any, Any]) -> None:
        self.dice, self.palette, self.witness = dice, palette, witness
        self.bound: dict[str, Any] = {}
        self.leaves: list[Expr] = []
        self.attributes: dict[str, Any] = {}
        """The first value of each attribute, which a guard may well want to see again."""
        self.retries = 12
        self.constants = dice.pick((0.0, 0.0, 0.2, 0.6))

    def retried(self, attempt: Callable[[], Any]) -> Any:
        """Try a part again, without giving up the parts before it."""
        while True:
            bound, count = dict(self.bound), len(self.leaves)
            try:
                return attempt()
            except BAD_GUESS:
                self.bound, self.retries = bound, self.retries - 1
                del self.leaves[count:]
                if self.retries < 0 or self.dice.chance(0.3):
                    raise

    def leaf(self, wish: Any, name: str) -> Any:
        dice = self.dice
        if type(wish) is TupleType and not dice.chance(0.15):
            return Tuple(tuple([self.leaf(field, name) for field in wish.fields]))
        if not isinstance(wish, Type):
            return wish
        if type(wish) is TensorType and not is_settled(wish):
            raise NoInstance("the operand's type is too vague to make a value for")
        twins = [leaf for leaf in self.leaves if leaf.ty is wish]
        if twins and dice.chance(0.08):
            return dice.pick(twins)
        if type(wish) is TensorType and dice.chance(self.constants):
            return self.constant(wish)
        if self.palette.literals.operators and len(self.leaves) < 4 and dice.chance(0.15):
            return self.any_call(wish)
        return self.variable(wish, name)

    def variable(self, ty: Type, name: str) -> Var:
        taken = sum(getattr(leaf, "name", "").startswith(name) for leaf in self.leaves)
        self.leaves.append(var := Var(f"{name}{taken or ''}", ty))
        return var

    def constant(self, wish: TensorType) -> Constant:
        scalar = wish.is_open or self.dice.chance(0.3)
        return self.palette.constant(self.dice, wish.replace(shape=()) if scalar else wish)

    def any_call(self, wish: Type) -> Expr:
        named = self.palette.literals.operators
        op = self.dice.pick(named if named and not self.dice.chance(0.2) else default_operators())
        call = draw_call(
            self.dice, op, self.palette, lambda ty: self.passed_down(wish, ty), 3, self.witness
        )
        if call is None:
            raise NoInstance(f"no call of {op.name} was found")
        args = [self.leaf(arg.ty, "a") if type(arg) is Var else arg for arg in call.args]
        return call.replace(args=tuple(args))

    def passed_down(self, wish: Any, guess: Type) -> Type:
        """A call most often has the type of its first operand, unless it makes a mask."""
        if type(wish) is not TensorType or type(guess) is not TensorType or self.dice.chance(0.4):
            return guess
        keeps = wish.dtype != "bool" or self.dice.chance(0.4)
        return wish if keeps else wish.replace(dtype=guess.dtype)

    @singledispatchmethod
    def grown(self, pattern: Pattern, wish: Any) -> Any:
        """A pattern of a sort that a user defined may well match what its parts do."""
        return (
            self.grown(pattern.inner, wish)
            if isinstance(pattern, Refinement)
            else self.leaf(wish, "x")
        )

    @grown.register
    def _(self, pattern: Wildcard, wish: Any) -> Any:
        if pattern.name == "_":
            return self.leaf(wish, "any")
        if pattern.name not in self.bound:
            self.bound[pattern.name] = self.leaf(wish, pattern.name)
        return self.bound[pattern.name]

    @grown.register
    def _(self, pattern: Exact, wish: Any) -> Any:
        return pattern.value

    @grown.register
    def _(self, pattern: ScalarPattern, wish: Any) -> Any:
        dtype = getattr(wish, "ty", wish).dtype
        return const(pattern.value, dtype)

    @grown.register
    def _(self, pattern: UniformPattern, wish: Any) -> Any:
        like = self.constant(getattr(wish, "ty", wish))
        return const(np.full(like.data.shape, pattern.value).tolist(), like.ty.dtype)

    @grown.register
    def _(self, pattern: Alternatives, wish: Any) -> Any:
        return self.grown(self.dice.pick(pattern.options), wish)

    @grown.register
    def _(self, pattern: Together, wish: Any) -> Any:
        return Tuple(tuple([self.grown(root, wish) for root in pattern.roots]))

    @grown.register
    def _(self, pattern: Several, wish: Any) -> Any:
        roots = []
        for _ in range(self.dice.between(2, 4)):
            roots.append(self.grown(pattern.roots[0], wish))
            self.bound = {name: self.bound[name] for name in pattern.shared if name in self.bound}
        return Tuple(tuple(roots))

    @grown.register
    def _(self, pattern: Named, wish: Any) -> Any:
        if pattern.wildcard.name in self.bound:
            return self.bound[pattern.wildcard.name]
        return self.grown(pattern.wildcard, self.grown(pattern.inner, wish))

    @grown.register
    def _(self, pattern: Guarded, wish: Any) -> Any:
        others = self.other_data(wish)

        def attempt() -> Any:
            value = self.grown(pattern.inner, next(others))
            try:
                holds = "ctx" in _parameters(pattern.condition) or pattern.condition(value)
            except Exception:
                return value  # so that the test of the rule meets the same error
            if not holds:
                raise NoInstance("the guard does not hold")
            return value

        return self.retried(attempt)

    def other_data(self, wish: Any) -> Iterator[Any]:
        """The wish, and then for a dtype, number or shape, others of its sort."""
        yield wish
        while True:
            if type(wish) is str:
                yield self.dice.pick((*self.palette.dtypes, *self.palette.literals.words))
            elif type(wish) in (int, float):
                yield type(wish)(self.palette.number(self.dice))
            else:
                yield wish

    @grown.register
    def _(self, pattern: OfKind, wish: Any) -> Any:
        inner = pattern.inner.plain()
        is_new = type(inner) is Wildcard and inner.name not in self.bound
        if is_new and isinstance(wish, Type):
            options = [grown for grown in _GROWN_KINDS if issubclass(grown, pattern.kinds)]
            wish = self.of_kind(self.dice.pick(options), wish, inner.name)  # type: ignore[attr-defined]
        return self.grown(pattern.inner, wish)

    def of_kind(self, kind: type, wish: Any, name: str) -> Any:
        if kind is Constant:
            return self.constant(wish)
        if kind is Call:
            return self.any_call(wish)
        if kind is Var:
            return self.variable(wish, name)
        return kind(*[self.grown_list(Wildcard("_"), part) for part in self.wishes(kind, wish)])

    def grown_list(self, pattern: Pattern, wish: Any) -> Any:
        """As `grown`, where a wildcard may stand for a tuple of expressions."""
        inner = pattern.plain()
        if type(wish) is tuple and type(inner) is Wildcard and inner.name not in self.bound:
            wish = tuple([self.leaf(part, inner.name.strip("_") or "any") for part in wish])
        return self.grown(pattern, wish)

    def wishes(self, kind: Any, wish: Any) -> list[Any]:
        """What to wish for in each field of a node."""
        dice, palette = self.dice, self.palette
        if isinstance(wish, kind):
            return [getattr(wish, field.name) for field in kind.parameters]
        wish = wish if isinstance(wish, Type) else wish.ty
        some = [wish if dice.chance(0.6) else palette.tensor_type(dice) for _ in range(3)]
        fields = wish.fields if type(wish) is TupleType else tuple(some[: dice.between(1, 3)])
        known: dict[type, list[Any]] = {
            Tuple: [fields],
            TupleGetItem: [TupleType(fields), dice.below(len(fields))],
            If: [TensorType((), "bool"), wish, wish],
            ShapeExpr: [palette.shape(dice)],
            PrimValue: [int(palette.number(dice)), "int64"],
        }
        return known[kind]

    @grown.register
    def _(self, pattern: NodePattern, wish: Any) -> Any:
        if pattern.kind in (Call, Constant, Var):  # these are described field by field
            return self.of_kind(pattern.kind, wish, "x")
        values = []
        wishes = self.wishes(pattern.kind, wish)
        for field, part, wished in zip(pattern.kind.parameters, pattern.fields, wishes):
            left_out = type(part) is Exact and part.value is None and field.role is Role.CHILD
            values.append(self.grown_list(Wildcard("_") if left_out else part, wished))
        return pattern.kind(*values)

    @grown.register
    def _(self, pattern: ListPattern, wish: Any) -> Any:
        wishes = list(wish) if type(wish) is tuple and wish else [self.palette.size(self.dice)]
        spare = len(wishes) - sum(type(item) is not Rest for item in pattern.items)
        items: list[Any] = []
        for item in pattern.items:
            ahead = (wishes[len(items) :] or wishes[-1:]) + wishes[-1:] * 2
            if type(item) is Rest:
                count = spare if spare > 0 and self.dice.chance(0.6) else self.dice.below(3)
                items += self.grown_list(item.wildcard, tuple(ahead[:count]))
                spare -= count
            else:
                items.append(self.grown(item, ahead[0]))
        return tuple(items)

    @grown.register
    def _(self, pattern: TensorPattern, wish: Any) -> Any:
        inner, given = pattern.inner.plain(), pattern.constraints
        if isinstance(wish, Type) and getattr(inner, "name", None) not in self.bound:
            before = dict(self.bound)
            shape, dtype = wish.shape, wish.dtype  # type: ignore[attr-defined]
            if "ndim" in given and (rank := self.grown(given["ndim"], len(shape))) != len(shape):
                shape = (*self.palette.shape(self.dice, rank), *shape)[len(shape) :]
            shape = self.grown(given["shape"], shape) if "shape" in given else shape
            dtype = self.grown(given["dtype"], dtype) if "dtype" in given else dtype
            wish, self.bound = TensorType(shape, dtype), before
        term = self.grown(pattern.inner, wish)
        if type(term.ty) is not TensorType:
            raise NoInstance("it is no tensor")
        for name, constraint in given.items():
            if isinstance(constraint, (Wildcard, ListPattern)):
                self.grown(constraint, getattr(term.ty, name))
        return term

    @grown.register
    def _(self, pattern: CallPattern, wish: Any) -> Any:
        op = self.dice.pick(pattern.ops)
        op = op if pattern.family is None else self.grown(pattern.family, op)
        return self.retried(lambda: self.call(pattern, op, wish))

    def call(self, pattern: CallPattern, op: Op, wish: Any) -> Expr:
        draft = Draft(op, self.dice, self.palette)
        rest = getattr(pattern.other_attrs, "name", "")
        draft.notes = dict(self.bound.get(rest, {})) | pattern.fixed_attrs(op)
        for name, part in pattern.attrs.items():
            if getattr(part, "name", None) in self.bound:
                draft.notes[name] = self.bound[part.name]  # type: ignore[attr-defined]
        for item in pattern.args.items:
            if type(item) is not Rest:
                draft.args.append(self.operand(item, draft, wish))
            elif item.wildcard.name in self.bound:
                draft.args += self.bound[item.wildcard.name]
            else:
                start = len(draft.args)
                for _ in range(arity(op, self.dice) - len(pattern.args.items) + 1):
                    draft.args.append(self.operand(Wildcard("_"), draft, wish))
                self.grown(item.wildcard, tuple(draft.args[start:]))
        for name in op.attributes:
            guess = guess_attribute(draft, name, 0.25 if name in pattern.attrs else 0.6)
            if name in pattern.attrs and name not in draft.notes:
                if self.palette.layered and name in ("axis", "axes") and draft.rank:
                    last = self.dice.pick((draft.rank - 1, -1))
                    guess = last if type(guess) is int else (last,)
                earlier = self.attributes.setdefault(name, guess)
                guess = earlier if self.dice.chance(0.25) else guess
            draft.attrs[name] = self.grown(pattern.attrs.get(name, Wildcard("_")), guess)
        if pattern.swaps and op.commutative and self.dice.chance(0.25):
            draft.args.reverse()
        call: Call = op(*draft.args, **draft.attrs)
        if not is_small(call.ty) or not (call.effect or will_run(call, self.witness)):
            raise NoInstance("the call is too large, or does not run")
        if rest:
            self.bound.setdefault(rest, call.attrs)
        return call

    def operand(self, pattern: Pattern, draft: Draft, wish: Any) -> Any:
        guess = guess_operand(draft)
        if guess is None:
            raise NoInstance("the operand is to be left out")
        if not draft.args and isinstance(guess, Type):
            guess = self.passed_down(wish, guess)
        elif self.palette.layered and draft.op.kind is OpKind.BROADCAST and draft.tensors():
            is_leaf = type(pattern.plain()) is Wildcard
            guess = draft.like(*(draft.tensors()[0].shape or ())[-1:]) if is_leaf else guess
        return self.grown(pattern, guess)


_parameters = cache(parameters_of)
