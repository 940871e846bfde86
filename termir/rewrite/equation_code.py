"""Compiles first-order equations to one Python function for each kind that they rewrite.

A function takes the fields of a node, already in normal form, and gives the node's normal form.
So a redex is never built, and a right side is a sequence of memoised calls:

    plus(Z, m) = m                    def plus(a0, a1):
    plus(S(n), m) = S(plus(n, m))         while True:
                                              if type(a0) is Z: r = a1; break
                                              if type(a0) is S: push S; a0 = a0.n; continue
                                              r = Plus(a0, a1); break
                                          wrap r in what was pushed

A call of the function itself, at the root of a right side or just under a constructor, is a turn
of its loop. A function that may recurse in any other way is a generator: it yields the calls that
it waits for, and leaves its answer in `result`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from termir.term import Role, Term, constructor, payload_key, postorder

from .conditions import Conditions
from .errors import RuleError
from .pattern import Pattern, Wildcard
from .rule import Rule
from .structure import Exact, NodePattern

_MAX_NESTING = 30
"""Tests are shared between rules to this depth; Python allows 100 levels of indentation."""
_MAX_DIRECT_CALLS = 16
"""The longest chain of calls that is made on Python's own stack."""

_DRIVER = """\
 def finish(task):
  nonlocal result
  stack = []
  push, pop = stack.append, stack.pop
  while True:
   waited_for = next(task, None)
   if waited_for is not None:
    push(task)
    task = waited_for
   elif stack: task = pop()
   else: break
  answer, result = result, None
  return answer"""


def node_of(pattern: Pattern) -> tuple[Any, tuple[Pattern, ...]]:
    """The kind at the root of a pattern and the patterns of its fields; None if it has no kind."""
    if type(pattern) is NodePattern:
        return pattern.kind, pattern.fields
    if type(pattern) is Exact and isinstance(pattern.value, Term):
        kind = type(pattern.value)
        return kind, tuple(Exact(getattr(pattern.value, field.name)) for field in kind.parameters)
    return None, ()


class _Row(NamedTuple):
    """A left side, as tests on the paths to its parts, such as `a0.left`."""

    number: int
    kinds: dict[str, Any]
    tests: list[str]
    paths: dict[str, str]
    """Where each wildcard is."""


def _likeliest_first(rows: list[_Row]) -> list[_Row]:
    """A rule that takes its arguments apart fires more often than one that ends a recursion.

    So it moves ahead of those, as long as no term could match both.
    """
    ordered: list[_Row] = []
    for row in rows:
        place = len(ordered)
        while place and _overtakes(row, ordered[place - 1]):
            place -= 1
        ordered.insert(place, row)
    return ordered


def _overtakes(row: _Row, earlier: _Row) -> bool:
    pairs = [(kind, earlier.kinds.get(path, kind)) for path, kind in row.kinds.items()]
    clash = next(((mine, its) for mine, its in pairs if mine is not its), None)
    return clash is not None and len(clash[0].parameters) > len(clash[1].parameters)


class _Call(NamedTuple):
    """A call whose spelling waits until it is known which functions are generators."""

    target: str
    kind: Any
    args: tuple[str, ...]


