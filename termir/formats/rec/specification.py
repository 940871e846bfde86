"""Reads a specification and its imports into ordinary rules and terms, checking their sorts."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Mapping
from copy import copy
from keyword import iskeyword
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from termir.rewrite import Conditions, Equations, Observer, Pattern, Rule, Wildcard, differs, joins
from termir.term import ParseError, Span, TermirError, collector_paused

from ..files import read_text
from .syntax import File, Line, split
from .terms import Application, symbol

MAX_STEPS = 5_000_000
"""Steps for one term, after which rewriting counts as endless. A remembered result costs none."""
MAX_VARIABLE_DEPTH = 150
MAX_ARITY = 250


class Specification(NamedTuple):
    name: str
    equations: Equations
    """The rules, with those of the imports first. Call it on a term for the normal form."""
    terms: tuple[Application, ...]
    """The `EVAL` section."""

    def normal_forms(
        self, max_steps: int = MAX_STEPS, observer: Observer | None = None
    ) -> list[Application]:
        """The normal form of each `EVAL` term, by innermost rewriting."""
        equations = self.equations
        if max_steps != equations.max_steps:
            equations = copy(equations)
            equations.max_steps = max_steps
        return [equations(term, observer) for term in self.terms]


def load(path: str | PathLike[str]) -> Specification:
    """Read a file. What it imports is in the same folder, under its name in lower case."""
    return parse(read_text(path), str(path), Path(path).parent)


def parse(
    text: str, source: str = "<text>", folder: str | PathLike[str] | None = None
) -> Specification:
    """Read a specification whose imports, if it has any, are in `folder`."""
    files = _with_imports(split(text, source), folder)
    reader = _Reader(files)
    with collector_paused():
        rules = [rule for file in files for rule in reader.rules(file)]
        terms = tuple(map(reader.closed_term, files[-1].sections["EVAL"]))
        return Specification(files[-1].name, Equations(*rules, max_steps=MAX_STEPS), terms)


def _imported(path: Path, span: Span) -> File:
    try:
        return split(read_text(path), str(path))
    except TermirError as error:
        raise error.at(span) from None


def _with_imports(main: File, folder: str | PathLike[str] | None) -> list[File]:
    """Each file once, after those that it imports."""
    files: list[File] = []
    seen = {main.name.lower()}
    stack = [main]
    while stack:
        imports = stack[-1].imports
        name = next((name for name in imports if name.lower() not in seen), None)
        if name is None:
            files.append(stack.pop())
        elif folder is None:
            raise ParseError(f"cannot import {name}: no folder was given", imports[name])
        else:
            seen.add(name.lower())
            path = Path(folder, f"{name.lower()}.rec")
            stack.append(_imported(path, imports[name]))
    return files


class _Signature(NamedTuple):
    arguments: tuple[str, ...]
    result: str


class _Open(NamedTuple):
    """A symbol whose closing parenthesis is still to come."""

    name: str
    position: int
    arguments: list[Application | Pattern]


class _Reader:
    def __init__(self, files: list[File]) -> None:
        self.sorts: set[str] = set()
        self.symbols: dict[str, _Signature] = {}
        self.variables: ChainMap[str, str] = ChainMap()
        """The sort of each variable; those of the file being read come first."""
        self.defined: Counter[str] = Counter()
        for line in (line for file in files for line in file.sections["SORTS"]):
            self.sorts.update(line.names())
            line.end()
        for file in files:
            for line in file.sections["CONS"] + file.sections["OPNS"]:
                self.declare(line)

    def sort(self, line: Line) -> str:
        name = line.name("a sort")
        if name not in self.sorts:
            raise line.error(f"the sort {name} is not declared in SORTS", line.position - 1)
        return name

    def declare(self, line: Line) -> None:
        name = line.name("a symbol")
        line.expect(":")
        arguments = []
        while not line.accept("->"):
            if not line.peek():
                raise line.unexpected("'->'")
            arguments.append(self.sort(line))
        signature = _Signature(tuple(arguments), self.sort(line))
        line.end()
        if len(arguments) > MAX_ARITY:
            raise line.error(f"a symbol takes at most {MAX_ARITY} arguments", 0)
        if self.symbols.setdefault(name, signature) != signature:
            raise line.error(f"{name} is already declared with other sorts", 0)

    def rules(self, file: File) -> list[Rule]:
        own: dict[str, str] = {}
        self.variables = self.variables.new_child(own)
        for line in file.sections["VARS"]:
            names = [line.name("a variable"), *line.names()]
            line.expect(":")
            sort = self.sort(line)
            line.end()
            for position, name in enumerate(names):
                if own.setdefault(name, sort) != sort:
                    raise line.error(f"{name} is already a variable of sort {own[name]}", position)
        return list(map(self.rule, file.sections["RULES"]))

    def is_variable(self, name: str) -> bool:
        """A file's own variables hide symbols, and symbols hide the variables of its imports."""
        return name in (self.variables.maps[0] if name in self.symbols else self.variables)

    def rule(self, line: Line) -> Rule:
        head = line.peek()
        lhs, sort = self.term(line, self.variables)
        if isinstance(lhs, Wildcard):
            raise line.error("the left side of a rule cannot be a variable", 0)
        bound = {t: self.variables[t] for t in line.tokens[: line.position] if t in self.variables}
        line.expect("->")
        rhs, _ = self.term(line, bound, sort)
        when: Conditions | None = None
        while line.accept("if" if when is None else "and-if"):
            left, sort = self.term(line, bound)
            relation = joins if line.accept("=") else differs if line.accept("<>") else None
            if relation is None:
                raise line.unexpected("'=' or '<>'")
            condition = relation(left, self.term(line, bound, sort)[0])
            when = condition if when is None else when & condition
        line.end()
        self.defined[head] += 1
        return Rule(f"{head}.{self.defined[head]}", lhs, rhs, when=when, span=line.span(0))

    def closed_term(self, line: Line) -> Application:
        term, _ = self.term(line, {})
        assert isinstance(term, Application)  # with no variable bound, it is no pattern
        line.end()
        return term

    def term(
        self, line: Line, bound: Mapping[str, str], wanted: str = ""
    ) -> tuple[Application | Pattern, str]:
        """A term, or a pattern if it has variables, and its sort."""
        stack: list[_Open] = []
        term: Application | Pattern
        while True:
            start, name = line.position, line.name("a term")
            if not self.is_variable(name) and name not in self.symbols:
                raise line.error(f"{name} is not declared in CONS, OPNS or VARS", start)
            if line.accept("("):
                if self.is_variable(name):
                    raise line.error(f"the variable {name} cannot take arguments", start)
                stack.append(_Open(name, start, []))
                continue
            if self.is_variable(name):
                term, sort = self.variable(line, name, bound, len(stack)), bound[name]
            else:
                term, sort = self.apply(line, _Open(name, start, []))
            while True:
                if stack:
                    parent = stack[-1]
                    sorts = self.symbols[parent.name].arguments[len(parent.arguments) :]
                expected = (sorts[0] if sorts else sort) if stack else wanted or sort
                if sort != expected:
                    raise line.error(
                        f"expected sort {expected}, found {name} of sort {sort}", start
                    )
                if not stack:
                    return term, sort
                parent.arguments.append(term)
                if line.accept(","):
                    break
                if not line.accept(")"):
                    raise line.unexpected("',' or ')'")
                name, start, _ = parent
                term, sort = self.apply(line, stack.pop())

    def variable(self, line: Line, name: str, bound: Mapping[str, str], depth: int) -> Pattern:
        if name not in bound:
            raise line.error(f"no left side binds the variable {name}", line.position - 1)
        if depth > MAX_VARIABLE_DEPTH:
            message = f"a variable can be under at most {MAX_VARIABLE_DEPTH} symbols"
            raise line.error(message, line.position - 1)
        usable = name.isidentifier() and name[0] != "_" and name != "ctx" and not iskeyword(name)
        return Wildcard(name if usable else f"_{name.encode().hex()}")

    def apply(self, line: Line, call: _Open) -> tuple[Application | Pattern, str]:
        sorts, result = self.symbols[call.name]
        if len(sorts) != len(call.arguments):
            counts = f"{len(sorts)} argument{'s' * (len(sorts) != 1)}, found {len(call.arguments)}"
            raise line.error(f"{call.name} takes {counts}", call.position)
        return symbol(call.name, len(sorts))(*call.arguments), result
