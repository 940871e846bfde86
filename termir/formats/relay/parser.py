"""The grammar of a whole text: directives, definitions and a lone expression."""

from __future__ import annotations

from typing import TypeVar

from termir import ir
from termir.term import Task, TermirError, collector_paused, trampoline

from . import syntax as s
from .dialect import VERSION, declared, recognised
from .lexer import END, Source
from .meta import MetaTable, embedded_table
from .operators import is_only_relays
from .parse_expressions import KEYWORDS, ExpressionParser
from .parse_types import PURITIES
from .partial import Head, Purity, compound

D = TypeVar("D", bound=s.Declaration)


def parse_syntax(
    text: str, source: str = "<text>", meta: MetaTable | None = None, dialect: str | None = None
) -> s.Program:
    """Read a text's syntax and resolve its local names, without looking at types."""
    with collector_paused():
        parser = _Parser(Source(text, source), meta or {})
        known = declared(parser.source, dialect)  # first, as a later format may have other syntax
        try:
            trampoline(parser.text())
        except TermirError as error:
            raise error.at(parser.source.span(parser.at)) from None
    parser.program.dialect = known or recognised(parser.source, parser.is_edited())
    parser.program.has_placeholders = bool(parser.placeholders)
    return parser.program


class _Parser(ExpressionParser):
    def __init__(self, source: Source, table: MetaTable) -> None:
        super().__init__(source, table)
        self.program = s.Program()

    def text(self) -> Task[None]:
        self.table = {**embedded_table(self.source), **self.table}
        if self.peek() == END:
            raise self.expected("a definition or an expression")
        clashes: dict[str, int] = {}
        while self.peek() != END:
            token, following = self.peek(), self.peek(1)
            if token == "#":
                yield self.directive()
            elif token == "type" or (token, following) == ("extern", "type"):
                yield self.data_type(clashes)
            elif token in ("def", "private") or (token in PURITIES and following == "def"):
                yield self.definition()
            else:
                yield self.lone_expression()
        for name, at in clashes.items():
            if name in self.program.types:
                raise self.error(f"the constructor {name} has the name of another type", at)

    def is_edited(self) -> bool:
        """Whether the text has a form or an operator that our printer never writes."""
        functions, constructors = self.program.functions.values(), self.program.constructors
        used = {name for function in functions for sort, name in function.uses if sort == "name"}
        return self.has_shorthand or any(map(is_only_relays, used - constructors.keys()))

    def directive(self) -> Task[None]:
        self.expect("#")
        self.expect("[")
        if self.accept("version"):
            self.expect("=")
            if (version := self.string()) != VERSION:
                raise self.error(f"expected version {VERSION}, found {version[:20]}", self.at - 1)
        elif (key := self.peek()) in {"attrs", "global_infos"} - self.program.directives.keys():
            self.begin()
            at, self.at = self.at, self.at + 1
            self.expect("(")
            attrs = yield from self.attributes(")")
            self.program.directives[key] = s.Directive(at, key, self.source, self.uses, attrs)
        else:
            raise self.expected("`version`, or the first `attrs` or `global_infos`")
        self.expect("]")

    def register(self, table: dict[str, D], name: str, what: D, shown: str, at: int) -> None:
        if name in table:
            raise self.error(f"{shown} is already defined", at)
        table[name] = what

    def data_type(self, clashes: dict[str, int]) -> Task[None]:
        """Adds to `clashes` the constructors whose names no type may have."""
        extern = self.accept("extern")
        self.expect("type")
        self.begin()
        at, name = self.at, self.name("the type's name")
        params = tuple(self.variables(ir.TypeVar, "[", "]"))
        data = s.DataDefinition(at, name, self.source, self.uses, params, {}, extern)
        self.register(self.program.types, name, data, f"the type {name}", at)
        if extern:
            return
        self.expect("{")
        while self.more("}"):
            token, at = self.peek(), self.at
            if token in KEYWORDS:
                raise self.expected("a constructor's name")
            case = self.name("a constructor's name")
            self.register(self.program.constructors, case, data, f"the constructor {case}", at)
            if token == case != name:
                clashes[case] = at
            fields = (yield from self.types(")")) if self.accept("(") else []
            head, parts = Head(ir.FuncType, "", params), [*fields, ir.DataType(name, params)]
            data.constructors[case] = compound(head, parts, Purity(True))

    def definition(self) -> Task[None]:
        private, purity = self.accept("private"), self.purity()
        self.expect("def")
        self.begin()
        at, name = self.at, self.marked_name("@")
        if not self.accept("="):
            self.define(at, name, (yield self.function(at, purity)), private)
        elif self.peek() in ("extern", "primfunc"):
            self.define(at, name, self.closed_by(";", (yield self.value(self.peek()))))
        else:
            raise self.expected("`extern` or `primfunc`")

    def lone_expression(self) -> Task[None]:
        self.begin()
        at, self.free = self.at, []
        body = yield self.body()
        if self.peek() != END:
            raise self.expected("the end of the text")
        function = body.result
        if body.statements or not isinstance(function, s.Lambda):
            function = s.Lambda(at, (), (), [], {}, None, Purity(), body)
        function.params[:0] = self.free
        function.sizes = (*self.free_sizes, *function.sizes)
        self.define(at, "main", function)

    def define(self, at: int, name: str, value: s.Node, private: bool = False) -> None:
        definition = s.Definition(at, name, self.source, self.uses, value)
        self.register(self.program.functions, name, definition, f"the function @{name}", at)
        if name == "main" and not private and isinstance(value, s.Lambda):
            value.attrs.setdefault("global_symbol", "main")
        for node in reversed(self.defined):  # what a node needs must be in scope wherever it is
            for needed in node.needs:
                if needed.at < node.at:
                    needed.last_use = max(needed.last_use, node.last_use)
