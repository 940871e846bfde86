"""Programs on which given rules have something to do."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from termir.ir import (
    BlockBuilder,
    Call,
    Expr,
    If,
    Module,
    ShapeExpr,
    SizeVar,
    TensorType,
    TupleGetItem,
    TypeCheckError,
    Var,
    conflicts,
    dtypes,
    function,
)
from termir.rewrite import Context, Rule
from termir.term import TermirError, find_all, free_vars, transform

from ..case import Case
from ..edits import rebuilt, with_function
from .calls import is_drawn
from .dice import Dice, EchoDice
from .inputs import Values
from .instances import can_grow, grow
from .literals import Literals, literals_in
from .palette import DTYPES, Palette
from .programs import Generator, Options
from .scope import Scope
from .terms import value_of


class Subjects:
    def __init__(self, rules: Iterable[Rule], options: Options) -> None:
        self.literals = {rule: _clues(rule) for rule in rules}
        self.growable = [rule for rule in self.literals if _is_grown(rule)]
        self.options = options
        self.misses: Counter[Rule] = Counter()
        self.lucky: defaultdict[Rule, dict[Any, list[float]]] = defaultdict(dict)
        """For a rule that chance seldom satisfies, the latest rolls that gave each type."""
        self.generator = Generator(options, [self.splice] * bool(self.growable))

    def palette(self, rule: Rule, dice: Dice) -> Palette:
        """At times it has the dtypes and sizes that a rule names, or long or many axes."""
        palette, literals = self.generator.palette(dice), self.literals[rule]
        named = _known_dtypes(literals.words)
        if named and self.options.dtypes is DTYPES and dice.chance(0.4):
            palette.dtypes = [dice.pick(named), *palette.dtypes[1:], dice.pick(named)]
        sizes = [n for n in literals.numbers if type(n) is int and 1 < n <= 256] + [8, 17, 33]
        if dice.chance(0.15):
            palette.sizes = [*palette.sizes[:1], dice.pick(sizes) + dice.pick((0, 0, 1))]
        elif dice.chance(0.3):
            palette.sizes, palette.ranks = palette.sizes[:2], dice.pick(((3,), (3, 4), (4, 5)))
        return replace(palette, literals=literals)

    def term(
        self, rule: Rule, dice: Dice, palette: Palette | None, tries: int, witness: Any = None
    ) -> Expr | None:
        """An instance of the left side on which the rule is not known to decline."""
        for attempt in range(tries):
            if palette is None and attempt % 3 == 0:
                drawn = self.palette(rule, dice)
            term = grow(rule.lhs, dice, palette or drawn, witness)
            if term is not None and _may_fire(rule, term):
                return term
        return None

    def instance(self, rule: Rule, dice: Dice, tries: int = 10) -> Case | None:
        """A program that returns an instance of the left side, nested or named step by step."""
        if rule not in self.growable:
            return None
        if self.misses[rule] >= _HARD and type(dice) is Dice:
            return self.returning(self.term_by_echo(rule, dice, tries), rule, dice)
        term = self.term(rule, dice, None, tries)
        self.misses[rule] += 3 if term is None else -1
        return self.returning(term, rule, dice)

    def term_by_echo(self, rule: Rule, dice: Dice, tries: int) -> Expr | None:
        """As `term`, where most tries are close to one that worked."""
        lucky = self.lucky[rule]
        for _ in range(tries):
            earlier = dice.pick(list(lucky.values())) if lucky and dice.chance(0.7) else ()
            echo = EchoDice(dice, earlier)
            palette = replace(self.palette(rule, echo), layered=echo.chance(0.5))
            if (term := self.term(rule, echo, palette, 1)) is not None:
                lucky[term.ty] = echo.rolls
                return term
        return None

    def returning(self, term: Expr | None, rule: Rule, dice: Dice) -> Case | None:
        if term is None:
            return None
        flavour, suspects = self.generator.flavour(dice), self.literals[rule].numbers
        try:
            module = as_module(_named(term) if dice.chance(0.25) else term)
            return Case(module, Values(dice, flavour, module, {}, suspects).arguments())
        except TermirError:
            return None

    def dynamic_instance(self, rule: Rule, dice: Dice, static: Case | None) -> Case | None:
        """That instance with vaguer types; or one that a guard may take only once they are."""
        case, style = static, dice.below(3)
        types: Any = () if static is None else getattr(static.module[static.entry].ty, "params", ())
        if static is None or (rule.when is not None and dice.chance(0.4)):
            case = self.returning(grow(rule.lhs, dice, self.palette(rule, dice)), rule, dice)
        elif len(types) > 1 and type(types[0]) is TensorType and dice.chance(0.5):
            palette = Palette([1, 2], [types[0].dtype or "float32"], ranks=(1,))
            terms = (grow(rule.lhs, dice, palette) for _ in range(8))
            case = self.returning(next(filter(_broadcasts, terms), None), rule, dice) or static
            style = _UNKNOWN
        try:
            return case and _with_dynamic_sizes(case, dice, style)
        except TermirError:
            return None

    def splice(self, scope: Scope) -> None:
        """The statement that applies some rule's left side to values in scope."""
        rule, dice = scope.dice.pick(self.growable), scope.dice.fork()
        palette = replace(scope.palette, literals=self.literals[rule])
        term = self.term(rule, dice, palette, 4, scope.program.witness)
        scope.program.budget -= 1
        if term is None or (scope.outside is not None and find_all(term, If)):
            return
        if scope.pure and any(call.effect for call in find_all(term, Call)):
            return
        memo = {var: value_of(scope, var.ty) for var in free_vars(term) if isinstance(var, Var)}

        def step(part: Any) -> Any:
            return scope.use(scope.bind(part)) if type(part) in _STEPS else part

        scope.program.unused[transform(term, step, memo)] = None


