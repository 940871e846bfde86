"""Compiles first-order equations to one Python function for each kind that they rewrite.

A function takes the fields of a node, already in normal form, and gives the node's normal form.
So a redex is never built, and a right side is a sequence of memoised calls:

    plus(Z, m) = m                    def plus(a0, a1):
    plus(S(n), m) = S(plus(n, m))         for _ in turns:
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
from itertools import chain, repeat, takewhile
from typing import Any, NamedTuple, TypeAlias

from termir.term import Role, Term, constructor, payload_key, postorder

from .conditions import Conditions
from .context import Context
from .errors import RuleError
from .pattern import Exact, NodePattern, Pattern, Wildcard
from .rule import Rule

Kind: TypeAlias = type[Term]
Start: TypeAlias = Callable[
    [int, Callable[[int, Term, bool], None]],
    tuple[list[dict[object, Term]], dict[Kind, Callable[..., Term]]],
]
"""Starts a run with empty memo tables, given `fuel` and `watch`.

It returns the tables, and for each kind the function from fields to a normal form. Once the fuel is
spent, each step calls `watch(rule number, redex, whether it fired)`.
"""

_MAX_NESTING = 30
"""Tests are shared between rules to this depth; Python allows 100 levels of indentation."""
_MAX_DIRECT_CALLS = 16
"""The longest chain of calls that is made on Python's own stack."""

_TURNS_PER_STEP = 32
"""A turn that only steps into its arguments is so cheap that this many count as one step."""

