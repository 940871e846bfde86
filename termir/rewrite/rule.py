"""A rule: a name, a pattern, a guard and a right side, compiled on first use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import (
    Any,
    ClassVar,
    NamedTuple,
    Protocol,
    SupportsIndex,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from termir.term import Span, Term, brief

from .code import Code
from .context import Context
from .errors import RuleError
from .formula import Computed, Formula
from .hygiene import Hygiene
from .pattern import Guard, Pattern, parameters_of, pattern_of

S = TypeVar("S")
Matcher = Callable[[Term, Context], object]
"""Gives the right side for a term, or None."""
Match = dict[str, Any]
"""What each wildcard stands for: a term, an operator, an attribute or a tuple of these."""
Trail = tuple[tuple[Term, Term], ...]
ClassMatcher = Callable[..., Iterator[tuple[object, Trail]]]
"""Takes a node, a context, the members of a class with the times at which they joined it, the
representative of a term, the time of the node's last search (0 if none) and the time now."""
RightSide = Callable[..., object]


class Miss(NamedTuple):
    """Why a rule did not fire on a term."""

    passed: int
    """How many of the rule's tests came before the one that failed."""
    source: object
    """The sub-pattern, the guard or its conjunct, or, for its right side, the rule."""
    expected: str
    found: object


class Rules(Protocol):
    """What a rule knows of `RuleSet`, which is built on it."""

    def __call__(self, subject: S, /) -> S: ...
    def __add__(self, other: Rule | Rules, /) -> Rules: ...
    def __iter__(self) -> Iterator[Rule]: ...


