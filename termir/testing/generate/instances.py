"""Random instances of a pattern, and the programs that return them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from termir.ir import (
    ANY,
    BlockBuilder,
    Call,
    Constant,
    DataType,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Module,
    Op,
    OpKind,
    PrimValue,
    ShapeExpr,
    ShapeType,
    SizeVar,
    TensorType,
    Tuple,
    TupleGetItem,
    TupleType,
    Type,
    Var,
    function,
    globals_used,
    sizes_bound_by,
)
from termir.ir.patterns import CallPattern
from termir.passes import Site
from termir.rewrite import Pattern, Rule, parameters_of
from termir.sweep.together import Together
from termir.term import Term, Variable, find_all, free_vars, postorder, reach, transform

from .calls import (
    BAD_GUESS,
    default_operators,
    draw_call,
    fits_first,
    guess_attributes,
    guess_operand,
    will_run,
)
from .dice import Dice
from .draft import Draft
from .instantiate import Attributes, instantiate
from .library import callees, closed_function, prelude
from .palette import MAX_ELEMENTS, Palette, is_small, tensor_type

T = TypeVar("T")
STEPS = (Call, TupleGetItem, If)
"""The kinds of node that get a name in a program that is not nested."""


class Redex(NamedTuple):
    """A term that a rule may fire on. Its free variables are inputs."""

    term: Expr
    library: Module | None = None
    """What defines its global functions and data types; by default, Relay's prelude."""


def grow(
    pattern: Pattern,
    dice: Dice,
    palette: Palette,
    witness: Mapping[SizeVar, int] | None = None,
    library: Module | None = None,
) -> Expr | None:
    """One try at an expression that the pattern matches. Its free variables are new.

    Conditions that look at more than one wildcard, or at the context, are left to the caller.
    """
    calls = sum(isinstance(part, CallPattern) for part in pattern.subpatterns())
    space = RandomSpace(dice, palette, witness or {}, library, fuel=6 + 3 * calls)
    with suppress(*BAD_GUESS):
        for instance in instantiate(pattern, space, palette.tensor_type(dice), width=1):
            return instance.term
    return None


