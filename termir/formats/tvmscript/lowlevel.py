"""`T.prim_func` definitions, which are carried as text. Only their signatures are understood.

The text stands alone: it starts in column 0, says `T`, `I` and `Module` whatever the file's
aliases were, and has the file's constants written out.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator

from termir.ir import (
    ANY,
    UNIT,
    Attrs,
    FuncType,
    PrimFunc,
    PrimType,
    SizeVar,
    Type,
    UnsupportedError,
    erase,
    sizes_bound_by,
)
from termir.term import TermirError, free_vars

from .expressions import MODULE, PRELUDE, parameters
from .functions import FunctionReader
from .source import Source
from .values import Declaration, Name, Value

_EFFECTS = re.compile(r"(call_\w*(?<!pure_extern)|tvm_call_\w+|tvm_struct_set|tvm_throw\w*)$")


def read_prim_func(reader: FunctionReader, node: ast.FunctionDef, private: bool) -> PrimFunc:
    attrs: dict[str, Value] = {} if private else {"global_symbol": node.name}
    text = _standalone(reader, node)
    scope = reader.scope
    mark = scope.mark()
    scope.signature = set()
    for name in reader.source.type_parameters.get(node.lineno, ()):
        scope.declare_size(name)
    if callees := _callees(reader, node):
        attrs["tir.calls"] = tuple(callees)
    args = parameters(node)
    types = {arg.arg: _type(scope.annotation, arg.annotation) for arg in args}
    for name in [name for name, ty in types.items() if type(ty) is PrimType]:
        scope.declare_size(name)
    for statement in node.body:
        try:
            _preamble(reader, statement, types, attrs)
        except TermirError:
            continue  # it is TIR that says nothing we understand of the signature
    ret = UNIT if node.returns is None else _type(scope.annotation, node.returns)
    pure = _is_pure(node, types)
    scope.signature = None
    scope.leave(mark)
    sizes = sizes_bound_by(types.values())
    ty = FuncType(tuple(types.values()), ret, pure, sizes=sizes)
    return PrimFunc(text, erase(ty, free_vars(ty)), Attrs.of(attrs))


def _callees(reader: FunctionReader, function: ast.FunctionDef) -> list[str]:
    """The module's functions that the text names, so that passes keep them."""
    names: dict[str, None] = {}
    for node in ast.walk(function):
        match node:
            case ast.Attribute(ast.Name(owner), name) if reader.scope.names.get(owner) is MODULE:
                names[name] = None
    return list(names)


def _type(evaluate: Callable[[ast.expr], Type], node: ast.expr | None) -> Type:
    try:
        ty = ANY if node is None else evaluate(node)
    except TermirError:
        return ANY
    return ANY if ty is PrimType("handle") else ty


def _preamble(
    reader: FunctionReader, node: ast.stmt, types: dict[str, Type], attrs: dict[str, Value]
) -> None:
    """Take in a statement that declares sizes, attributes, or the buffer behind a handle."""
    scope, value = reader.scope, getattr(node, "value", None)
    directive = "" if value is None else _callee(value)
    if directive == "func_attr" and value is not None:
        attrs.update(reader.settings(value).items())
    elif directive == "match_buffer" and isinstance(value, ast.Call) and value.args:
        handle = getattr(value.args[0], "id", None)
        if handle in types:
            keywords = [item for item in value.keywords if item.arg in ("shape", "dtype")]
            func = ast.copy_location(ast.Constant(Name("T.Buffer")), value)
            call = ast.copy_location(ast.Call(func, value.args[1:3], keywords), value)
            types[handle] = scope.type(scope.evaluate(call))
    elif isinstance(node, ast.Assign):
        for name in ast.walk(node.targets[0]):
            if isinstance(name, ast.Name) and type(scope.names.get(name.id)) is not SizeVar:
                scope.declare_size(name.id)


def _callee(node: ast.expr) -> str:
    return str(getattr(node.func, "attr", "")) if isinstance(node, ast.Call) else ""


def _is_pure(function: ast.FunctionDef, params: dict[str, Type]) -> bool:
    """Whether it writes to no buffer that it is given, asserts nothing and calls nothing out."""
    given = set(params)
    for node in ast.walk(function):
        if isinstance(node, ast.Assign) and _callee(node.value) == "match_buffer":
            given.add(getattr(node.targets[0], "id", ""))
    for node in ast.walk(function):
        match node:
            case ast.Assert():
                return False
            case ast.Subscript(ast.Name(name), _, ast.Store()) if name in given:
                return False
            case ast.Call() if _EFFECTS.match(_callee(node)):
                return False
    return True


