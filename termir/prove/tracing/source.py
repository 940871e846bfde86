"""A copy of a function in which nothing can look at a value unobserved.

A stand-in sees `==`, `<` and `if` by itself. It cannot see `is`, nor what `type`, `len` or a
function written in C does with it. So the function's source is compiled again, with those and
every call going through a tracer. The copy is used only if the source still compiles to the very
code that runs.
"""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from types import CodeType, FunctionType

from ..errors import Unmodelled
from .loops import LOOPED, summarise_loops

TRACED = "<traced>"
"""The file name of the copies."""

_TRACER, _TESTED = "_tracer_", "_tested_"
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.MatMult: "matmul"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
    **{ast.Is: "is_", ast.IsNot: "is_not", ast.In: "contains", ast.NotIn: "contains"},
}
_STATEMENTS = (
    *(ast.FunctionDef, ast.Return, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Delete),
    *(ast.For, ast.While, ast.If, ast.Assert, ast.Expr, ast.Pass, ast.Break, ast.Continue),
)
"""Others, such as `try` and `match`, could hide what happens to a stand-in."""

_Function = ast.FunctionDef | ast.Lambda


def traced(function: FunctionType, tracer: object) -> FunctionType:
    """The copy, which calls the functions of `tracer`. Raises `Unmodelled` if there is none."""
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    maker = _maker(code, code.co_filename)
    if maker is None:
        raise Unmodelled(f"the source of {function.__qualname__} cannot be followed")
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    copy: FunctionType = FunctionType(maker, function.__globals__)(tracer, *cells)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy


@lru_cache(maxsize=1024)
def _maker(code: CodeType, file: str) -> CodeType | None:
    """The code of a function that makes the copy from the tracer and the original's cells."""
    node = deepcopy(definition(code))
    if node is None or any(map(_is_beyond_tracing, ast.walk(node))):
        return None
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    body: list[ast.stmt]
    if isinstance(node, ast.Lambda):
        body = [ast.Return(node)]
    else:
        node.name, node.decorator_list = "_copy_", []
        summarise_loops(node)
        body = [node, ast.Return(ast.Name("_copy_", ast.Load()))]
    _Instrumenter().visit(node)
    module = ast.parse(f"def make({', '.join((_TRACER, *code.co_freevars))}): pass")
    vars(module.body[0])["body"] = body
    try:
        compiled = compile(ast.fix_missing_locations(module), TRACED, "exec", dont_inherit=True)
    except SyntaxError:
        return None
    return next(_inner(compiled))


def _is_beyond_tracing(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return not isinstance(node.ctx, ast.Load)
    if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.JoinedStr)) or (
        isinstance(node, ast.Compare) and len(node.ops) > 1
    ):
        return any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))
    return isinstance(node, (ast.Global, ast.Nonlocal))


