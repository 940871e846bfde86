"""The grammar of a whole text: directives, definitions and a lone expression."""

from __future__ import annotations

from termir.ir import DataType, FuncType, TypeVar
from termir.term import Task, TermirError, collector_paused, trampoline

from . import syntax as s
from .dialect import VERSION, declared, recognised
from .lexer import END, Source
from .meta import MetaTable, embedded_table
from .operators import is_only_relays
from .parse_expressions import KEYWORDS, ExpressionParser
from .parse_types import PURITIES
from .partial import Purity, compound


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
        elif (key := self.peek()) in ("attrs", "global_infos") and key not in self.program.attrs:
            declaration = self.program.attrs[key] = self.begin(key)
            self.at += 1
            self.expect("(")
            declaration.value = yield from self.attributes(")")
        else:
            raise self.expected("`version`, or the first `attrs` or `global_infos`")
        self.expect("]")

    def register(self, table: dict[str, s.Declaration], name: str, shown: str, at: int) -> None:
        if name in table:
            raise self.error(f"{shown} is already defined", at)
        table[name] = self.declaration

    def data_type(self, clashes: dict[str, int]) -> Task[None]:
        """Adds to `clashes` the constructors whose names no type may have."""
        extern = self.accept("extern")
        self.expect("type")
        declaration = self.begin("")
        name = declaration.name = self.name("the type's name")
        self.register(self.program.types, name, f"the type {name}", declaration.at)
        params = tuple(self.variables(TypeVar, "[", "]"))
        definition = declaration.value = s.DataDefinition(params, {}, extern)
        if extern:
            return
        self.expect("{")
        while self.more("}"):
            token, at = self.peek(), self.at
            if token in KEYWORDS:
                raise self.expected("a constructor's name")
            case = self.name("a constructor's name")
            self.register(self.program.constructors, case, f"the constructor {case}", at)
            if token == case != name:
                clashes[case] = at
            fields = (yield from self.types(")")) if self.accept("(") else []
            parts = [*fields, DataType(name, params)]
            definition.constructors[case] = compound(FuncType, parts, (params, ()), Purity(True))

    def definition(self) -> Task[None]:
        private, purity = self.accept("private"), self.purity()
        self.expect("def")
        declaration = self.begin("")
        name = declaration.name = self.marked_name("@")
        self.register(self.program.functions, name, f"the function @{name}", declaration.at)
        if not self.accept("="):
            self.define((yield self.function(declaration.at, purity)), private)
        elif self.peek() in ("extern", "primfunc"):
            declaration.value = yield self.value(self.peek())
            self.expect(";")
        else:
            raise self.expected("`extern` or `primfunc`")

    def lone_expression(self) -> Task[None]:
        at = self.begin("main").at
        self.free = []
        body = yield self.body()
        if self.peek() != END:
            raise self.expected("the end of the text")
        self.register(self.program.functions, "main", "the function @main", at)
        function = body.result
        if body.statements or type(function) is not s.Lambda:
            function = s.Lambda(at, (), (), [], {}, None, Purity(), body)
        function.params[:0] = self.free
        function.sizes = (*self.free_sizes, *function.sizes)
        self.define(function, False)

    def define(self, function: s.Lambda, private: bool) -> None:
        self.declaration.value = function
        if self.declaration.name == "main" and not private:
            function.attrs.setdefault("global_symbol", "main")
        for node in reversed(self.defined):  # what a node needs must be in scope wherever it is
            for needed in node.needs:
                if needed.at < node.at:
                    needed.reach = max(needed.reach, node.reach)
