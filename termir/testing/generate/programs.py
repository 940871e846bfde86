"""Whole programs, well typed by construction, with inputs to run them on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from termir.ir import (
    Apply,
    Attrs,
    Call,
    DataType,
    Effect,
    Expr,
    Function,
    If,
    Module,
    Op,
    OpKind,
    TensorType,
    Tuple,
    Var,
    get_op,
    sizes_bound_by,
)
from termir.ir.patterns import CallPattern
from termir.rewrite import Rule
from termir.rewrite.pattern import NodePattern
from termir.term import Term, TermirError, collector_paused, find_all, free_vars, transform

from ..case import Case
from .arrays import Flavour, draw_flavour
from .calls import default_operators, is_drawn
from .dice import Dice
from .inputs import draw_inputs
from .instances import STEPS, grow, may_fire
from .instantiate import can_instantiate
from .literals import literals_of
from .palette import DTYPES, Palette
from .scope import Program, Scope
from .statements import FEATURES, statements_for
from .terms import LIST, observe, value_of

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

    def palette(self, dice: Dice) -> Palette:
        palette = Palette.draw(dice, self.dtypes, self.hostile)
        palette.sizes = [size for size in palette.sizes if size != 0 or self.empty]
        return palette


class OptionsDict(TypedDict, total=False):
    """`Options`, as keyword arguments."""

    features: Iterable[str]
    without: Iterable[str]
    operators: Iterable[str | Op] | None
    dtypes: Sequence[str]
    size: int
    hostile: bool
    empty: bool


class Generator:
    """Draws programs, into which it splices instances of the left sides of `rules`."""

    def __init__(self, options: Options, rules: Iterable[Rule] = ()) -> None:
        wanted, unwanted = list(options.features), list(options.without)
        for name in (*wanted, *unwanted):
            if name not in FEATURES:
                raise TermirError(f"there is no feature {name!r}; there are: {', '.join(FEATURES)}")
        self.features = [name for name in FEATURES if name in wanted and name not in unwanted]
        named = default_operators() if options.operators is None else options.operators
        self.operators = tuple([get_op(op) if isinstance(op, str) else op for op in named])
        if not self.operators or not options.dtypes:
            raise TermirError("programs need at least one operator and one dtype")
        self.common = [op for name in _COMMON for op in self.operators if op.name == name]
        self.simple = [op for op in self.operators if op.kind <= OpKind.BROADCAST]
        self.options = options
        self.rules = [(rule, literals_of(rule)) for rule in rules if _can_splice(rule)]

    def scope(self, dice: Dice, size: int) -> Scope:
        """The empty body of a `main`, with some of the features and some of the operators."""
        features = frozenset(dice.subset(self.features, dice.pick((0.3, 0.5, 0.9))))
        statements = statements_for(features)
        statements += [self.splice] * (len(statements) // 3 + 1) * bool(self.rules)
        pools = (self.common or self.operators, self.simple or self.operators, self.operators)
        picker = dice.fork()
        operators = [picker.pick(pool) for pool in pools for _ in range(4)]
        program = Program(dice, features, operators, statements, size, self.operators)
        program.nesting = dice.pick((0.5, 0.9)) if "nesting" in features else 0
        program.homonyms = dice.chance(0.25)
        pure = features.isdisjoint(("references", "effects"))
        return Scope(program, self.options.palette(dice), pure)

    def splice(self, scope: Scope) -> None:
        """The statement that applies some rule's left side to values in scope."""
        (rule, literals), dice = scope.dice.pick(self.rules), scope.dice.fork()
        palette = replace(scope.palette, literals=literals)
        terms = (grow(rule.lhs, dice, palette, scope.program.witness) for _ in range(4))
        term = next((t for t in terms if t is not None and may_fire(rule, t)), None)
        scope.program.budget -= 1
        if term is None or (scope.outside is not None and find_all(term, If)):
            return
        if scope.pure and any(call.effect for call in find_all(term, Call)):
            return
        inputs = [var for var in free_vars(term) if isinstance(var, Var)]

        def step(part: Term) -> Term:
            return scope.use(scope.bind(part)) if isinstance(part, STEPS) else part

        spliced = transform(term, step, {var: value_of(scope, var.ty) for var in inputs})
        scope.program.unused[spliced] = None

    def flavour(self, dice: Dice) -> Flavour:
        return draw_flavour(dice, self.options.hostile)

    @collector_paused()
    def case(self, dice: Dice, size: int | None = None) -> Case:
        scope = self.scope(dice, self.options.size if size is None else size)
        program, palette = scope.program, scope.palette
        first = palette.tensor_type(dice)
        if scope.has("symbolic"):
            symbol = program.new_size(dice.pick([n for n in palette.sizes if isinstance(n, int)]))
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


def _can_splice(rule: Rule) -> bool:
    """Not if it needs a library, or an operator that programs do without."""
    parts = list(rule.lhs.subpatterns())
    operators = [op for part in parts if isinstance(part, CallPattern) for op in part.ops]
    calls = any(isinstance(part, NodePattern) and part.kind is Apply for part in parts)
    return can_instantiate(rule.lhs) and all(map(is_drawn, operators)) and not calls


def _outputs(scope: Scope) -> Expr:
    results: list[Expr] = []
    for value in scope.leftovers():
        ty = value.ty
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