def _inner(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inner(constant)


@lru_cache(maxsize=256)
def _parsed(source: str) -> tuple[list[_Function], set[CodeType]]:
    try:
        tree = ast.parse(source)
        compiled = compile(tree, TRACED, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return [], set()
    return [node for node in ast.walk(tree) if isinstance(node, _Function)], set(_inner(compiled))


def definition(code: CodeType) -> _Function | None:
    """The source of a function, unless it is lost or has changed."""
    functions, compiled = _parsed("".join(linecache.getlines(code.co_filename)))
    if code not in compiled:  # only then, since a file may be edited while its rules are proved
        linecache.checkcache(code.co_filename)
        functions, compiled = _parsed("".join(linecache.getlines(code.co_filename)))
    if code not in compiled:
        return None
    spans = [
        ((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and d and c is not None
    ]

    def share(node: _Function) -> tuple[int, int]:
        """Of several lambdas on a line, ours is the innermost that holds most of the code."""
        body = node.body if isinstance(node, ast.Lambda) else node
        start, end = (
            (body.lineno, body.col_offset),
            (body.end_lineno or 0, body.end_col_offset or 0),
        )
        return sum(start <= first and last <= end for first, last in spans), node.col_offset

    found = [
        node
        for node in functions
        if getattr(node, "name", "<lambda>") == code.co_name
        and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    best = max(found, key=share, default=None)
    return best if best is not None and (len(found) == 1 or share(best)[0]) else None


def _hook(name: str, *args: ast.expr, keywords: Sequence[ast.keyword] = ()) -> ast.Call:
    function = ast.Attribute(ast.Name(_TRACER, ast.Load()), name, ast.Load())
    return ast.Call(function, list(args), list(keywords))


def _operation(op: ast.AST, left: ast.expr, right: ast.expr) -> ast.expr:
    is_membership = isinstance(op, (ast.In, ast.NotIn))
    operands = (right, left) if is_membership else (left, right)
    result = _hook("operate", ast.Constant(_OPERATORS[type(op)]), *operands)
    return _hook("operate", ast.Constant("not_"), result) if isinstance(op, ast.NotIn) else result


def _function(body: ast.expr, *parameters: ast.Name) -> ast.Lambda:
    names = [ast.arg(name.id) for name in parameters]
    return ast.Lambda(ast.arguments([], names, None, [], [], None, []), body)


class _Instrumenter(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Raise):
            return ast.Expr(_hook("raises"))
        if isinstance(node, ast.stmt) and not isinstance(node, _STATEMENTS):
            return ast.Expr(_hook("refuse", ast.Constant(type(node).__name__.lower())))
        for annotation in {"annotation", "returns"} & set(node._fields):
            setattr(node, annotation, ast.Constant(None))
        match node:
            case ast.Call(ast.Name("all" | "any") as name, [ast.GeneratorExp() as items], []):
                items.elt = ast.Call(
                    ast.Name(_TESTED, ast.Load()), [name, _function(items.elt)], []
                )
        self.generic_visit(node)
        return _instrumented(node)


def _spliced(items: Sequence[ast.expr], is_list: bool) -> ast.expr:
    parts = [i.value if isinstance(i, ast.Starred) else ast.List([i], ast.Load()) for i in items]
    return _hook("spliced", ast.Constant(is_list), *parts)


def _instrumented(node: ast.AST) -> ast.AST:
    """One node, whose children are done."""
    match node:
        case ast.Call(ast.Name(name), args) if name in (_TESTED, LOOPED):
            return _hook(name.strip("_"), *args)
        case ast.Call(function, args, keywords):
            return _hook("call", function, *args, keywords=keywords)
        case ast.Attribute(value, name):
            return _hook("attribute", value, ast.Constant(name))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _operation(op, left, right)
        case ast.BoolOp(ast.Or(), [value, ast.Tuple([]) | ast.Constant(0) as default]):
            return _hook("otherwise", value, default)
        case ast.UnaryOp(ast.USub(), operand):
            return _hook("operate", ast.Constant("neg"), operand)
        case ast.Compare(left, [op], [right]):
            return _operation(op, left, right)
        case ast.Compare(left, chain, others):
            pair = ast.Name("_left_", ast.Load()), ast.Name("_right_", ast.Load())
            links: list[ast.expr] = [_function(_operation(op, *pair), *pair) for op in chain]
            return _hook("chained", left, ast.List(links, ast.Load()), *map(_function, others))
        case ast.Subscript(value, index, ast.Load()):
            return _hook("operate", ast.Constant("getitem"), value, index)
        case ast.Slice(lower, upper, step):
            return _hook("bounds", *[part or ast.Constant(None) for part in (lower, upper, step)])
        case ast.JoinedStr(values):
            shown = [deepcopy(v.value) for v in values if isinstance(v, ast.FormattedValue)]
            return _hook("formatted", _function(node), *shown)
        case ast.Tuple(items, ast.Load()) | ast.List(items, ast.Load()) if any(
            isinstance(item, ast.Starred) for item in items
        ):
            return _spliced(items, isinstance(node, ast.List))
        case ast.Set(items) if any(isinstance(item, ast.Starred) for item in items):
            return _hook("members", _spliced(items, is_list=True))
        case ast.Assign([ast.Tuple(items) | ast.List(items)], value) if ast.Starred in map(
            type, items
        ):
            counts = [
                ast.Constant(list(map(type, items)).index(ast.Starred)),
                ast.Constant(len(items)),
            ]
            names = [item.value if isinstance(item, ast.Starred) else item for item in items]
            return ast.Assign([ast.Tuple(names, ast.Store())], _hook("unpacked", value, *counts))
        case ast.ListComp(_, [first, *_]) | ast.GeneratorExp(_, [first, *_]):
            source, first.iter = first.iter, (whole := ast.Name("_source_", ast.Load()))
            is_list = ast.Constant(isinstance(node, ast.ListComp))
            return _hook("comprehend", _function(node, whole), source, is_list)
    return node