_SHARED_SYMBOLS, _OWN_SYMBOLS, _UNKNOWN = range(3)
_HARD = 20
"""The score of misses from which a rule counts as hard to satisfy."""
_STEPS = (Call, TupleGetItem, If)


def _is_grown(rule: Rule) -> bool:
    """Not if it brings examples because chance does badly with one of its operators."""
    patterns = [rule.lhs]
    for pattern in patterns:
        patterns += pattern.parts()
    awkward = not all(is_drawn(op) for pattern in patterns for op in getattr(pattern, "ops", ()))
    return can_grow(rule.lhs) and not (awkward and rule.examples is not tuple)


def _clues(rule: Rule) -> Literals:
    return literals_in(rule.lhs, rule.when, None if rule.is_equation else rule.rhs)


def _known_dtypes(words: Sequence[str]) -> list[str]:
    return [word for word in words if dtypes.is_dtype(word) and word not in ("handle", "string")]


def _may_fire(rule: Rule, term: Expr) -> bool:
    """A quick test without a program around the term. In doubt, the engine decides later."""
    try:
        context = Context(term)
        return rule.matcher(term, context) is not None or context.consulted
    except Exception:
        return True


def as_module(term: Expr) -> Module:
    """The module whose `main` takes the free variables of the term, and returns it."""
    params = [var for var in free_vars(term) if isinstance(var, Var)]
    if any(call.effect for call in find_all(term, Call)):
        term = _named(term)
    return Module({"main": function(params, term, global_symbol="main")})


def _named(term: Expr) -> Expr:
    builder = BlockBuilder()
    named = transform(term, lambda part: builder.emit(part) if type(part) in _STEPS else part)
    return builder.finish(named)


def _broadcasts(term: Expr | None) -> bool:
    shapes = [] if term is None else [getattr(var.ty, "shape", None) for var in free_vars(term)]
    return (1,) in shapes and (2,) in shapes


def _with_dynamic_sizes(case: Case, dice: Dice, style: int) -> Case:
    """The same program on the same inputs, but with some sizes symbolic or unknown in its types."""
    main: Any = case.module[case.entry]
    symbols: dict[Any, Any] = {}

    def vague(size: Any, owner: Var) -> Any:
        key = (size, owner if style == _OWN_SYMBOLS else None)
        if key not in symbols:
            symbol = None if style == _UNKNOWN else SizeVar(f"n{len(symbols)}")
            symbols[key] = symbol if dice.chance(0.85) else size
        return symbols[key]

    swaps: dict[Any, Any] = {
        param: param.replace(ty=param.ty.replace(shape=tuple(vague(s, param) for s in shape)))
        for param in main.params
        if type(param.ty) is TensorType and (shape := param.ty.shape)
    }
    for literal in find_all(main, ShapeExpr) if style == _SHARED_SYMBOLS else ():
        swaps[literal] = ShapeExpr(tuple(symbols.get((s, None), s) for s in literal.values))
    general = rebuilt(main, swaps)
    calls = zip(find_all(main, Call), find_all(general, Call))
    if any(conflicts(old.ty, new.ty) for old, new in calls):
        raise TypeCheckError("an operator's type does not allow for the sizes that it will meet")
    return with_function(case, case.entry, general)
