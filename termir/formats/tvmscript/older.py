"""TVMScript as older versions of TVM printed it."""

from __future__ import annotations

import ast
import re

from termir import ops
from termir.ir import Constant, Op
from termir.term import reach

from .values import Value

CALL_TIR_WITH_VARS = ops.opaque_op("call_tir_with_vars")
"""`call_tir` with `tir_vars`, sizes that the function takes after its results. It is carried."""

_RENAMED = {"out_sinfo": "out_ty", "sinfo_args": "ty_args"}
_NOT_GIVEN: dict[str, tuple[Value, ...]] = {
    **dict.fromkeys(("dtype", "out_dtype"), ("void", "")),
    **dict.fromkeys(("axis_separators", "input_axis_separators", "tir_vars"), (None, [])),
}
_EFFECTS = frozenset(
    {"call_packed", "call_builtin_with_ctx", "invoke_closure", "print", "assert_op"}
)


def modernize(op: Op, args: list[Value], named: dict[str, Value]) -> None:
    """Respell the arguments in place."""
    for key, value in list(named.items()):
        if key in _RENAMED:
            named[_RENAMED[key]] = named.pop(key)
        elif key in _NOT_GIVEN and value in _NOT_GIVEN[key]:
            del named[key]
    if op is ops.nn.pad and len(args) == 2 and isinstance(fill := args[1], Constant):
        named["pad_value"] = float(fill.data.item())
        del args[1]


def predates_purity(text: str) -> bool:
    """Whether it is from before TVM 0.13, when any function or block might have effects."""
    return "sinfo" in text and not re.search(r"\bpure=|force_pure|call_pure_packed", text)


def declare_effects(functions: dict[str, ast.FunctionDef]) -> None:
    """Make each function with an effect `pure=False`, and each block with one a plain block."""
    users: dict[str, list[str]] = {}
    for name, function in functions.items():
        for used in _names(function):
            users.setdefault(used, []).append(name)
    impure = set(reach(_EFFECTS, lambda name: users.get(name, ())))
    for name in impure & functions.keys():
        for node in reversed(list(ast.walk(functions[name]))):
            if isinstance(node, ast.FunctionDef | ast.If) and not impure.isdisjoint(_names(node)):
                _allow_effects(node, impure)


def _names(node: ast.AST) -> set[str]:
    """Those that follow a dot, as an operator's or a global function's does."""
    return {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}


def _allow_effects(node: ast.FunctionDef | ast.If, impure: set[str]) -> None:
    def opened(statement: ast.stmt) -> list[ast.stmt]:
        if not isinstance(statement, ast.With) or impure.isdisjoint(_names(statement)):
            return [statement]
        return [s for s in statement.body if type(s) is not ast.Expr or "output" not in _names(s)]

    for block in [node.body, node.orelse] if isinstance(node, ast.If) else [node.body]:
        block[:] = [inner for statement in block for inner in opened(statement)]
    match node:
        case ast.FunctionDef(decorator_list=[ast.Attribute(attr="function") as decorator]):
            option = ast.keyword("pure", ast.Constant(False))
            call = ast.copy_location(ast.Call(decorator, [], [option]), decorator)
            node.decorator_list = [ast.fix_missing_locations(call)]
