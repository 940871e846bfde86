"""A file: its imports and constants, then a module or some lone functions."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce

from termir.analysis.places import Occurrence, ParsedModule, Place
from termir.ir import (
    Attrs,
    Binding,
    Constant,
    Definition,
    ExternFunc,
    Function,
    GlobalVar,
    Module,
    Type,
    globals_used,
)
from termir.ir.wellformed import check_definition
from termir.term import ParseError, Span, Term, TermirError, collector_paused, postorder, transform

from .expressions import MODULE, member
from .functions import FunctionReader, Signature
from .legalize import mark_donations
from .lowlevel import read_prim_func
from .older import declare_effects, predates_purity
from .source import Node, Source
from .values import Name, Value


def parse(
    text: str,
    source: str = "<text>",
    check: bool = True,
    constants: Mapping[Constant, Constant] | None = None,
) -> Module:
    """The module that a text of TVMScript describes. The text is never executed.

    Without `check`, a module that is well typed but not well formed is returned as it is.
    `constants` gives the tensor that an entry of the text's table stands for.
    """
    with collector_paused():
        reader = _ModuleReader(Source(text, source))
        reader.scope.stand_ins = constants or {}
        module = reader.read()
        for name, node in reader.nodes.items() if check else ():
            with reader.at(node):
                check_definition(module, name)
        reader.release()
        module = mark_donations(module) if "inplace" in text else module
        return ParsedModule(module, partial(_written, module, reader.value_spans))


def _written(module: Module, value_spans: dict[Span | None, Span], name: str) -> list[Occurrence]:
    """Whatever computes is the value of a binding, whose variable is where its target is."""
    return [
        (b.value, Place(name, b.var, value_spans.get(b.var.span, b.var.span)))
        for b in postorder(module[name])
        if isinstance(b, Binding) and b.value.interned
    ]


class _ModuleReader(FunctionReader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.nodes: dict[str, ast.stmt] = {}
        self.definitions_read: dict[str, Definition] = {}
        self.module_attrs: dict[str, Value] = {}
        self.has_class = False

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        try:
            yield
        except TermirError as error:
            raise error.at(self.source.span(node)) from None
        except RecursionError:
            raise ParseError("the text nests too deeply", self.source.span(node)) from None

    def read(self) -> Module:
        for node in self.source.tree.body:
            with self.at(node):
                self.top_level(node)
        if not self.nodes and not self.has_class:
            message = "expected a class with @I.ir_module, or a function with @R.function"
            raise ParseError(message, Span(self.source.name, 1, 1))
        if predates_purity(self.source.text):
            declare_effects({n: f for n, f in self.nodes.items() if isinstance(f, ast.FunctionDef)})
        functions = self.functions()
        return Module(functions, (), Attrs.of(self.module_attrs), self.scope.global_infos)

    def release(self) -> None:
        """Drop the syntax tree now: a reader is cyclic, and the collector would walk all of it."""
        for node in self.nodes.values():
            vars(node).clear()
        vars(self.scope).clear()

    def top_level(self, node: ast.stmt) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.scope.define(alias.asname or path, _imported(path))
            case ast.ImportFrom(package, names):
                for alias in names:
                    meaning = _imported(f"{package}.{alias.name}")
                    self.scope.define(alias.asname or alias.name, meaning)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self.constant(target, self.scope.evaluate(value))
            case ast.ClassDef() | ast.FunctionDef() if self.has_class or (
                self.nodes and type(node) is ast.ClassDef
            ):
                raise ParseError("a text holds one module, or only lone functions")
            case ast.ClassDef(name):
                if self.decorator(node)[0] != "I.ir_module":
                    raise ParseError("expected the decorator @I.ir_module")
                self.has_class = True
                self.scope.define(name, MODULE)
                for inner in node.body:
                    with self.at(inner):
                        self.member(inner)
            case ast.If(ast.Compare(ast.Name("__name__")), _, []):
                pass
            case _:
                self.member(node)

    def constant(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.scope.define(target.id, value)
        elif isinstance(target, ast.Tuple) and len(target.elts) == len(self.scope.unpack(value)):
            for inner, part in zip(target.elts, self.scope.unpack(value)):
                self.constant(inner, part)
        else:
            raise ParseError("expected a name for each value")

    def member(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef(name):
                self.declare(name, node)
            case ast.Assign([ast.Name(name)], value):
                extern = self.scope.evaluate(value)
                if type(extern) is not ExternFunc:
                    raise ParseError("expected R.ExternFunc(...), the one value that a module has")
                self.declare(name, node)
                self.definitions_read[name] = extern
            case ast.Expr(value) if self.directive(node) == "I.module_attrs":
                self.module_attrs.update(self.settings(value).items())
            case ast.Expr(value) if self.directive(node) == "I.module_global_infos":
                infos = self.settings(value)
                if not all(_is_global_info(key, value) for key, value in infos.items()):
                    raise ParseError("expected lists of I.vdevice(...) or of R.device_mesh(...)")
                self.scope.global_infos = Attrs.of({**self.scope.global_infos, **infos})
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise ParseError("this statement is not TVMScript, and a text is never executed")

    def declare(self, name: str, node: ast.stmt) -> None:
        if self.nodes.setdefault(name, node) is not node:
            raise ParseError(f"{name} is defined twice")

    def link(self, name: str, ty: Type) -> None:
        self.scope.globals[name] = GlobalVar(name, ty)
        if not self.has_class:
            self.scope.define(name, self.scope.globals[name])

    def functions(self) -> dict[str, Definition]:
        """Signatures first, so that a function may call one that is defined after it."""
        done = self.definitions_read
        pending: list[tuple[ast.FunctionDef, Signature]] = []
        for name, node in self.nodes.items():
            with self.at(node):
                if isinstance(node, ast.FunctionDef):
                    kind, options = self.decorator(node)
                    if kind == "T.prim_func":
                        done[name] = read_prim_func(self, node, options.get("private") is True)
                        for callee in globals_used(done[name]):
                            if callee not in self.nodes:
                                raise ParseError(f"the module has no function {callee}")
                    else:
                        pending.append((node, self.signature(node)))
        for name, known in [*done.items(), *((node.name, sig) for node, sig in pending)]:
            self.link(name, known.ty)
        stale: dict[Term, Term] = {}
        for node, signature in pending:
            with self.at(node):
                self.temporaries = 0
                done[node.name] = self.function(node, signature, public=not signature.private)
            declared = self.scope.globals[node.name]
            self.link(node.name, done[node.name].ty)
            may_be_used = declared in self.scope.used or not self.has_class
            if may_be_used and declared.ty is not done[node.name].ty:
                stale[declared] = self.scope.globals[node.name]
        for name, function in done.items() if stale else ():
            if type(function) is Function:
                with self.at(self.nodes[name]):
                    done[name] = transform(function, lambda term: term, stale)
        return {name: done[name] for name in self.nodes}


def _imported(path: str) -> Name:
    first, *rest = path.split(".")
    return reduce(member, rest, Name(first))


def _is_global_info(key: str, listed: Value) -> bool:
    if type(listed) is not tuple:
        return False
    entries = [entry for entry in listed if type(entry) is Attrs]
    if len(entries) != len(listed):
        return False
    if key == "vdevice":
        return all("memory_scope" in entry and entry.get("target") != "" for entry in entries)
    return all("device_ids" in entry or "memory_scope" in entry for entry in entries)
