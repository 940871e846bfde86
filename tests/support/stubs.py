"""Writes the stubs that show type checkers and editors each operator's signature.

Run `python -m tests.support.stubs` after adding an operator or changing its parameters.
"""

from inspect import cleandoc
from types import ModuleType, NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

from termir import ops
from termir.ir import Op
from termir.ops.calls import CallingOp
from tests.support.outside import ROOT

HEADER = """\
# Generated from the operators' records by `python -m tests.support.stubs`.
# mypy: disable-error-code="overload-overlap, override"
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Literal, overload
from termir.ir import Attrs, Call, Expr, Op, Size, Type
from termir.rewrite import Pattern
"""
ALIASES = """\
from typing import TypeAlias
from numpy.typing import ArrayLike

_Tensor: TypeAlias = Expr | ArrayLike
_Value: TypeAlias = Expr | ArrayLike | Size | Sequence[object]
_Attrs: TypeAlias = Attrs | Mapping[str, object]
"""
OPERANDS = {
    "TensorType": "_Tensor",
    "ShapeType": "Expr | Sequence[Size | Pattern]",
    "Tensors": "Expr | Sequence[_Tensor | Pattern]",
}
OWN_MODULES = ("nn", "onnx", "relay")
"""These are imported as modules. The other families are spelt as classes, to keep one file."""


def accepted(annotation):
    """What a caller may write for an attribute: a tuple may be any sequence, or a lone item."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [spelling for arg in args for spelling in accepted(arg)]
    if origin is Literal:
        return [f"Literal{list(args)}"]
    if origin is tuple and args[1:] == (...,) and args[0] in (int, float):
        return [args[0].__name__, f"Sequence[{args[0].__name__} | Pattern]"]
    plain = {int: "int", float: "float", str: "str", bool: "bool", NoneType: "None"}
    return [plain.get(annotation, "object")]


def parameters(op):
    for operand in op.operands:
        default = " | None = None" if operand.default is None else " = ..."
        ty = OPERANDS.get(operand.sort, "_Value")
        yield f"{operand.name}: {ty} | Pattern{'' if operand.required else default}"
    if op.variadic:
        yield f"*{op.variadic.name}: {OPERANDS.get(op.variadic.sort, '_Value')} | Pattern"
    by_keyword = op.variadic or (len(op.operands) > 3 and op.attributes)
    if by_keyword and not op.variadic:  # or mypy takes `op(*operands, axis=1)` to give axis twice
        yield "*"
    for name, annotation in op.attribute_types.items():
        default = repr(op.defaults[name]) if name in op.defaults else "..."
        yield f"{name}: {' | '.join(dict.fromkeys(accepted(annotation)))} | Pattern = {default}"
    extra = {"attrs": "_Attrs"} if op.attributes or op.any_attributes else {}
    for name in ("ty_args", "out_ty")[: op.takes_types * (1 + isinstance(op, CallingOp))]:
        extra[name] = "Type | Sequence[Type | Pattern]"
    if extra and not by_keyword:
        yield "*"
    yield from (f"{name}: {ty} | Pattern = ..." for name, ty in extra.items())
    if op.any_attributes:
        yield "**more: object"


def stub(package, imports):
    classes, lines = {}, []

    def declare(name, op):
        doc = " ".join(cleandoc(op.__doc__ or "").split("\n\n")[0].split())
        body = f' """{doc}"""' if doc else " ..."
        either = ", ".join(["self", *parameters(op)])
        terms = either.replace(" | Pattern", "")
        methods = f"    def __call__({terms}) -> Call:{body}"
        if terms != either:  # a call is a pattern if one of its arguments is
            methods = f"    @overload\n{methods}\n    @overload\n"
            methods += f"    def __call__({either}) -> Pattern: ..."
        return f"{name}: {classes.setdefault(methods, '_' + op.name.replace('.', '_'))}"

    for name in sorted(package.__all__):
        value = getattr(package, name)
        if isinstance(value, Op):
            lines.append(declare(name, value))
        elif name in OWN_MODULES:
            imports += f"from . import {name} as {name}\n"
        elif isinstance(value, ModuleType):
            members = [(key, op) for key, op in vars(value).items() if isinstance(op, Op)]
            own = [(key, op) for key, op in members if op.name.startswith(f"{name}.")]
            lines += [f"class {name}:", *[f"    {declare(*member)}" for member in own]]
        else:
            imports += f"from {value.__module__} import {name} as {name}\n"
    text = [f"class {name}(Op):\n{method}" for method, name in classes.items()]
    return "\n".join([HEADER + imports, *text, "", *lines, ""])


def stubs():
    shared = "from termir.ops import _Attrs, _Tensor, _Value\n"
    return {
        ROOT / "termir/ops/__init__.pyi": stub(ops, ALIASES),
        ROOT / "termir/ops/nn/__init__.pyi": stub(ops.nn, shared),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