class EquationCompiler:
    """`watched` code reports every firing; other code only counts those that could go on."""

    def __init__(self, rules: Sequence[Rule], watched: bool) -> None:
        self.rules = rules
        self.watched = watched
        self.constants: dict[str, Any] = {"payload_key": payload_key}
        self.rows: dict[Any, list[_Row]] = {}
        for number, rule in enumerate(rules):
            self.rows.setdefault(node_of(rule.lhs)[0], []).append(self._row(number, rule.lhs))
        self.numbers = {kind: number for number, kind in enumerate(self.rows)}

    def constant(self, value: object) -> str:
        name = f"k{id(value)}"
        self.constants[name] = value
        return name

    def maker(self, kind: Any, args: Sequence[str]) -> str:
        """The expression that builds a node."""
        name = f"new{id(kind)}"
        self.constants[name] = constructor(kind)
        return f"{name}({', '.join(args)})"

    def _row(self, number: int, lhs: Pattern) -> _Row:
        row = _Row(number, {}, [], {})
        kind, fields = node_of(lhs)
        stack = [(f"a{i}", f, p) for i, (f, p) in enumerate(zip(kind.parameters, fields))][::-1]
        while stack:
            path, field, pattern = stack.pop()
            same = "{} is {}" if field.role is Role.CHILD else "payload_key({}) == payload_key({})"
            kind, fields = node_of(pattern)
            if kind is not None:
                row.kinds[path] = kind
            if type(pattern) is Wildcard:
                if pattern.name != "_" and row.paths.setdefault(pattern.name, path) != path:
                    row.tests.append(same.format(path, row.paths[pattern.name]))
            elif type(pattern) is not Exact:
                stack += [(f"{path}.{f.name}", f, p) for f, p in zip(kind.parameters, fields)][::-1]
            elif kind is None or fields:
                row.tests.append(same.format(path, self.constant(pattern.value)))
        return row

    def compile(self) -> Callable[..., Any]:
        """The function of `(fuel, watch)` that starts a run with empty memo tables.

        It returns the tables, and for each kind the function from fields to a normal form.
        Once the fuel is spent, each step calls `watch(rule number, redex, whether it fired)`.
        """
        functions = [_Function(self, kind) for kind in self.rows]
        direct: set[Any] = set()
        for _ in range(_MAX_DIRECT_CALLS):
            direct |= {f.kind for f in functions if f.callees <= direct}
        lines = ["def start(fuel, watch):", " result = None", _DRIVER]
        entries = []
        for function in functions:
            number = self.numbers[function.kind]
            lines += [f" m{number} = {{}}", *function.source(direct)]
            entry = f"f{number}"
            entry = entry if function.kind in direct else f"lambda *a: finish({entry}(*a))"
            entries.append(f"{self.constant(function.kind)}: {entry}")
        tables = ", ".join(f"m{number}" for number in self.numbers.values())
        lines.append(f" return [{tables}], {{{', '.join(entries)}}}")
        try:
            exec(compile("\n".join(lines), "<equations>", "exec"), self.constants)
        except IndentationError:
            raise RuleError("a rule has too many conditions: split it") from None
        return self.constants["start"]  # type: ignore[no-any-return]