class Rule:
    """Make one with `rule`. `rhs` is a pattern for an equation, and otherwise a function."""

    set_of: ClassVar[Callable[..., Rules]]
    """`RuleSet`, so that a lone rule can be called and added like a set of one."""

    def __init__(
        self,
        name: str,
        lhs: Pattern | Term,
        rhs: object,
        *,
        when: Guard | None = None,
        exact: bool = True,
        within: float | None = None,
        backward: bool = False,
        alone: bool = True,
        examples: Callable[[], Iterable[object]] = tuple,
        span: Span | None = None,
    ) -> None:
        if not isinstance(lhs, (Pattern, Term)):
            raise RuleError(f"rule {name}: expected a pattern on the left, found {lhs!r}", span)
        if isinstance(when, (Pattern, Term)) or not (when is None or callable(when)):
            raise RuleError(
                f"rule {name}: expected a function or a comparison of `attributes` for when=, "
                f"found {when!r}",
                span,
            )
        if within is not None and not (isinstance(within, (int, float)) and 0 < within < 1):
            raise RuleError(f"rule {name}: `within` is between 0 and 1, found {within!r}", span)
        if not callable(examples):
            raise RuleError(
                f"rule {name}: `examples` is a function that makes terms, as in "
                f"`examples=lambda: [...]`, found {brief(examples)}",
                span,
            )
        self.name = name
        self.lhs = pattern_of(lhs)
        self.rhs: Pattern | RightSide = (
            rhs
            if callable(rhs) and not isinstance(rhs, (Pattern, Term, Formula))
            else pattern_of(rhs)
        )
        self.is_equation = isinstance(self.rhs, Pattern)
        if isinstance(self.rhs, Pattern) and when is None:
            self.lhs = self.lhs.against(self.rhs)
        self.when = when
        self.exact = exact and within is None
        """False if the rule reassociates, holds only over the reals, or approximates."""
        self.within = within
        """For an approximation: each element moves by at most `within * max(1, |element|)`."""
        self.backward = backward
        """Whether it runs from the end of a block to its start, where liveness is known."""
        self.alone = alone
        """False if it is right only as a step of its pass, and so is tested through that."""
        self.examples = examples
        """Makes terms or modules to test it on, for a left side that chance would hardly meet."""
        self.span = span
        self.module: str | None = None
        """The Python module that defines it, where another process can find it again."""
        self.__doc__ = None if self.is_equation else rhs.__doc__
        try:
            self._check()
        except RuleError as error:
            raise RuleError(f"rule {name}: {error.message}", span) from None

    def _check(self) -> None:
        bound = self.lhs.names()
        for side, user in [("guard", self.when), ("right side", self.rhs)]:
            if isinstance(user, Pattern):
                used, allowed = user.names(), {name for name, sure in bound.items() if sure}
            else:
                used = parameters_of(user) if user is not None else {}
                allowed = {*bound, "ctx"}
            for name in (name for name, needed in used.items() if needed and name not in allowed):
                how = "binds only in some alternatives" if name in bound else "does not bind"
                raise RuleError(f"its {side} uses {name!r}, which {self.lhs!r} {how}")
        self._check_formulas()
        code = Code()
        for part in self.lhs.subpatterns():
            if isinstance(part, Computed):
                part.match(code, code.root)
        if isinstance(self.rhs, Pattern):
            code.names = dict.fromkeys(bound, "")
            self.rhs.build(code)

    def _check_formulas(self) -> None:
        """A formula that took a term for numbers would never be known, and the rule never fire."""
        operands = {name for part in self.lhs.subpatterns() for name in part.operand_names()}
        parts = self.rhs.subpatterns() if isinstance(self.rhs, Pattern) else ()
        formulas = [part.formula for part in parts if isinstance(part, Computed)]
        formulas += [self.when] if isinstance(self.when, Formula) else []
        for name in operands.intersection(n for each in formulas for n in each.names_of_data()):
            raise RuleError(
                f"{name!r} stands for an operand, which is a term: "
                f"make it with `wildcards`, and write {name}.values for its numbers"
            )

    # Compiled forms

    def _match(self, code: Code) -> Code:
        """Write the tests of the left side and the guard."""
        code.left_side = self.lhs
        self.lhs.match(code, code.root)
        if code.in_classes and not code.is_traced:
            code.require(str(code.trail), self, "a match that is new", code.root)
        if isinstance(self.when, Formula):
            for part in self.when.conjuncts():
                code.require(f"{part.build(code)} is True", part, "it to hold", code.root)
        elif self.when is not None:
            code.require(_call(code, self.when), self.when, "the guard to hold", code.root)
        return code

    def _rewrite(self, code: Code) -> Callable[..., Any]:
        """Compile the tests, and then the right side."""
        self._match(code)
        rhs, hygiene = self.rhs, self.hygiene
        if hygiene.is_needed and not (code.renames_binders or code.in_classes):
            renaming = partial(hygiene.renaming, self._rewrite(Code(renames_binders=True)))
            matched = ", ".join(code.names[name] for name in hygiene.matched)
            clashes = f"{code.constant(hygiene.clashes)}(term, {matched})"
            code.line(f"if {clashes}: return {code.constant(renaming)}(term, ctx)")
        result = code.let(rhs.build(code) if isinstance(rhs, Pattern) else _call(code, rhs))
        changes = f"{result} is not None and {result} is not term"
        code.require(changes, self, "a right side that differs from the term", result)
        code.line(f"yield {result}, {code.trail}" if code.in_classes else f"return {result}")
        return code.compile(f"<rule {self.name}>")

    def _enumerate(self, code: Code) -> Callable[..., Any]:
        self._match(code)
        pairs = ", ".join(f"{code.constant(name)}: {local}" for name, local in code.names.items())
        code.line(f"yield {{{pairs}}}" + (f", {code.trail}" if code.trail else ""))
        return code.compile(f"<rule {self.name}>")

    @cached_property
    def matcher(self) -> Matcher:
        """The function from a term and a context to the right side, or to None."""
        return self._rewrite(Code())

    @cached_property
    def matches(self) -> Callable[[Term, Context], Iterator[Match]]:
        """The function from a term and a context to the wildcards of each way it matches."""
        return self._enumerate(Code())

    @cached_property
    def traces(self) -> Callable[[Term, Context], Iterator[tuple[Match, tuple[Term, ...]]]]:
        """As `matches`, each with the terms and variables below the root that it looked into."""
        return self._enumerate(Code(is_traced=True))

    @cached_property
    def class_matcher(self) -> ClassMatcher:
        """As `matcher`, for every new way to match in an e-graph."""
        return self._rewrite(Code(in_classes=True))

    @cached_property
    def traced_class_matcher(self) -> ClassMatcher:
        """The same, each with the member that it chose of each class that it looked into."""
        return self._rewrite(Code(in_classes=True, is_traced=True))

    @cached_property
    def hygiene(self) -> Hygiene:
        """What it takes to keep the right side from capturing a variable."""
        return Hygiene(self.lhs, self.rhs if isinstance(self.rhs, Pattern) else None)

    @cached_property
    def _explainer(self) -> tuple[Code, Callable[..., object]]:
        code = Code(explaining=True)
        return code, self._rewrite(code)

    def miss(self, term: Term, ctx: Context) -> Miss | None:
        """The furthest test at which the rule fails on this term; None if it fires."""
        code, explain = self._explainer
        reached: dict[int, object] = {}
        if explain(term, ctx, reached.setdefault) is not None:
            return None
        furthest = max(reached, key=lambda number: code.tests[number].passed)
        return Miss(*code.tests[furthest], reached[furthest])

    @cached_property
    def unguarded(self) -> Rule:
        """The same rule without `when`."""
        return self if self.when is None else Rule(self.name, self.lhs, self.rhs, span=self.span)

    def shadows(self, later: Rule) -> bool:
        """Whether this rule certainly fires wherever `later` could."""
        certain = self.is_unconditional and self.backward == later.backward
        return certain and self.lhs.covers(later.lhs, {})

    @cached_property
    def is_unconditional(self) -> bool:
        """Whether it has a right side for every match."""
        if self.when is not None or not isinstance(self.rhs, Pattern):
            return False
        return not any(isinstance(part, Computed) for part in self.rhs.subpatterns())

    def __call__(self, subject: S) -> S:
        """Rewrite a module or a term with this rule alone."""
        return Rule.set_of(self)(subject)

    def __add__(self, other: Rule | Rules) -> Rules:
        return Rule.set_of(self) + other

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """Lambdas do not pickle, so a rule at the top level of a module goes by its name there."""
        module = sys.modules.get(self.module or "")
        for name, value in vars(module).items() if module else ():
            if value is self:
                return resolve_name, (f"{self.module}:{name}",)
        return super().__reduce_ex__(protocol)

    def __copy__(self) -> Rule:
        """Through `__reduce_ex__`, a rule that goes by its name would be its own copy."""
        new = object.__new__(type(self))
        vars(new).update(self.__getstate__())
        return new

    def __getstate__(self) -> dict[str, object]:
        """Without what is compiled on first use."""
        state = vars(self).items()
        return {k: v for k, v in state if not isinstance(vars(Rule).get(k), cached_property)}

    def __repr__(self) -> str:
        rhs = repr(self.rhs) if self.is_equation else "..."
        return f"<rule {self.name}: {self.lhs!r} => {rhs}>"


