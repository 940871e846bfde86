"""What a rule's guard and right side do on a term: the branches taken, and the values compared.

A Python function is compiled again from its source with a probe at each test, as are the helpers
that it calls. The copy only steers the search; verdicts come from the rule itself.
"""

from __future__ import annotations

import ast
import linecache
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from types import CodeType, FunctionType
from typing import NamedTuple, TypeVar
from zlib import crc32

import numpy as np

from termir.rewrite import Formula, Rule

T = TypeVar("T")
_PROBE = "<the probe>"
"""A constant in instrumented code, which is replaced by the probe before that is run."""
_COMPARING = frozenset({"allclose", "isclose", "array_equal", "equal", "at_most", "min", "max"})
"""The names of library functions whose first two arguments are in effect compared."""
_ORDERS = frozenset({"==", "!=", "<", "<=", ">", ">=", "is_in"})
_MAX_COMPARISONS = 64


class Comparison(NamedTuple):
    left: object
    right: object


@dataclass
class Trace:
    branches: Counter[Hashable] = field(default_factory=Counter)
    """How often each test had each outcome."""
    comparisons: list[Comparison] = field(default_factory=list)

    def path(self) -> Hashable:
        """Equal for runs that went the same way."""
        return frozenset((branch, min(hits, 6)) for branch, hits in self.branches.items())

    def profile(self) -> Hashable:
        """Equal for runs that compared integers of about the same size."""
        numbers = [side for pair in self.comparisons for side in pair if type(side) is int]
        return frozenset(min(number.bit_length(), 4) for number in numbers)

    def depth(self) -> int:
        """How far the run got."""
        return sum(min(hits, 6) for hits in self.branches.values())


class Probe:
    """`rule` is a copy of the given one that writes to `trace`."""

    def __init__(self, rule: Rule) -> None:
        self.trace = Trace()
        self._left: dict[int, object] = {}
        self._codes: dict[CodeType, CodeType] = {}
        sides = [side for side in (rule.when, rule.rhs) if isinstance(side, FunctionType)]
        self._packages = {_package(side) for side in sides} - {"termir"}
        self.rule = copy(rule)
        if isinstance(rule.when, Formula):
            self.rule.when = self._probed_formula(rule.when, count(1))
        elif rule.when is not None:
            self.rule.when = self.callee(rule.when)
        if isinstance(rule.rhs, FunctionType):
            self.rule.rhs = self.callee(rule.rhs)

    def take(self) -> Trace:
        """The trace so far. A new one begins."""
        taken, self.trace = self.trace, Trace()
        return taken

    # What instrumented code calls

    def test(self, site: int, value: T) -> T:
        is_plain = value is None or isinstance(value, (int, np.bool_, tuple, str))
        self.trace.branches[site, bool(value) if is_plain else None] += 1
        return value

    def left(self, site: int, value: T) -> T:
        self._left[site] = value
        return value

    def right(self, site: int, value: T) -> T:
        self._compared(self._left.get(site), value)
        return self.left(site, value)

    def callee(self, function: Callable[..., T]) -> Callable[..., T]:
        if isinstance(function, FunctionType) and _package(function) in self._packages:
            return self._instrumented(function)
        if getattr(function, "__name__", None) in _COMPARING:
            return partial(self._comparing, function)
        return function

    def _comparing(self, function: Callable[..., T], *args: object, **named: object) -> T:
        if len(args) > 1:
            self._compared(*args[:2])
        return function(*args, **named)

    def _compared(self, left: object, right: object) -> None:
        is_informative = left is not None and right is not None and not isinstance(right, type)
        if is_informative and len(self.trace.comparisons) < _MAX_COMPARISONS:
            self.trace.comparisons.append(Comparison(left, right))

    def _instrumented(self, function: FunctionType) -> FunctionType:
        """The function as it is if its source cannot be had."""
        code = function.__code__
        if code not in self._codes:
            source = "".join(linecache.getlines(code.co_filename, function.__globals__))
            self._codes[code] = self._linked(
                _probed_codes(source, code.co_filename).get(code, code)
            )
        new = FunctionType(
            self._codes[code],
            function.__globals__,
            None,
            function.__defaults__,
            function.__closure__,
        )
        new.__kwdefaults__ = function.__kwdefaults__
        vars(new).update(vars(function))
        return new

    def _linked(self, code: CodeType) -> CodeType:
        def link(constant: object) -> object:
            if isinstance(constant, CodeType):
                return self._linked(constant)
            return self if isinstance(constant, str) and constant == _PROBE else constant

        return code.replace(co_consts=tuple(map(link, code.co_consts)))

    def _probed_formula(self, formula: Formula, sites: Iterator[int]) -> Formula:
        """The same formula, whose comparisons report as they are evaluated."""
        if formula.op == "wildcard":
            return formula
        site = next(sites)

        def compare(left: object, right: object) -> object:
            truth = self.test(site, formula.function(left, right))
            if truth:  # a comparison that holds is progress
                self.test(-site, truth)
            self._compared(left, right)
            return truth

        args = [
            self._probed_formula(a, sites) if isinstance(a, Formula) else a for a in formula.args
        ]
        function = compare if formula.op in _ORDERS else formula.function
        return Formula(formula.op, *args, function=function)


def _package(function: FunctionType) -> str:
    return str(function.__module__).partition(".")[0]


@lru_cache(maxsize=64)
def _probed_codes(source: str, filename: str) -> dict[CodeType, CodeType]:
    """For each function in a file, the same with probes. None of the file is run."""
    try:
        plain = compile(source, filename, "exec", dont_inherit=True)
        tree = ast.parse(source)
        ast.fix_missing_locations(_Instrumenter(filename).visit(tree))
        pairs = [(plain, compile(tree, filename, "exec", dont_inherit=True))]
    except (SyntaxError, RecursionError):
        return {}
    for pair in pairs:
        pairs += zip(*[[c for c in code.co_consts if isinstance(c, CodeType)] for code in pair])
    return {old: new for old, new in pairs if old.co_freevars == new.co_freevars}


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, filename: str) -> None:
        self.sites = count(crc32(filename.encode()) << 16)

    def _probed(self, method: str, value: ast.expr, *site: int) -> ast.expr:
        probe = ast.Attribute(ast.Constant(_PROBE), method, ast.Load())
        return ast.copy_location(ast.Call(probe, [*map(ast.Constant, site), value], []), value)

    def _tested(self, value: ast.expr) -> ast.expr:
        return self._probed("test", value, next(self.sites))

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare():
                site = next(self.sites)
                node.left = self._probed("left", node.left, site)
                node.comparators = [self._probed("right", part, site) for part in node.comparators]
                return self._tested(node)
            case ast.BoolOp():
                node.values = list(map(self._tested, node.values))
            case ast.If() | ast.IfExp():
                node.test = self._tested(node.test)
            case ast.Call():
                node.func = self._probed("callee", node.func)
        return node