class _Function:
    """The code for the rules of one kind."""

    def __init__(self, compiler: EquationCompiler, kind: Any) -> None:
        self.compiler = compiler
        self.kind = kind
        self.params = tuple(f"a{index}" for index in range(len(kind.parameters)))
        self.callees: set[Any] = set()
        self.body: list[tuple[int, str | _Call]] = []
        self.wrappers: dict[str, int] = {}
        """Each way to build a node around the result `r`, from the pushed tuple `p`."""
        self.counts_turns = False
        self.depth = 3
        self.paths: dict[str, str] = {}
        self.values: dict[Any, str] = {}
        """What the rule that is being written has computed so far."""
        self.select(_likeliest_first(compiler.rows[kind]), 3)
        self.body.append((3, f"r = {compiler.maker(kind, self.params)}; break"))

    def line(self, text: str | _Call) -> None:
        self.body.append((self.depth, text))

    def select(self, rows: list[_Row], depth: int) -> None:
        """Neighbouring rules that look at the same path share one test for each kind there."""
        while rows:
            path = next(iter(rows[0].kinds), "")
            run = list(takewhile(lambda row: path in row.kinds, rows))  # noqa: B023
            if len(run) < 2 or depth > _MAX_NESTING:
                self.depth = depth
                self.attempt(rows[0])
                rows = rows[1:]
                continue
            groups: dict[Any, list[_Row]] = {}
            for row in run:
                groups.setdefault(row.kinds.pop(path), []).append(row)
            for kind, group in groups.items():
                self.body.append((depth, f"if type({path}) is {self.compiler.constant(kind)}:"))
                self.select(group, depth + 1)
            rows = rows[len(run) :]

    def require(self, condition: str) -> None:
        self.line(f"if {condition}:")
        self.depth += 1

    def attempt(self, row: _Row) -> None:
        compiler = self.compiler
        rule = compiler.rules[row.number]
        self.paths, self.values = row.paths, {}
        kinds = [f"type({path}) is {compiler.constant(kind)}" for path, kind in row.kinds.items()]
        if kinds or row.tests:
            self.require(" and ".join(kinds + row.tests))
        if isinstance(rule.when, Conditions):
            self.spend(row, fired=False)
            for left, right, equal in rule.when.comparisons:
                self.require(f"{self.value(left)} is {'not ' * (not equal)}{self.value(right)}")
        kind, fields = node_of(rule.rhs)
        if kind is self.kind and not compiler.watched and self.shrinks(fields):
            self.counts_turns = True
            self.line("turns += 1")
        elif compiler.watched or kind is not None:
            self.spend(row, fired=True)
        own = [index for index, field in enumerate(fields) if node_of(field)[0] is self.kind]
        if kind is self.kind:
            self.turn(fields)
        elif own and kind not in compiler.rows:
            self.push(kind, fields, own[-1])
            self.turn(node_of(fields[own[-1]])[1])
        else:
            self.line(f"r = {self.value(rule.rhs)}; break")

    def spend(self, row: _Row, fired: bool) -> None:
        redex = self.compiler.maker(self.kind, self.params)
        self.line("fuel -= 1")
        self.line(f"if fuel < 0: watch({row.number}, {redex}, {fired})")

    def shrinks(self, fields: tuple[Pattern, ...]) -> bool:
        """Whether a turn only steps into its arguments. Such turns are cheap, and must end."""
        paths = tuple(self.paths[f.name] if type(f) is Wildcard else "" for f in fields)
        return paths != self.params and tuple(p.partition(".")[0] for p in paths) == self.params

    def turn(self, fields: tuple[Pattern, ...]) -> None:
        changed = [(p, v) for p, v in zip(self.params, map(self.value, fields)) if p != v]
        if changed:
            self.line(" = ".join(", ".join(side) for side in zip(*changed)))
        self.line("continue")

    def push(self, kind: Any, fields: tuple[Pattern, ...], hole: int) -> None:
        kept = [self.value(field) for index, field in enumerate(fields) if index != hole]
        args = [f"p[{index + 1}]" for index in range(len(kept))]
        wrapper = self.compiler.maker(kind, [*args[:hole], "r", *args[hole:]])
        number = self.wrappers.setdefault(wrapper, len(self.wrappers))
        self.line(f"pushed.append(({number}, {', '.join(kept)}))")

    def value(self, pattern: Pattern) -> str:
        """Write what computes the normal form of a part of a rule, and name the result."""
        if type(pattern) is Wildcard:
            return self.paths[pattern.name]
        if type(pattern) is Exact:
            return self.ground(pattern.value)
        kind, fields = node_of(pattern)
        return self.node(kind, tuple(map(self.value, fields)))

    def ground(self, root: Any) -> str:
        constant = self.compiler.constant
        names: dict[Any, str] = {}
        for term in postorder(root) if isinstance(root, Term) else ():
            if type(term) in self.compiler.rows or not names.keys().isdisjoint(term.children()):
                values = [getattr(term, field.name) for field in type(term).parameters]
                names[term] = self.node(
                    type(term), tuple(names.get(v) or constant(v) for v in values)
                )
        return names.get(root) or constant(root)

    def node(self, kind: Any, args: tuple[str, ...]) -> str:
        if (kind, args) not in self.values:
            name = self.values[kind, args] = f"v{len(self.values)}"
            if kind in self.compiler.rows:
                self.callees.add(kind)
                self.line(_Call(name, kind, args))
            else:
                self.line(f"{name} = {self.compiler.maker(kind, args)}")
        return self.values[kind, args]

    def source(self, direct: set[Any]) -> Iterator[str]:
        yield f" def f{self.compiler.numbers[self.kind]}({', '.join(self.params)}):"
        yield "  nonlocal fuel, result"
        yield from ["  pushed = []"] * bool(self.wrappers) + ["  turns = 0"] * self.counts_turns
        yield "  while True:"
        for depth, line in self.body:
            lines = self.spelled(line, direct) if isinstance(line, _Call) else [line]
            yield from (" " * depth + text for text in lines)
        if self.counts_turns:
            yield "  fuel -= turns >> 5"
        if self.wrappers:
            yield "  for p in reversed(pushed):"
            for wrapper, number in self.wrappers.items():
                yield f"   {f'if p[0] == {number}: ' * (len(self.wrappers) > 1)}r = {wrapper}"
        yield "  return r" if self.kind in direct else "  result = r; return; yield"

    def spelled(self, call: _Call, direct: set[Any]) -> list[str]:
        target, number = call.target, self.compiler.numbers[call.kind]
        parts = [
            arg if field.role is Role.CHILD else f"payload_key({arg})"
            for field, arg in zip(call.kind.parameters, call.args)
        ]
        made = f"f{number}({', '.join(call.args)})"
        store = f"{target} = m{number}[key] ="
        miss = f"{store} {made}" if call.kind in direct else f"yield {made}; {store} result"
        return [
            f"{target} = m{number}.get(key := ({', '.join(parts)}))",
            f"if {target} is None: {miss}",
        ]
