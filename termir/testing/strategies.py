"""Hypothesis strategies for types, values, expressions and programs, well typed by construction.

`**options` are those of `Options`. Hypothesis makes each structural choice, and so can shrink it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import TypeVar, Unpack

from hypothesis import strategies as st

from termir.ir import Expr, Module, TensorType, Type
from termir.language import Inputs, Language, Sort
from termir.rewrite import Rule
from termir.term import Term, free_vars

from .case import Case
from .generate.arrays import draw_flavour
from .generate.dice import Dice, DrawnDice
from .generate.inputs import Values, draw_inputs
from .generate.instances import as_module
from .generate.programs import Generator, Options, OptionsDict
from .generate.terms import LIBRARY_TYPES, draw_tensor_type, draw_type, result_of
from .rules import redexes
from .term_language import TermGenerator, draw_value

T = TypeVar("T")

_NEED_A_MODULE = ("data", "functions", "polymorphism", "recursion")


@cache
def _below(limit: int) -> st.SearchStrategy[int]:
    return st.integers(0, limit - 1)


@st.composite
def _rolled(draw: st.DrawFn, make: Callable[[Dice], T]) -> T:
    return make(DrawnDice(lambda limit: draw(_below(limit))))


def tensor_types(**options: Unpack[OptionsDict]) -> st.SearchStrategy[TensorType]:
    """Static types of rank 0 to 4, with empty, unit and equal axes among them."""
    chosen = Options(**options)
    return _rolled(lambda dice: chosen.palette(dice).tensor_type(dice))


def types(**options: Unpack[OptionsDict]) -> st.SearchStrategy[Type]:
    """Types of tensors, tuples, functions and references, and `List` and `Option` of them."""
    generator = Generator(Options(**options))

    def make(dice: Dice) -> Type:
        scope = generator.scope(dice, 0)
        scope.program.own_types = False
        return draw_type(scope)

    return _rolled(make)


def values(
    ty: Type, hostile: bool = False, module: Module | None = None
) -> st.SearchStrategy[object]:
    """Run-time values of a type without functions. `module` defines its data types."""
    known = Module(types=LIBRARY_TYPES) if module is None else module
    return _rolled(lambda dice: Values(dice, draw_flavour(dice, hostile), known, {}).of(ty))


def inputs(
    module: Module, hostile: bool = False, entry: str = "main"
) -> st.SearchStrategy[tuple[object, ...]]:
    """Tuples of arguments for a function of a module, which agree on its symbolic sizes."""
    return _rolled(lambda dice: draw_inputs(dice, module, draw_flavour(dice, hostile), entry=entry))


def expressions(ty: Type | None = None, **options: Unpack[OptionsDict]) -> st.SearchStrategy[Expr]:
    """Closed, pure expressions of a type, or of any tensor type."""
    without = (*options.get("without", ()), *_NEED_A_MODULE, "references", "effects")
    generator = Generator(replace(Options(size=8), **options | {"without": without}))

    def make(dice: Dice) -> Expr:
        scope = generator.scope(dice, dice.between(0, generator.options.size))
        scope.in_main = False
        scope.fill(2 * scope.program.budget)
        wanted = draw_tensor_type(scope) if ty is None else ty
        return scope.builder.finish(result_of(scope, wanted))

    return _rolled(make)


def cases(rules: Iterable[Rule] = (), **options: Unpack[OptionsDict]) -> st.SearchStrategy[Case]:
    """Programs with inputs to their `main`: `case.module`, `case.inputs`, `case.run()`.

    Instances of the left sides of `rules` are spliced into them.
    """
    generator = Generator(Options(**options), rules)
    size = generator.options.size
    return _rolled(lambda dice: generator.case(dice, dice.between(1, size + size // 2)))


def modules(**options: Unpack[OptionsDict]) -> st.SearchStrategy[Module]:
    """A Hypothesis strategy for well-typed modules."""
    return cases((), **options).map(lambda case: case.module)


def terms(
    language: Language, sort: Sort | None = None, size: int = 10, closed: bool = False
) -> st.SearchStrategy[Term]:
    """Well-sorted terms of a user's language, with up to about `size` nodes that have children."""
    generator = TermGenerator(language)
    return _rolled(lambda dice: generator.term(dice, dice.between(0, size), sort, closed))


def valuations(language: Language, term: Term) -> st.SearchStrategy[Inputs]:
    """Values for the free variables of a term of a user's language."""
    sorts = language.check(term)
    return _rolled(lambda dice: {var: draw_value(dice, sorts[var]) for var in free_vars(term)})


def instances(rule: Rule, **options: Unpack[OptionsDict]) -> st.SearchStrategy[Case]:
    """Programs that are just an instance of a rule's left side, on which its guard holds."""
    hostile = options.get("hostile", True)

    def with_inputs(term: Expr) -> st.SearchStrategy[Case]:
        module = as_module(term)
        return inputs(module, hostile).map(lambda values: Case(module, values))

    return st.deferred(lambda: st.sampled_from(redexes(rule, 300, **options))).flatmap(with_inputs)