def _free_names(function: ast.FunctionDef) -> Iterator[ast.Name]:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    local.update(node.arg for node in nodes if isinstance(node, ast.arg))
    return (node for node in names if node.id not in local)


def _spelled(name: str, value: Value) -> str:
    """How a text that stands alone says what a name of the file means."""
    if type(value) is Name:
        return "Module" if value is MODULE else str(value)
    if value is None or type(value) is Declaration:
        return name
    try:
        if ast.literal_eval(repr(value)) == value:
            return repr(value)
    except (ValueError, SyntaxError):
        pass
    raise UnsupportedError(f"a T.prim_func is carried as text, so it cannot refer to {name}")


def _standalone(reader: FunctionReader, node: ast.FunctionDef) -> str:
    source = reader.source
    first = node.decorator_list[0].lineno
    lines = source.lines[first - 1 : node.end_lineno]
    for name in sorted(_free_names(node), key=lambda name: -name.col_offset):
        line, start = lines[name.lineno - first], source.column(name.lineno, name.col_offset)
        end = source.column(name.lineno, name.end_col_offset or 0)
        spelling = _spelled(name.id, reader.scope.names.get(name.id))
        lines[name.lineno - first] = line[:start] + spelling + line[end:]
    if node.lineno in source.type_parameters:
        lines[node.lineno - first] = re.sub(r"\( +", "(", lines[node.lineno - first], count=1)
    margin = len(_expanded(lines[0])) - len(lines[0].lstrip())
    margins = re.compile(f"^ {{0,{margin}}}")
    return _shifted(lines, node, first, lambda line: margins.sub("", _expanded(line)).rstrip())


def _expanded(line: str) -> str:
    code = line.lstrip()
    return line[: len(line) - len(code)].expandtabs(4) + code


def _shifted(lines: list[str], node: ast.AST, first: int, shift: Callable[[str], str]) -> str:
    """The lines with their indentation changed, except for those that continue a string."""
    strings = [n for n in ast.walk(node) if isinstance(n, (ast.Constant, ast.JoinedStr))]
    inside = {i for n in strings for i in range(n.lineno + 1, (n.end_lineno or 0) + 1)}
    return "\n".join(line if i in inside else shift(line) for i, line in enumerate(lines, first))


def write_prim_func(function: PrimFunc, name: str) -> tuple[str, list[str], set[str]]:
    """The definition as a member of a class, the sizes that the file must declare for it, and
    the names that it assigns, which the file must not declare.
    """
    try:
        source = Source(function.text, name)
    except TermirError as error:
        raise UnsupportedError(f"the text of @{name} is not TVMScript: {error.message}") from None
    match source.tree.body:
        case [ast.FunctionDef(decorator_list=[decorator]) as node] if ast.unparse(
            decorator
        ).startswith("T.prim_func"):
            pass
        case _:
            raise UnsupportedError(f"the text of @{name} is not one T.prim_func")
    lines = list(source.lines)
    lines[node.lineno - 1] = f"def {name}(" + lines[node.lineno - 1].partition("(")[2]
    if ("private=True" in lines[decorator.lineno - 1]) == ("global_symbol" in function.attrs):
        options = [ast.unparse(k) for k in getattr(decorator, "keywords", ()) if k.arg != "private"]
        options[:0] = [] if "global_symbol" in function.attrs else ["private=True"]
        lines[: node.lineno - 1] = [f"@T.prim_func({', '.join(options)})"] + [""] * (
            node.lineno - 2
        )
    header = node.body[0].lineno
    used = [name.id for name in _free_names(node) if name.lineno < header]
    quoted = [n.value for n in ast.walk(node.args) if isinstance(n, ast.Constant)]
    known = {size.name for size in function.ty.sizes}
    used += [word for text in quoted for word in re.findall(r"\w+", str(text)) if word in known]
    text = _shifted(lines, node, 1, lambda line: line and "    " + line)
    assigned = {n.id for n in ast.walk(node) if type(n) is ast.Name and type(n.ctx) is ast.Store}
    return text, [name for name in used if name not in {*PRELUDE, "Module", *assigned}], assigned
