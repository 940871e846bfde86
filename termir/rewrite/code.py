"""The Python source of one matcher, as patterns write it.

The code is flat: a failed test leaves the innermost loop's turn, or the function. Each choice (an
operand order, an alternative, a split of a list) is a loop, so backtracking costs a `continue`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from .errors import RuleError

_MAX_LOOPS = 18
"""Python allows 20 nested blocks in one function."""

_compiled = lru_cache(maxsize=256)(compile)
"""A pass that makes its rules anew for each input writes the same source each time."""


class Test(NamedTuple):
    """A condition that a match needs, and the sub-pattern or guard that it comes from."""

    passed: int
    """How many tests come before it, not counting those of other alternatives."""
    source: object
    expected: str


class Code:
    """The source of one matcher. A new sort of pattern writes its tests here."""

    def __init__(
        self,
        explaining: bool = False,
        renames_binders: bool = False,
        in_classes: bool = False,
        is_traced: bool = False,
    ) -> None:
        self.in_classes = in_classes
        """Whether it is a generator for an e-graph, in which a term stands for all its equals."""
        self.explaining = explaining
        """Whether the code reports each test that it reaches."""
        self.renames_binders = renames_binders
        """Whether a scope that is matched gets new variables first, so that none can capture."""
        self.names: dict[str, str] = {}
        """The local variable that holds each wildcard bound so far."""
        self.tests: list[Test] = []
        self.root = "term"
        self.is_traced = is_traced
        self.trail = "()" if is_traced else "not since" if in_classes else None
        """The expression for all that has been looked into below the root, if that `is_traced`.
        In an e-graph it otherwise says whether any of the match is new since the last search."""
        self.left_side: object = None
        """The whole pattern, for a part whose meaning depends on the others."""
        self._passed = 0
        self._furthest = 0
        self._lines: list[str] = []
        self._globals: dict[str, Any] = {}
        self._depth = 1
        self._loops = 0
        self._deferred: list[str] = []
        """The lines that call the nested generators in which the code goes on, outermost first."""
        self._fail = "return"
        self._serial = count()

    def line(self, text: str) -> None:
        self._lines.append(" " * self._depth + text)

    def fresh(self) -> str:
        return f"v{next(self._serial)}"

    def constant(self, value: object) -> str:
        """A name for any object. No text of the user's ever enters the source."""
        name = f"k{next(self._serial)}"
        self._globals[name] = value
        return name

    def let(self, expression: str) -> str:
        name = self.fresh()
        self.line(f"{name} = {expression}")
        return name

    def look(self, subject: str) -> str:
        """The value of a term that may be a variable with a known definition."""
        if subject == self.root:
            return subject
        if self.in_classes:
            member, time = self.fresh(), self.fresh()
            self.choose(f"{member}, {time}", f"(members({subject}) or {{{subject}: 0}}).items()")
            self.line(f"if {time} == now: continue")  # the next search will see it
            traced = f"(*{self.trail}, ({subject}, {member}))"
            self.trail = self.let(traced if self.is_traced else f"{self.trail} or {time} >= since")
            return member
        self.trail = self.trail and self.let(f"(*{self.trail}, {subject})")
        return self.let(f"look({subject}, {subject})")

    def compares_classes(self) -> None:
        """The test that follows may come to hold in an e-graph though no node of it is new."""
        if self.in_classes and not self.is_traced:
            self.trail = "True"

    def made(self, expression: str) -> str:
        """A node of a right side. In an e-graph, one that is there already stands for its class."""
        return f"find({expression})" if self.in_classes and not self.is_traced else expression

    def require(self, condition: str, source: object, expected: str, subject: str) -> None:
        if self.explaining:
            self.line(f"reached({len(self.tests)}, {subject})")
        self.tests.append(Test(self._passed, source, expected))
        self._passed += 1
        self._furthest = max(self._furthest, self._passed)
        self.line(f"if not ({condition}): {self._fail}")

    def choose(self, targets: str, choices: str) -> None:
        """Run all that follows once for each choice, until one succeeds."""
        if self.in_classes and self._loops == _MAX_LOOPS:
            self.line(f"def {(rest := self.fresh())}():")
            self._deferred.append(" " * self._depth + f"yield from {rest}()")
            self._depth, self._loops = self._depth + 1, 0
        self._loops += 1
        self.line(f"for {targets} in {choices}:")
        self._depth += 1
        self._fail = "continue"
        self._passed = self._furthest

    def bind(self, name: str, subject: str, source: object) -> None:
        if name in self.names:
            first = self.names[name]
            # Where no variable has a definition, two terms are the same only if they are one.
            may_be = f"(ctx.definitions or not hasattr({subject}, 'interned'))"
            same = f"{first} is {subject} or {may_be} and ctx.same({first}, {subject})"
            self.require(same, source, f"the same value as the first {name}", subject)
        else:
            self.names[name] = subject

    @contextmanager
    def branch(self, function: str) -> Iterator[None]:
        """Write a nested function, whose choices and wildcards stay inside it."""
        saved = self._depth, self._fail, self._passed, dict(self.names), self.trail
        self.line(f"def {function}():")
        loops, deferred = self._loops, self._deferred
        self._depth, self._fail, self._loops, self._deferred = self._depth + 1, "return", 0, []
        yield
        self._lines += reversed(self._deferred)
        self._loops, self._deferred = loops, deferred
        self._depth, self._fail, self._passed, self.names, self.trail = saved

    def outcome(self, names: list[str]) -> str:
        """What a nested function hands back, as items: these wildcards, and the trail if any."""
        items = [*map(self.names.get, names), *filter(None, [self.trail])]
        return "".join(f"{item}, " for item in items)

    def call(self, function: Callable[..., object], parameters: tuple[str, ...]) -> str:
        """A call that passes the wildcards, and `ctx`, that the function names."""
        values = [f"{p}={'ctx' if p == 'ctx' else self.names[p]}" for p in parameters]
        return f"{self.constant(function)}({', '.join(values)})"

    def compile(self, title: str) -> Callable[..., Any]:
        """The function of `(term, ctx)`, and of what its mode needs besides."""
        extra = (
            ", reached"
            if self.explaining
            else ", members, find, since, now"
            if self.in_classes
            else ""
        )
        head = [f"def match(term, ctx{extra}):"]
        if any("look(" in line for line in self._lines):
            head.append(" look = ctx.definitions.get")
        try:
            source = "\n".join([*head, *self._lines, *self._deferred[::-1]])
            exec(_compiled(source, title, "exec"), self._globals)
        except SyntaxError:
            raise RuleError(f"{title} has more than 20 points of choice: split it") from None
        function: Callable[..., Any] = self._globals["match"]
        return function