def _call(code: Code, function: Guard) -> str:
    names = [name for name in parameters_of(function) if name in code.names or name == "ctx"]
    return code.call(function, tuple(names))


class _Options(TypedDict, total=False):
    when: Guard | None
    exact: bool
    within: float | None
    backward: bool
    alone: bool
    examples: Callable[[], Iterable[object]]
    span: Span | None


@overload
def rule(name: str, lhs: Pattern | Term, rhs: object, /, **options: Unpack[_Options]) -> Rule: ...
@overload
def rule(
    lhs: Pattern | Term, /, *, name: str | None = None, **options: Unpack[_Options]
) -> Callable[[RightSide], Rule]: ...
def rule(*sides: Any, name: str | None = None, **options: Unpack[_Options]) -> object:
    """Define a rule: `rule(name, lhs, rhs)`, or `@rule(lhs)` on a function that computes `rhs`.

    That function, and a guard given as `when=`, take the wildcards that they name, and `ctx` if
    they name it. The function declines by returning None. For other options see `Rule`.
    """
    caller = sys._getframe(1)
    span = options.setdefault("span", Span(caller.f_code.co_filename, caller.f_lineno, 1))
    module = caller.f_globals.get("__name__")

    def make(name: str, lhs: Pattern | Term, rhs: object) -> Rule:
        made = Rule(name, lhs, rhs, **options)
        made.module = module
        return made

    if len(sides) == 3 and isinstance(sides[0], str):
        return make(*sides)
    if len(sides) != 1:
        raise RuleError("write rule(name, lhs, rhs), or @rule(lhs) above a function", span)
    return lambda rhs: make(name or rhs.__name__, sides[0], rhs)
