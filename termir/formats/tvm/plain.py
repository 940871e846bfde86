"""The check that a text only builds IR, before TVM's parser gets it.

That parser hands each expression to Python's `eval`. And a file decides much of what termir prints:
the text of low-level functions, and the names of unknown operators and of functions of sizes. A
text is *plain* if it calls nothing but the constructors of IR and the program's own functions, and
reaches into no Python object.
"""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, TypeVar

import tvm
from tvm.script.parser import ir, relax, tirx

from termir.formats.tvmscript.source import syntax_tree
from termir.ir import UnsupportedError
from termir.term import ParseError, brief

NAMESPACE = {
    **dict.fromkeys([*vars(builtins), "__builtins__"]),
    **{"I": ir, "R": relax, "T": tirx, "TypeVar": TypeVar, "float": float, "range": range},
}
"""All that a text can name. Python's other builtins are hidden, as `input` may name a buffer."""

_HOMES = (
    *("tvm.ir.prim.", "tvm.ir.expr", "tvm.tirx.expr"),
    *("tvm.tirx.op", "tvm.tirx.script.builder.ir"),
)
_T = {
    *(n for n, f in vars(tirx).items() if str(getattr(f, "__module__", "")).startswith(_HOMES)),
    *("Buffer", "Ptr", "alloc_local", "alloc_shared", "llvm_lookup_intrinsic_id", "meta_var"),
    *("axis.spatial", "axis.reduce", "axis.scan", "axis.opaque", "axis.remap", "axis.S", "axis.R"),
} - {"meta_class", "register_script_namespace"}
_R = {
    *(name.removeprefix("relax.") for name in tvm.ir.Op.list_op_names() if "relax." in name),
    *("Any", "Callable", "DTensor", "Prim", "Shape", "Tensor", "Tuple"),
    *("function", "func_attr", "dataflow", "output", "match_cast", "call_packed", "dist.call_tir"),
    *("const", "dist.const", "dtype", "prim_value", "shape", "str", "tuple"),
    *("ExternFunc", "TupleGetItem", "device", "device_mesh"),
}
_I = {"module_attrs", "module_global_infos", "vdevice", "Range"}
_FIELDS = {"data", "shape", "strides", "dtype", "elem_offset"}
_METHODS = {"astype", "access_ptr", "vload", "vstore"}
_SHAPED = {"T.Buffer", "R.Tensor", "R.DTensor", "R.Shape"}
_SYNTAX = (
    *(ast.For, ast.While, ast.If, ast.With, ast.Break, ast.Continue, ast.Return, ast.Pass),
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Assert, ast.Expr),
    *(ast.Constant, ast.Name, ast.Tuple, ast.List, ast.Dict, ast.Subscript, ast.Slice, ast.Starred),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda),
    *(ast.arguments, ast.arg, ast.keyword, ast.withitem),
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


class _Dialect(NamedTuple):
    name: str
    members: Mapping[str, Collection[str] | None]
    """What may be taken from each of these names, which cannot be rebound. None is any function."""
    has_closures: bool


_TIR = _Dialect("TIR", {"T": _T, "Module": None, "range": (), "float": ()}, has_closures=False)
_RELAX = _Dialect("Relax", {"T": _T, "R": _R, "I": _I, "Module": None, "cls": None}, True)


def require_plain(text: str) -> None:
    """Refuse the text that was printed for a module, unless it only builds IR."""
    (members,) = (node.body for node in syntax_tree(text).body if isinstance(node, ast.ClassDef))
    for member in members:
        stack: list[ast.AST] = [member]
        dialect = _RELAX
        match member:
            case ast.FunctionDef(decorator_list=[(ast.Call(head) | head) as decorator]) if (
                _path(head) == "T.prim_func"
            ):
                options = list(ast.iter_child_nodes(decorator))[1:] if head is not decorator else []
                dialect, stack = _TIR, [*options, *member.body, member.args]
                stack += [member.returns, *_quoted(member.returns)] if member.returns else []
        if (found := _first_foreign(stack, dialect)) is not None:
            shown = brief(ast.unparse(found).partition("\n")[0])
            error = UnsupportedError(f"{shown} is not plain {dialect.name}, as TVM knows it")
            raise error.inside(f"@{member.name}" if hasattr(member, "name") else "the module")


def _first_foreign(stack: list[ast.AST], dialect: _Dialect) -> ast.AST | None:
    while stack:
        node = stack.pop()
        if (parts := _parts(node, dialect)) is None:
            return node
        stack += parts
        if isinstance(node, ast.Call) and _path(node.func) in _SHAPED and node.args:
            stack += _quoted(node.args[0])
        if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation and dialect is _TIR:
            stack += _quoted(node.annotation)
    return None


def _parts(node: ast.AST, dialect: _Dialect) -> list[ast.AST] | None:
    """What is left to check in a node; None if it is not plain, whatever its parts are."""
    match node:
        case ast.Assign([ast.Name("cls")], ast.Name("Module")) if "cls" in dialect.members:
            return []
        case ast.Name(name) | ast.arg(name) if name in dialect.members:
            return None
        case ast.Attribute(owner, name, ast.Load()):
            root, _, member = _path(node).partition(".")
            if root not in dialect.members:
                return [owner] if name in _FIELDS else None
            known = dialect.members[root]
            is_function = member == name and not name.startswith("__")
            return [] if (is_function if known is None else member in known) else None
        case ast.Call(ast.Name(name), args, keywords):
            return [*args, *keywords] if dialect.has_closures or name in dialect.members else None
        case ast.Call(ast.Attribute(owner, name) as callee, args, keywords):
            if _path(callee).partition(".")[0] in dialect.members:
                return [callee, *args, *keywords]
            return [owner, *args, *keywords] if name in _METHODS else None
        case ast.FunctionDef() if dialect.has_closures:
            return list(ast.iter_child_nodes(node))
        case ast.BinOp(_, ast.Pow()):  # TIR has no such operator, and Python's need not end
            return None
    return list(ast.iter_child_nodes(node)) if isinstance(node, _SYNTAX) else None


def _path(node: ast.expr) -> str:
    """`T.axis.remap` as text. It starts with a dot if its root is no name."""
    members = []
    while isinstance(node, ast.Attribute):
        members.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(members)])


def _quoted(annotation: ast.AST) -> Iterator[ast.AST]:
    """The expressions that TVM may read from the strings in an annotation, or in a shape."""
    nodes = list(ast.walk(annotation))
    scopes = {n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "scope"}
    for node in nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            continue
        if node not in scopes or not re.fullmatch(r"[a-z]+\.[a-z]\w*", node.value):  # shared.dyn
            with suppress(ParseError):
                for statement in syntax_tree(node.value.strip()).body:
                    yield statement
                    yield from _quoted(statement)
