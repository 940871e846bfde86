"""Checks a file's text before PyTorch sees it, since PyTorch would run some of that as Python.

Its loader evaluates symbolic sizes, looks targets up anywhere under `torch`, and imports the
modules that a pytree names. Its graphs put names, and its programs guards, into generated code.
"""

from __future__ import annotations

import ast
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import is_dataclass

from torch._export.serde.schema import Node

from termir.ir import UnsupportedError
from termir.ops.aten.targets import ON_NUMBERS, resolve
from termir.term import ParseError, brief

_SYMPY = """Symbol Integer Rational Float Add Mul Pow Max Min Abs And Or Not Piecewise ExprCondPair
    Equality Unequality Eq Ne LessThan GreaterThan StrictLessThan StrictGreaterThan floor ceiling
    FloorDiv CleanDiv CeilDiv Mod PythonMod ModularIndexing Where Identity PowByNatural FloatPow
    FloatTrueDiv IntTrueDiv ToFloat TruncToFloat TruncToInt FloorToInt CeilToInt RoundToInt
    RoundDecimal OpaqueUnaryFn_sqrt IsNonOverlappingAndDenseIndicator"""
_SIZE_FUNCTIONS = frozenset(_SYMPY.split())
_GUARD_NAMES = frozenset(
    {"L", "math", "torch", "max", "min", "abs", "int", "float", "round", "inf"}
)
_GUARD_ATTRIBUTES = frozenset(
    {"size", "stride", "storage_offset", "floor", "ceil", "trunc", "sqrt", "isnan", "inf"}
    | {"pow", "log2"}
    | {"sym_float", "sym_max", "sym_min", "_sym_sqrt"}
)
_SYMBOL = re.compile(r"[a-z]{1,3}\d{1,5}|true|false")
_LITERAL = re.compile(rf"{_SYMBOL.pattern}|[-+]?[\d.]{{1,40}}(e[-+]?\d{{1,3}})?")
_PLAIN_TEXT = re.compile(r"[^'\"\\\x00-\x1f{}]*")
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop, ast.boolop, ast.Load)
_FORMS = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.keyword, *_OPERATORS)
_REGIONS = ("cond", "wrap_with_set_grad_enabled", "wrap_with_autocast")


def _parts(text: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(text, mode="eval"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return iter([ast.Pass()])


def _is_size(part: ast.AST) -> bool:
    match part:
        case ast.Call(ast.Name("Pow" | "PowByNatural"), [base, _]):
            return "Symbol" in ast.unparse(base)  # a power of numbers could take forever
        case ast.Call(ast.Name(name)):
            return name in _SIZE_FUNCTIONS
        case ast.Name(name):
            return name in _SIZE_FUNCTIONS or bool(_SYMBOL.fullmatch(name))
        case ast.Constant(str(text)):
            return bool(_LITERAL.fullmatch(text))
        case ast.BoolOp():
            return False
        case ast.BinOp(left, ast.Pow() | ast.LShift()):
            return isinstance(left, ast.Name)
        case ast.BinOp(ast.Constant(str())) | ast.BinOp(right=ast.Constant(str())):
            return False  # SymPy evaluates any text that it is given, so none may be built
        case ast.Constant(value):
            return isinstance(value, (int, float))
    return isinstance(part, _FORMS)


def _is_guard(part: ast.AST) -> bool:
    match part:
        case ast.Name(name):
            return name in _GUARD_NAMES
        case ast.Attribute(ast.Name(), name):
            return name in _GUARD_ATTRIBUTES
        case ast.Attribute(ast.Subscript() | ast.Attribute(), name):  # a field of an input
            return not name.startswith("_") and ast.unparse(part).startswith("L[")
        case ast.keyword():
            return False
        case ast.Call(ast.Attribute(_, name)):
            return name in _GUARD_ATTRIBUTES
        case ast.Call(ast.Name()):
            return True
        case ast.Constant(str(text)):
            return is_plain(text)
    return isinstance(part, (ast.Constant, ast.Subscript, ast.IfExp, *_FORMS))


def check_guard(text: str) -> None:
    if "#" in text or not text.isprintable() or not all(map(_is_guard, _parts(text))):
        raise ParseError(f"expected a guard to be arithmetic on sizes, found {brief(text)}")


def check_name(name: str) -> None:
    if name and not name.isidentifier():
        raise ParseError(f"expected a name, found {brief(name)}")


def is_plain(text: str) -> bool:
    """Whether it stays text between any quotes."""
    return bool(_PLAIN_TEXT.fullmatch(text))


def check_path(path: str) -> None:
    """The name of a weight, or a key of an input."""
    if not is_plain(path):
        raise ParseError(f"expected a name without quotes, found {brief(path)}")


def _check_target(target: str) -> None:
    name = target.removeprefix("torch.ops.")
    if name in ON_NUMBERS or name.removeprefix("higher_order.") in _REGIONS:
        return
    if name == target:
        raise ParseError(f"expected an operator, found {brief(target)}")
    resolve(name)


def _entries(document: object) -> Iterator[tuple[str, object]]:
    """Every key and value of a JSON document, at any depth."""
    stack = [document]
    while stack:
        match stack.pop():
            case dict(entries):
                yield from entries.items()
                stack += entries.values()
            case list(items):
                stack += items


def _check_size(text: str) -> None:
    if not text.isprintable() or not all(map(_is_size, _parts(text))):
        raise ParseError(f"expected a size to be arithmetic, found {brief(text)}")


def _refuse_object(_: str) -> None:
    raise UnsupportedError("there is no counterpart of a script object")


_CHECKS = {
    **dict.fromkeys(("expr_str", "range_constraints"), _check_size),
    **dict.fromkeys(("target", "as_operator"), _check_target),
    **dict.fromkeys(("parameter_name", "buffer_name", "tensor_constant_name"), check_path),
    "guards_code": check_guard,
    "class_fqn": _refuse_object,
}
"""For a field of PyTorch's schema, the check of each text in it. Any other may hold only names."""
_DATA = frozenset(
    {"as_string", "as_strings", "torch_version", "metadata", "treespec_namedtuple_fields"}
    | {"module_call_graph"}
)
"""Fields that PyTorch only ever quotes, or that it is not given."""


def check_program(program: object) -> None:
    """Refuse a serialised program that holds text which PyTorch would execute.

    A field may hold any JSON, whatever its type. Of a node's metadata only source lines are kept.
    """
    stack = [("", program)]
    while stack:
        field, part = stack.pop()
        if isinstance(part, Node):
            part.metadata = {"stack_trace": str(part.metadata.get("stack_trace", ""))}
        if isinstance(part, str):
            _CHECKS.get(field, check_name)(part)
        elif isinstance(part, (dict, list)):
            items = [*part, *part.values()] if isinstance(part, dict) else part
            stack += [(field, item) for item in items]
        elif is_dataclass(part):
            stack += [entry for entry in vars(part).items() if entry[0] not in _DATA]


def imports_nothing(tree: str) -> bool:
    """Whether every module that a pytree's JSON names has been imported already."""
    documents, modules = [json.loads(tree)], set()
    for document in documents:
        for key, value in _entries(document):
            if key == "context" and isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
                documents.append(json.loads(value))
            elif key in ("fqn", "default_factory_module"):
                modules.add(str(value).partition(":")[0])
    return modules <= sys.modules.keys()
