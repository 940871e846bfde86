"""The check that a text only builds IR, before TVM's parser gets it.

That parser hands each expression to Python's `eval`. termir wrote the Relax functions itself, but
for the names of unknown operators and of functions of sizes; a low-level function is text from a
file. It is *plain* if it calls nothing but TIR's constructors and the module's functions, and
reaches into no Python object.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import tvm
from tvm.script.parser import ir, relax, tirx

from termir.formats.tvmscript.source import syntax_tree
from termir.ir import Call, Module, UnsupportedError
from termir.ops.opaque import OpaqueOp
from termir.term import ParseError, brief, find_all

NAMESPACE = {
    **dict.fromkeys([*vars(builtins), "__builtins__"]),
    **{"I": ir, "R": relax, "T": tirx, "TypeVar": TypeVar, "float": float, "range": range},
}
"""All that a text can name. Python's other builtins are hidden, as `input` may name a buffer."""

_HOMES = (
    "tvm.ir.prim.",
    "tvm.ir.expr",
    "tvm.tirx.expr",
    "tvm.tirx.op",
    "tvm.tirx.script.builder.ir",
)
_CONSTRUCTORS = {
    *(n for n, f in vars(tirx).items() if str(getattr(f, "__module__", "")).startswith(_HOMES)),
    *("Buffer", "Ptr", "alloc_local", "alloc_shared", "llvm_lookup_intrinsic_id", "meta_var"),
    *("axis.spatial", "axis.reduce", "axis.scan", "axis.opaque", "axis.remap", "axis.S", "axis.R"),
} - {"meta_class", "register_script_namespace"}
_OF_BUFFERS = {"data", "shape", "strides", "dtype", "elem_offset"}
_METHODS = {"astype", "access_ptr", "vload", "vstore"}
_FIXED = {"T", "Module", "range", "float"}
"""The names that may be called, or whose members may, and that therefore cannot be rebound."""

_SYNTAX = (
    *(ast.For, ast.While, ast.If, ast.With, ast.Break, ast.Continue, ast.Return, ast.Pass),
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Assert, ast.Expr),
    *(ast.Constant, ast.Tuple, ast.List, ast.Dict, ast.Subscript, ast.Slice, ast.Starred),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda),
    *(ast.arguments, ast.keyword, ast.withitem),
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)


def require_plain(module: Module, text: str) -> None:
    """Refuse the text that was printed for a module, unless it only builds IR."""
    for name, function in module.functions():
        for call in find_all(function, Call):
            if isinstance(call.op, OpaqueOp) and not _is_operator(call.op.name):
                raise UnsupportedError(f"in @{name}: TVM has no operator {call.op.name}")
    (members,) = (node.body for node in syntax_tree(text).body if isinstance(node, ast.ClassDef))
    for member in members:
        if isinstance(member, ast.FunctionDef):
            is_relax = ast.unparse(member.decorator_list[0]).startswith("R.function")
            found = next(_foreign_sizes(member) if is_relax else _foreign_parts(member), None)
            if found is not None:
                shown = brief(ast.unparse(found).partition("\n")[0])
                raise UnsupportedError(
                    f"in @{member.name}: {shown} is not plain TIR, and TVM would run it as Python"
                )


def _is_operator(name: str) -> bool:
    return f"relax.{name}" in tvm.ir.Op.list_op_names()


def _path(node: ast.expr) -> tuple[str | None, str]:
    """`T.axis.remap` as `("T", "axis.remap")`. The root is None if it is no name."""
    members = []
    while isinstance(node, ast.Attribute):
        members.append(node.attr)
        node = node.value
    return node.id if isinstance(node, ast.Name) else None, ".".join(reversed(members))


def _quoted(annotation: ast.AST | None) -> Iterator[ast.AST]:
    """The expressions that TVM reads from the strings in an annotation."""
    nodes = [] if annotation is None else list(ast.walk(annotation))
    scopes = {n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == "scope"}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in scopes:
            with suppress(ParseError):
                for statement in syntax_tree(node.value.strip()).body:
                    yield statement
                    yield from _quoted(statement)


def _foreign_sizes(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """The members of `T` that a Relax function names, and that are no constructors."""
    parts: list[ast.AST] = [function]
    for node in ast.walk(function):
        if isinstance(node, ast.FunctionDef):
            parts += [*_quoted(node.args), *_quoted(node.returns)]
    for node in (node for part in parts for node in ast.walk(part)):
        match node:
            case ast.Attribute(ast.Name("T"), name) if name not in _CONSTRUCTORS:
                yield node


def _foreign_parts(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """What is not plain in a low-level function."""
    stack: list[ast.AST] = [*function.body, function.args, *_quoted(function.returns)]
    stack += [function.returns] if function.returns else []
    for decorator in function.decorator_list:
        is_call = isinstance(decorator, ast.Call)
        head, *options = ast.iter_child_nodes(decorator) if is_call else [decorator]
        stack += options
        if ast.unparse(head) != "T.prim_func":
            yield decorator
    while stack:
        node = stack.pop()
        parts = _parts_to_check(node)
        if parts is None:
            yield node
        stack += parts or ()
        stack += _quoted(getattr(node, "annotation", None))


def _parts_to_check(node: ast.AST) -> list[ast.AST] | None:
    """None if the node is not plain, whatever its parts are."""
    match node:
        case ast.Name(name) | ast.arg(name) if name.startswith("__") or name in _FIXED:
            return None
        case ast.Attribute(owner, name, ast.Load()):
            root, members = _path(node)
            if root == "T":
                return [] if members in _CONSTRUCTORS else None
            if root == "Module":
                return [] if members == name and not name.startswith("__") else None
            return [owner] if name in _OF_BUFFERS else None
        case ast.Call(ast.Name("range" | "float"), args, keywords):
            return [*args, *keywords]
        case ast.Call(ast.Attribute(owner, name) as callee, args, keywords):
            if _path(callee)[0] in ("T", "Module"):
                return [callee, *args, *keywords]
            return [owner, *args, *keywords] if name in _METHODS else None
        case ast.BinOp(_, ast.Pow()):  # TIR has no such operator, and Python's need not end
            return None
    is_allowed = isinstance(node, (ast.Name, ast.arg, *_SYNTAX))
    return list(ast.iter_child_nodes(node)) if is_allowed else None