_PRELUDE = f"""\
def start(fuel, watch):
 result = None
 def out_of_fuel():
  nonlocal fuel
  fuel = 0
  yield
 turns = chain(repeat(None, {_TURNS_PER_STEP} * fuel), out_of_fuel(), repeat(None))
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


class Node(NamedTuple):
    kind: Kind
    fields: tuple[Pattern, ...]


def node_of(pattern: Pattern) -> Node | None:
    """The kind at the root of a pattern and the patterns of its fields, if it has a kind."""
    match pattern:
        case NodePattern(kind=kind, fields=fields):
            return Node(kind, fields)
        case Exact(value=Term() as term):
            kind = type(term)
            return Node(kind, tuple(Exact(getattr(term, field.name)) for field in kind.parameters))
    return None


def kinds_in(side: Pattern) -> set[Kind]:
    """The kinds that a side of an equation names."""
    kinds = set()
    for pattern in side.subpatterns():
        match pattern:
            case NodePattern(kind=kind):
                kinds.add(kind)
            case Exact(value=Term() as term):
                kinds.update(map(type, postorder(term)))
    return kinds


def _always_differ(left: Pattern, right: Pattern) -> bool:
    """True only if no choice of wildcards makes the two sides one term."""
    for one, other in ((left, right), (right, left)):
        if type(one) is Wildcard:
            return type(other) is NodePattern and one.name in other.names()
    if type(left) is Exact and type(right) is Exact:
        return not left.covers(right, {})
    a, b = node_of(left), node_of(right)
    if a is None or b is None or a.kind is not b.kind:
        return True
    return any(map(_always_differ, a.fields, b.fields))


class _Row(NamedTuple):
    """A left side, as tests on the paths to its parts, such as `a0.left`."""

    number: int
    kinds: dict[str, Kind]
    tests: list[str]
    paths: dict[str, str]
    """Where each wildcard is."""
    nodes: dict[str, NodePattern]
    """The parts below the root, parents first."""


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
    kind: Kind
    args: tuple[str, ...]


class EquationCompiler:
    """`watched` code reports every firing; other code only counts those that could go on."""

    def __init__(self, rules: Sequence[Rule], watched: bool, identity_declines: bool) -> None:
        self.rules = rules
        self.watched = watched
        self.identity_declines = identity_declines
        self.constants: dict[str, Any] = {f.__name__: f for f in (payload_key, chain, repeat)}
        self.rows: dict[Kind, list[_Row]] = {}
        for number, rule in enumerate(rules):
            if (node := node_of(rule.lhs)) is not None:
                self.rows.setdefault(node.kind, []).append(self._row(number, node))
        self.numbers = {kind: number for number, kind in enumerate(self.rows)}

    def constant(self, value: object) -> str:
        name = f"k{id(value)}"
        self.constants[name] = value
        return name

    def maker(self, kind: Kind, args: Sequence[str]) -> str:
        """The expression that builds a node."""
        name = f"new{id(kind)}"
        self.constants[name] = constructor(kind)
        return f"{name}({', '.join(args)})"

    def calls(self, side: Pattern) -> bool:
        """Whether a right side has a node that some rule may rewrite."""
        return not self.rows.keys().isdisjoint(kinds_in(side))

    def _row(self, number: int, lhs: Node) -> _Row:
        row = _Row(number, {}, [], {}, {})
        pairs = zip(lhs.kind.parameters, lhs.fields)
        stack = [(f"a{i}", field, pattern) for i, (field, pattern) in enumerate(pairs)][::-1]
        while stack:
            path, field, pattern = stack.pop()
            same = "{} is {}" if field.role is Role.CHILD else "payload_key({}) == payload_key({})"
            if (node := node_of(pattern)) is not None:
                row.kinds[path] = node.kind
            match pattern:
                case Wildcard(name=name):
                    if name != "_" and row.paths.setdefault(name, path) != path:
                        row.tests.append(same.format(path, row.paths[name]))
                case NodePattern(kind=kind, fields=fields):
                    row.nodes[path] = pattern
                    inner = [(f"{path}.{f.name}", f, p) for f, p in zip(kind.parameters, fields)]
                    stack += reversed(inner)
                case Exact(value=value) if node is None or node.fields:
                    row.tests.append(same.format(path, self.constant(value)))
        return row

    def compile(self) -> Start:
        functions = [_Function(self, kind) for kind in self.rows]
        direct: set[Kind] = set()
        for _ in range(_MAX_DIRECT_CALLS):
            direct |= {f.kind for f in functions if f.callees <= direct}
        lines = [_PRELUDE]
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
        start: Start = self.constants["start"]
        return start


class _Function:
    """The code for the rules of one kind."""

    def __init__(self, compiler: EquationCompiler, kind: Kind) -> None:
        self.compiler = compiler
        self.kind = kind
        self.params = tuple(f"a{index}" for index in range(len(kind.parameters)))
        self.callees: set[Kind] = set()
        self.body: list[tuple[int, str | _Call]] = []
        self.wrappers: dict[str, int] = {}
        """Each way to build a node around the result `r`, from the pushed tuple `p`."""
        self.depth = 3
        self.paths: dict[str, str] = {}
        self.values: dict[tuple[Kind, tuple[str, ...]], str] = {}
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
            groups: dict[Kind, list[_Row]] = {}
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
        self.reuse(row.nodes)
        kinds = [f"type({path}) is {compiler.constant(kind)}" for path, kind in row.kinds.items()]
        if kinds or row.tests:
            self.require(" and ".join(kinds + row.tests))
        assert isinstance(rule.rhs, Pattern)
        if compiler.identity_declines and not _always_differ(rule.lhs, rule.rhs):
            redex, fire = compiler.maker(self.kind, self.params), rule.unguarded.matcher
            context = compiler.constant(Context)
            self.require(f"{compiler.constant(fire)}(r := {redex}, {context}(r)) is not None")
        if isinstance(rule.when, Conditions):
            self.spend(row, fired=False)
            for left, right, equal in rule.when.comparisons:
                test = "is" if equal else "is not"
                self.require(f"{self.value(left)} {test} {self.value(right)}")
        kind, fields = node_of(rule.rhs) or (None, ())
        may_go_on = compiler.calls(rule.rhs) and not (kind is self.kind and self.shrinks(fields))
        if compiler.watched or (may_go_on and rule.when is None):
            self.spend(row, fired=True)
        nodes = enumerate(map(node_of, fields))
        calls = [(index, node) for index, node in nodes if node and node.kind is self.kind]
        if kind is self.kind:
            self.turn(fields)
        elif calls and kind is not None and kind not in compiler.rows:
            hole, call = calls[-1]
            self.push(kind, fields, hole)
            self.turn(call.fields)
        else:
            self.line(f"r = {self.value(rule.rhs)}; break")

    def reuse(self, matched: dict[str, NodePattern]) -> None:
        """What the left side has matched is in normal form, so it counts as computed."""
        names: dict[Pattern, str] = {}
        for path, node in reversed(matched.items()):
            for field in node.fields:
                if type(field) is Wildcard:
                    names[field] = self.paths.get(field.name, "_")
                elif type(field) is Exact:
                    names[field] = self.compiler.constant(field.value)
            args = tuple([names[field] for field in node.fields])
            names[node] = self.values.setdefault((node.kind, args), path)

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

    def push(self, kind: Kind, fields: tuple[Pattern, ...], hole: int) -> None:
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
        assert isinstance(pattern, NodePattern)
        return self.node(pattern.kind, tuple(map(self.value, pattern.fields)))

    def ground(self, root: object) -> str:
        constant = self.compiler.constant
        names: dict[object, str] = {}
        for term in postorder(root) if isinstance(root, Term) else ():
            if type(term) in self.compiler.rows or not names.keys().isdisjoint(term.children()):
                values = [getattr(term, field.name) for field in type(term).parameters]
                names[term] = self.node(
                    type(term), tuple(names.get(v) or constant(v) for v in values)
                )
        return names.get(root) or constant(root)

    def node(self, kind: Kind, args: tuple[str, ...]) -> str:
        if (kind, args) not in self.values:
            name = self.values[kind, args] = f"v{len(self.values)}"
            if kind in self.compiler.rows:
                self.callees.add(kind)
                self.line(_Call(name, kind, args))
            else:
                self.line(f"{name} = {self.compiler.maker(kind, args)}")
        return self.values[kind, args]

    def source(self, direct: set[Kind]) -> Iterator[str]:
        yield f" def f{self.compiler.numbers[self.kind]}({', '.join(self.params)}):"
        yield "  nonlocal fuel, result"
        if self.wrappers:
            yield "  pushed = []"
        yield "  for _ in turns:"
        for depth, line in self.body:
            lines = self.spelled(line, direct) if isinstance(line, _Call) else [line]
            yield from (" " * depth + text for text in lines)
        if self.wrappers:
            yield "  for p in reversed(pushed):"
            for wrapper, number in self.wrappers.items():
                test = f"if p[0] == {number}: " if len(self.wrappers) > 1 else ""
                yield f"   {test}r = {wrapper}"
        yield "  return r" if self.kind in direct else "  result = r; return; yield"

    def spelled(self, call: _Call, direct: set[Kind]) -> list[str]:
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