@dataclass
class RandomSpace:
    """Offers a few random options at each choice, from the operators' domains."""

    dice: Dice
    palette: Palette
    witness: Mapping[SizeVar, int] = field(default_factory=dict)
    library: Module | None = None
    fuel: int = 12
    """How many more operands and calls to try."""

    def __post_init__(self) -> None:
        self._constants = self.dice.pick((0.0, 0.0, 0.0, 0.2, 0.6))
        self._attributes: dict[str, object] = {}
        """The first value of each attribute, which a guard may well want to see again."""

    def _tries(self, count: int) -> Iterator[int]:
        for number in range(count):
            self.fuel -= number > 0
            if self.fuel < 0 < number:
                return
            yield number

    def choose(self, options: Sequence[T]) -> Iterator[T]:
        if len(options) < 2:
            return iter(options)
        return (self.dice.pick(options) for _ in self._tries(3))

    def leaves(
        self, name: str, expected: Type, kind: type[Expr], earlier: Sequence[Expr]
    ) -> Iterator[Expr]:
        if isinstance(expected, FuncType) and expected.params is None:
            yield from callees(self._library(), expected.ret, self.dice, self.palette)
            expected = FuncType((self._completed(TensorType()),), self._completed(expected.ret))
        for _ in self._tries(1 if isinstance(expected, FuncType) else 4):
            with suppress(*BAD_GUESS):
                yield self.leaf(name, expected, kind, earlier)

    def leaf(self, name: str, expected: Type, kind: type[Expr], earlier: Sequence[Expr]) -> Expr:
        dice, ty = self.dice, self._completed(expected)
        if not is_small(ty, 32 * MAX_ELEMENTS):
            raise ValueError("the leaf is too large")
        if kind is Expr and isinstance(ty, TensorType):
            twins = [leaf for leaf in earlier if leaf.ty is ty]
            if twins and dice.chance(0.06):
                return dice.pick(twins)
            if dice.chance(self._constants) and is_small(ty):
                kind = Constant
            elif self.palette.literals.operators and len(earlier) < 4 and dice.chance(0.1):
                kind = Call
        if kind is Constant and isinstance(ty, TensorType):
            is_scalar = ty.is_open or not is_small(ty) or dice.chance(0.25)
            return self.palette.constant(dice, ty.replace(shape=()) if is_scalar else ty)
        if kind is Call:
            return self.any_call(ty)
        if kind is Tuple or (kind is Expr and isinstance(ty, TupleType) and dice.chance(0.85)):
            fields: list[Expr] = []
            for part in ty.fields if isinstance(ty, TupleType) else (ty,) * dice.between(1, 3):
                fields.append(self.leaf(name, part, Expr, [*earlier, *fields]))
            return Tuple(tuple(fields))
        if kind is Expr and isinstance(ty, FuncType):
            return closed_function(ty, self._library(), dice, self.palette)
        if kind is ShapeExpr:
            return ShapeExpr(self.palette.shape(dice))
        if kind is PrimValue:
            return PrimValue(int(self.palette.number(dice)))
        taken = sum(isinstance(leaf, Var) and leaf.name.startswith(name) for leaf in earlier)
        return Var(f"{name}{taken or ''}", ty)

    def any_call(self, expected: Type) -> Call:
        """Of an operator that the rule mentions, if there is one."""
        dice, named = self.dice, self.palette.literals.operators
        op = dice.pick(named if named and not dice.chance(0.2) else default_operators())

        def first(guess: Type) -> Type:
            return expected if type(guess) is type(expected) and dice.chance(0.7) else guess

        call = draw_call(dice, op, self.palette, first, 3, self.witness)
        if call is None:
            raise LookupError(f"no call of {op.name} was found")
        return call.replace(args=tuple([self.filled(arg) for arg in call.args]))

    def filled(self, operand: Expr) -> Expr:
        """An operand with leaves for its placeholders."""
        if isinstance(operand, Tuple):
            return Tuple(tuple(map(self.filled, operand.fields)))
        return Var("a", operand.ty) if isinstance(operand, Var) else operand

    def _completed(self, ty: Type) -> Type:
        if not isinstance(ty, TensorType):
            return ty
        dice, palette = self.dice, self.palette
        shape = palette.shape(dice) if ty.shape is None else ty.shape
        shape = tuple([palette.size(dice) if size is None else size for size in shape])
        return tensor_type(shape, ty.dtype or palette.dtype(dice))

    def _library(self) -> Module:
        return prelude() if self.library is None else self.library

    def operands(
        self, op: Op, args: Sequence[Expr], attrs: Attributes, expected: Type
    ) -> Iterator[tuple[Type | Expr, Attributes]]:
        for _ in self._tries(3):
            draft = Draft(op, self.dice, self.palette, list(args), notes=dict(attrs))
            try:
                guess = guess_operand(draft)
                if isinstance(guess, TensorType) and isinstance(expected, TensorType):
                    guess = self._toward(expected, guess, draft)
            except BAD_GUESS:
                continue
            if isinstance(guess, Tuple) and {*map(type, guess.fields)} == {Var}:
                guess = guess.ty
            if guess is not None:
                yield guess if isinstance(guess, Type) else self.filled(guess), draft.notes

    def _toward(self, expected: TensorType, guess: TensorType, draft: Draft) -> TensorType:
        """A call most often has the type of its first operand that is no scalar, or mask."""
        dice, is_pointwise = self.dice, draft.op.kind <= OpKind.BROADCAST
        if draft.args:
            is_first = is_pointwise and all(ty.shape == () for ty in draft.tensors())
            return guess.replace(shape=expected.shape) if is_first and dice.chance(0.7) else guess
        if "bool" in (expected.dtype, guess.dtype) and dice.chance(0.6):
            expected = expected.replace(dtype=guess.dtype)
        if dice.chance(0.9 if is_pointwise else 0.6) and fits_first(draft, expected):
            return expected
        same_dtype = guess.replace(dtype=expected.dtype)
        return same_dtype if dice.chance(0.8) and fits_first(draft, same_dtype) else guess

    def attributes(self, op: Op, args: Sequence[Expr], attrs: Attributes) -> Iterator[Attributes]:
        is_open = op.any_attributes or any(name not in attrs for name in op.attributes)
        for _ in self._tries(3 if is_open else 1):
            draft = Draft(op, self.dice, self.palette, list(args), notes=dict(attrs))
            with suppress(*BAD_GUESS):
                drawn = guess_attributes(draft, self.dice.pick((0.1, 0.3, 0.8)))
                for name in [name for name in drawn if name not in attrs]:
                    earlier = self._attributes.setdefault(name, drawn[name])
                    drawn[name] = earlier if self.dice.chance(0.25) else drawn[name]
                yield drawn

    def calls(
        self, op: Op, args: Sequence[Expr], attrs: Attributes, expected: Type
    ) -> Iterator[Call]:
        try:
            call = op(*args[:: -1 if op.commutative and self.dice.chance(0.25) else 1], **attrs)
        except BAD_GUESS:
            return
        if (
            call.ty is not ANY
            and is_small(call.ty)
            and (call.effect or will_run(call, self.witness))
        ):
            yield call


def may_fire(rule: Rule, term: Expr) -> bool:
    """A quick test without a program around the term. In doubt, the engine decides later."""
    try:
        return needs_program(rule) or rule.matcher(term, Site(term)) is not None
    except Exception:
        return True


@lru_cache(maxsize=1024)
def needs_program(rule: Rule) -> bool:
    """Whether a rule has several roots, or asks about its surroundings."""
    sides = [s for s in (rule.when, rule.rhs) if s is not None and not isinstance(s, Pattern)]
    return isinstance(rule.lhs, Together) or any("ctx" in parameters_of(side) for side in sides)


def as_module(
    term: Expr, library: Module | None = None, inputs: Sequence[Variable] | None = None
) -> Module:
    """The module whose `main` takes the free variables of the term, or these, and returns it."""
    free = free_vars(term) if inputs is None else inputs
    params = [var for var in free if isinstance(var, Var)]
    bound = sizes_bound_by([param.ty for param in params])
    if sizes := [size for size in free if isinstance(size, SizeVar) and size not in bound]:
        params.insert(0, Var("sizes", ShapeType(tuple(sizes))))
    parts = postorder(term)
    if any(isinstance(part, Call) and part.effect for part in parts):
        term = in_normal_form(term)
    main = function(params, term, global_symbol="main")
    if not any(isinstance(part, (GlobalVar, DataType)) for part in parts):
        return Module({"main": main})
    if library is not None:
        return library.updated({"main": main})
    needed = reach(globals_used(main), lambda name: globals_used(prelude()[name]))
    return Module({name: prelude()[name] for name in needed} | {"main": main}, prelude().types)


def in_normal_form(term: Expr) -> Expr:
    """The term as a block that names each step."""
    builder = BlockBuilder()

    def named(part: Term) -> Term:
        return builder.emit(part) if isinstance(part, STEPS) else part

    return builder.finish(transform(term, named, {f: f for f in find_all(term, Function)}))
