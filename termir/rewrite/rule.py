"""A rule: a name, a pattern, a guard and a right side, compiled on first use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from inspect import isfunction
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeVar, overload

from termir.term import Span, Term, brief

from .code import Code
from .errors import RuleError
from .pattern import Pattern, parameters_of
from .structure import pattern_of

if TYPE_CHECKING:
    from .ruleset import RuleSet

S = TypeVar("S")
Matcher = Callable[[Any, Any], Any]


class Miss(NamedTuple):
    """Why a rule did not fire on a term."""

    passed: int
    """How many of the rule's tests came before the one that failed."""
    source: Any
    """The sub-pattern, the guard, or, for its right side, the rule."""
    expected: str
    found: Any


class Rule:
    """Make one with `rule`. `rhs` is a pattern for an equation, and otherwise a function."""

    def __init__(
        self,
        name: str,
        lhs: Any,
        rhs: Any,
        *,
        when: Callable[..., Any] | None = None,
        exact: bool = True,
        within: float | None = None,
        backward: bool = False,
        alone: bool = True,
        examples: Callable[[], Iterable[Any]] = tuple,
        span: Span | None = None,
    ) -> None:
        if not isinstance(lhs, (Pattern, Term)):
            raise RuleError(f"rule {name}: expected a pattern on the left, found {lhs!r}", span)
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
        self.is_equation = isinstance(rhs, (Pattern, Term)) or not callable(rhs)
        self.rhs: Any = pattern_of(rhs) if self.is_equation else rhs
        if self.is_equation and when is None:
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
        self.__doc__ = None if self.is_equation else rhs.__doc__
        self._check_names()

    def _check_names(self) -> None:
        bound = self.lhs.names()
        for side, user in [("guard", self.when), ("right side", self.rhs)]:
            if isinstance(user, Pattern):
                used, allowed = user.names(), {name for name, sure in bound.items() if sure}
            else:
                used = parameters_of(user) if user is not None else {}
                allowed = {*bound, "ctx"}
            for name in (name for name, needed in used.items() if needed and name not in allowed):
                how = "binds only in some alternatives" if name in bound else "does not bind"
                raise RuleError(
                    f"rule {self.name}: its {side} uses {name!r}, which {self.lhs!r} {how}",
                    self.span,
                )
        if self.is_equation:
            code = Code()
            code.names = dict.fromkeys(bound, "")
            try:
                self.rhs.build(code)
            except RuleError as error:
                raise RuleError(f"rule {self.name}: {error.message}", self.span) from None

    def _matching(self, explaining: bool = False, tracing: bool = False) -> Code:
        code = Code(explaining)
        code.trail = "()" if tracing else None
        self.lhs.match(code, code.root)
        if self.when is not None:
            code.require(self._call(code, self.when), self.when, "the guard to hold", code.root)
        return code

    def _call(self, code: Code, function: Callable[..., Any]) -> str:
        names = [name for name in parameters_of(function) if name in code.names or name == "ctx"]
        return code.call(function, tuple(names))

    def _rewriting(self, explaining: bool) -> tuple[Code, Callable[..., Any]]:
        code = self._matching(explaining)
        result = code.let(self.rhs.build(code) if self.is_equation else self._call(code, self.rhs))
        changes = f"{result} is not None and {result} is not term"
        code.require(changes, self, "a right side that differs from the term", result)
        code.line(f"return {result}")
        return code, code.compile(f"<rule {self.name}>")

    @cached_property
    def matcher(self) -> Matcher:
        """The function from a term and a context to the right side, or to None."""
        return self._rewriting(explaining=False)[1]

    @cached_property
    def matches(self) -> Callable[[Any, Any], Iterator[dict[str, Any]]]:
        """The function from a term and a context to the wildcards of each way it matches."""
        return self._yielding(self._matching())

    @cached_property
    def traces(self) -> Callable[[Any, Any], Iterator[tuple[dict[str, Any], tuple[Any, ...]]]]:
        """As `matches`, each with the terms and variables below the root that it looked into."""
        return self._yielding(self._matching(tracing=True))

    def _yielding(self, code: Code) -> Callable[..., Any]:
        pairs = ", ".join(f"{code.constant(name)}: {local}" for name, local in code.names.items())
        code.line(f"yield {{{pairs}}}" + (f", {code.trail}" if code.trail else ""))
        return code.compile(f"<rule {self.name}>")

    @cached_property
    def _explainer(self) -> tuple[Code, Callable[..., Any]]:
        return self._rewriting(explaining=True)

    def miss(self, term: Term, ctx: Any) -> Miss | None:
        """The furthest test at which the rule fails on this term; None if it fires."""
        code, explain = self._explainer
        reached: dict[int, Any] = {}
        if explain(term, ctx, reached.__setitem__) is not None:
            return None
        furthest = max(reached, key=lambda number: code.tests[number].passed)
        return Miss(*code.tests[furthest], reached[furthest])

    @cached_property
    def unguarded(self) -> Rule:
        """The same rule without `when`."""
        return self if self.when is None else Rule(self.name, self.lhs, self.rhs, span=self.span)

    def shadows(self, later: Rule) -> bool:
        """Whether this rule certainly fires wherever `later` could."""
        certain = self.is_equation and self.when is None and self.backward == later.backward
        return certain and self.lhs.covers(later.lhs, {})

    def __call__(self, subject: S) -> S:
        """Rewrite a module or a term with this rule alone."""
        from .ruleset import RuleSet

        return RuleSet(self)(subject)

    def __add__(self, other: Rule | RuleSet) -> RuleSet:
        from .ruleset import RuleSet

        return RuleSet(self) + other

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """`@rule` takes its function's name, so such a rule is pickled by that name."""
        module = sys.modules.get(self.rhs.__module__) if isfunction(self.rhs) else None
        if module is not None and getattr(module, self.rhs.__name__, None) is self:
            return resolve_name, (f"{self.rhs.__module__}:{self.rhs.__name__}",)
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("matcher", "matches", "traces", "_explainer", "unguarded")
        return {name: value for name, value in vars(self).items() if name not in compiled}

    def __repr__(self) -> str:
        return (
            f"<rule {self.name}: {self.lhs!r} => {repr(self.rhs) if self.is_equation else '...'}>"
        )


@overload
def rule(name: str, lhs: Any, rhs: Any, /, **options: Any) -> Rule: ...
@overload
def rule(lhs: Any, /, **options: Any) -> Callable[[Callable[..., Any]], Rule]: ...
def rule(*sides: Any, **options: Any) -> Any:
    """Define a rule: `rule(name, lhs, rhs)`, or `@rule(lhs)` on a function that computes `rhs`.

    That function, and a guard given as `when=`, take the wildcards that they name, and `ctx` if
    they name it. The function declines by returning None. For other options see `Rule`.
    """
    caller = sys._getframe(1)
    span = Span(caller.f_code.co_filename, caller.f_lineno, 1)
    if len(sides) == 3 and isinstance(sides[0], str):
        return Rule(*sides, **{"span": span, **options})
    if len(sides) != 1:
        raise RuleError("write rule(name, lhs, rhs), or @rule(lhs) above a function", span)

    def decorate(rhs: Callable[..., Any]) -> Rule:
        return Rule(**{"name": rhs.__name__, "span": span, **options}, lhs=sides[0], rhs=rhs)

    return decorate
