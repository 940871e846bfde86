"""Whole programs, well typed by construction, with inputs to run them on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from termir.ir import (
    Attrs,
    DataType,
    Effect,
    Expr,
    Function,
    Module,
    Op,
    OpKind,
    TensorType,
    Tuple,
    get_op,
    sizes_bound_by,
)
from termir.term import TermirError, collector_paused

from ..case import Case
from .arrays import Flavour, draw_flavour
from .calls import default_operators
from .dice import Dice
from .inputs import draw_inputs
from .palette import DTYPES, Palette
from .scope import Program, Scope, Statement
from .statements import FEATURES, statements_for
from .terms import LIST, observe

_COMMON = ("add", "multiply", "subtract", "add", "multiply", "reshape", "permute_dims", "matmul")


@dataclass(frozen=True)
class Options:
    """What generated programs may hold."""

    features: Iterable[str] = FEATURES
    """Each program uses some of these, so that each feature gets programs that dwell on it."""
    without: Iterable[str] = ()
    """Features to leave out."""
    operators: Iterable[str | Op] | None = None
    """Those to draw from; a feature may add a few of its own, such as a loop's comparison."""
    dtypes: Sequence[str] = DTYPES
    size: int = 20
    """About how many operators a program applies."""
    hostile: bool = True
    """Whether constants and inputs may hold NaN, infinities, -0.0 and the limits of integers."""
    empty: bool = True
    """Whether a tensor may have no elements."""


class Generator:
    """Draws programs. `extras` are further statements."""

    def __init__(self, options: Options, extras: Sequence[Statement] = ()) -> None:
        wanted, unwanted = list(options.features), list(options.without)
        for name in (*wanted, *unwanted):
            if name not in FEATURES:
                raise TermirError(f"there is no feature {name!r}; there are: {', '.join(FEATURES)}")
        self.features = [name for name in FEATURES if name in wanted and name not in unwanted]
        named = default_operators() if options.operators is None else options.operators
        self.operators = [get_op(op) if isinstance(op, str) else op for op in named]
        if not self.operators or not options.dtypes:
            raise TermirError("programs need at least one operator and one dtype")
        self.common = [op for name in _COMMON for op in self.operators if op.name == name]
        self.simple = [op for op in self.operators if op.kind <= OpKind.BROADCAST]
        self.options, self.extras = options, list(extras)

    def scope(self, dice: Dice, size: int) -> Scope:
        """The empty body of a `main`, with some of the features and some of the operators."""
        features = frozenset(dice.subset(self.features, dice.pick((0.3, 0.5, 0.9))))
        statements = statements_for(features)
        statements += self.extras * (len(statements) // (3 * len(self.extras) or 1) + 1)
        pools = (self.common or self.operators, self.simple or self.operators, self.operators)
        picker = dice.fork()
        operators = [picker.pick(pool) for pool in pools for _ in range(4)]
        program = Program(dice, features, operators, statements, size)
        program.nesting = dice.pick((0.5, 0.9)) if "nesting" in features else 0
        program.homonyms = dice.chance(0.25)
        pure = features.isdisjoint(("references", "effects"))
        return Scope(program, self.palette(dice), pure)

    def palette(self, dice: Dice) -> Palette:
        palette = Palette.draw(dice, self.options.dtypes, hostile=self.options.hostile)
        palette.sizes = [size for size in palette.sizes if size != 0 or self.options.empty]
        return palette

    def flavour(self, dice: Dice) -> Flavour:
        return draw_flavour(dice, self.options.hostile)

    @collector_paused()
    def case(self, dice: Dice, size: int | None = None) -> Case:
        scope = self.scope(dice, self.options.size if size is None else size)
        program, palette = scope.program, scope.palette
        first = palette.tensor_type(dice)
        if scope.has("symbolic"):
            symbol = program.new_size(dice.pick(palette.sizes))  # type: ignore[arg-type]
            palette.sizes.append(symbol)
            first = first.replace(shape=(symbol, *(first.shape or ())[1:]))
        scope.new_input(first)
        for _ in range(4 * program.budget):
            if program.budget <= 0:
                break
            scope.fill(1)
        return self.finish(scope)

    def finish(self, scope: Scope) -> Case:
        """The program that returns all that is left over, with inputs."""
        module = close(scope, _outputs(scope))
        flavour = self.flavour(scope.dice)
        return Case(module, draw_inputs(scope.dice.fork(), module, flavour, scope.program.witness))


def _outputs(scope: Scope) -> Expr:
    results: list[Expr] = []
    for value in scope.leftovers():
        ty: Any = value.ty
        plain = type(ty) is DataType and ty.name == LIST.name and type(ty.args[0]) is TensorType
        results += [value] if plain and scope.dice.chance(0.3) else observe(scope, value)
    results = results or [scope.any_tensor()]
    return results[0] if len(results) == 1 else Tuple(tuple(results))


def close(scope: Scope, result: Expr) -> Module:
    """The module whose `main` is this scope."""
    program, body = scope.program, scope.builder.finish(result)
    main = Function(
        tuple(program.inputs),
        body,
        pure=body.effect is Effect.PURE,
        attrs=Attrs.of(global_symbol="main"),
        sizes=sizes_bound_by([param.ty for param in program.inputs]),
    )
    return Module({**program.functions, "main": main}, program.types.values())
