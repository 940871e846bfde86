"""From text to a checked module: parse, link, infer if need be, and build."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from importlib.resources import files

from termir import ir
from termir.ops.relay import STORAGE
from termir.term import ParseError, collector_paused

from . import operators
from . import syntax as s
from .build import ModuleBuilder
from .expansions.memory import ALLOCATION
from .infer import infer
from .lexer import Source
from .meta import MetaTable
from .parser import parse_syntax
from .partial import Partial


def parse(
    text: str,
    source: str = "<text>",
    meta: MetaTable | None = None,
    base: ir.Module | None = None,
    dialect: str | None = None,
) -> ir.Module:
    """Read Relay text as a well-typed module. A lone expression becomes `main`.

    `meta` maps the key in `meta[Key][i]` to a sequence of arrays or terms. The text may use the
    definitions of the module `base`, and the result holds those that the text does not replace.
    `dialect` is "relay" or "termir-0.1", for a text that does not show which of them wrote it.
    """
    with collector_paused():  # by whose end the syntax tree is gone, so that it is never walked
        return _built(parse_syntax(text, source, meta, dialect), base)


def _built(program: s.Program, base: ir.Module | None) -> ir.Module:
    if base is not None:
        _include(program, base)
    _link(program)
    # Annotated text, and so all that we print, needs no inference.
    with suppress(ir.CheckError):
        return ModuleBuilder(program).module()
    return ModuleBuilder(program, infer(program, ModuleBuilder(program).attributes)).module()


def _include(program: s.Program, base: ir.Module) -> None:
    source = Source("", "<base>")
    for name, function in base.definitions:
        program.include(s.Definition(0, name, source, {}, function))
    for data in base.types:
        cases: dict[str, Partial] = {case.name: case.ty for case in data.constructors}
        program.include(s.DataDefinition(0, data.name, source, {}, data.params, cases, data.extern))


def _link(program: s.Program) -> None:
    """Add what the program uses of the prelude and does not define."""
    prelude = cache(_prelude)
    users = [*program.types.values(), *program.functions.values(), *program.directives.values()]
    for user in users:  # which grows as definitions are linked in
        for (sort, name), at in user.uses.items():
            if sort == "name" and name == ALLOCATION:
                sort, name = "type", STORAGE.name
            if program.lookup(sort, name) or (sort == "name" and operators.is_known(name)):
                continue
            found = prelude().lookup(sort, name)
            if sort == "function" and user.source.tokens[at - 2] == "call_lowered":
                found = s.Definition(at, name, user.source, {}, ir.ExternFunc(name))
            if found is not None:
                users.append(found)
                program.include(found)
            elif sort != "name":
                shown = f"@{name}" if sort == "function" else name
                raise ParseError(f"the {sort} {shown} is not defined", user.source.span(at))


def _prelude() -> s.Program:
    """Read anew for each text, since inference writes into the tree."""
    return parse_syntax(files(__package__).joinpath("prelude.rly").read_text("utf-8"), "<prelude>")
