"""The Python source of one matcher, as patterns write it.

The code is flat: a failed test leaves the innermost loop's turn, or the function. Each choice (an
operand order, an alternative, a split of a list) is a loop, so backtracking costs a `continue`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

from .errors import RuleError


class Test(NamedTuple):
    """A condition that a match needs, and the sub-pattern or guard that it comes from."""

    passed: int
    """How many tests come before it, not counting those of other alternatives."""
    source: object
    expected: str


class Code:
    def __init__(self, explaining: bool = False, renames_binders: bool = False) -> None:
        self.explaining = explaining
        """Whether the code reports each test that it reaches."""
        self.renames_binders = renames_binders
        """Whether a scope that is matched gets new variables first, so that none can capture."""
        self.names: dict[str, str] = {}
        """The local variable that holds each wildcard bound so far."""
        self.tests: list[Test] = []
        self.root = "term"
        self.trail: str | None = None
        """If it is wanted, the expression for all that has been looked into below the root."""
        self._passed = 0
        self._furthest = 0
        self._lines: list[str] = []
        self._globals: dict[str, Any] = {}
        self._depth = 1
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
        self.trail = self.trail and self.let(f"(*{self.trail}, {subject})")
        return self.let(f"look({subject}, {subject})")

    def require(self, condition: str, source: object, expected: str, subject: str) -> None:
        if self.explaining:
            self.line(f"reached({len(self.tests)}, {subject})")
        self.tests.append(Test(self._passed, source, expected))
        self._passed += 1
        self._furthest = max(self._furthest, self._passed)
        self.line(f"if not ({condition}): {self._fail}")

    def choose(self, targets: str, choices: str) -> None:
        """Run all that follows once for each choice, until one succeeds."""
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
        self._depth, self._fail = self._depth + 1, "return"
        yield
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
        """The function of `(term, ctx)`, and of `reached` when explaining."""
        head = ["def match(term, ctx, reached):" if self.explaining else "def match(term, ctx):"]
        if any("look(" in line for line in self._lines):
            head.append(" look = ctx.definitions.get")
        try:
            exec(compile("\n".join([*head, *self._lines]), title, "exec"), self._globals)
        except SyntaxError:
            raise RuleError(f"{title} has more than 20 points of choice: split it") from None
        function: Callable[..., Any] = self._globals["match"]
        return function
