"""Writes the stubs that show type checkers and editors each operator's signature.

Run `python -m tests.support.stubs` after adding an operator or changing its parameters.
"""

from inspect import cleandoc
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

from termir import ops
from termir.ir import Op
from termir.ops.calls import CallingOp

HEADER = """\
# Generated from the operators' records by `python -m tests.support.stubs`.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Literal
from termir.ir import Call, Expr, Size, Type
from termir.ir.typed import Attributes, Tensor, Value, signature
"""
OPERANDS = {
    "TensorType": "Tensor",
    "Known": "Tensor",
    "ShapeType": "Expr | Sequence[Size]",
    "Tensors": "Expr | Sequence[Tensor]",
}
OWN_MODULES = ("aten", "nn", "onnx", "relay")
"""These are imported as modules. The other families are spelt as classes, to keep one file."""


def accepted(annotation):
    """What a caller may write for an attribute: a tuple may be any sequence, or a lone item."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return [spelling for arg in args for spelling in accepted(arg)]
    if origin is Literal:
        return [f"Literal{list(args)}"]
    if origin is tuple and args[1:] == (...,) and args[0] in (int, float):
        return [args[0].__name__, f"Sequence[{args[0].__name__}]"]
    plain = {int: "int", float: "float", str: "str", bool: "bool", NoneType: "None"}
    return [plain.get(annotation, "object")]


def parameters(op):
    for operand in op.operands:
        default = " | None = None" if operand.default is None else " = ..."
        ty = OPERANDS.get(operand.sort, "Value")
        yield f"{operand.name}: {ty}{'' if operand.required else default}"
    if op.variadic:
        yield f"*{op.variadic.name}: {OPERANDS.get(op.variadic.sort, 'Value')}"
    by_keyword = op.variadic or (len(op.operands) > 3 and op.attributes)
    if by_keyword and not op.variadic:  # or mypy takes `op(*operands, axis=1)` to give axis twice
        yield "*"
    for name, annotation in op.attribute_types.items():
        default = repr(op.defaults[name]) if name in op.defaults else "..."
        default = "..." if default.endswith("inf") else default
        yield f"{name}: {' | '.join(dict.fromkeys(accepted(annotation)))} = {default}"
    extra = {"attrs": "Attributes"} if op.attributes or op.any_attributes else {}
    for name in ("ty_args", "out_ty")[: op.takes_types * (1 + isinstance(op, CallingOp))]:
        extra[name] = "Type | Sequence[Type]"
    if extra and not by_keyword:
        yield "*"
    yield from (f"{name}: {ty} = ..." for name, ty in extra.items())
    if op.any_attributes:
        yield "**more: object"


def declared(name, op):
    doc = " ".join(cleandoc(op.__doc__ or "").split("\n\n")[0].split())
    body = f'"""{doc}"""' if doc else "..."
    return ["@signature", f"def {name}({', '.join(parameters(op))}) -> Call: {body}"]


def home(package, name):
    """The module that defines a name. A table does not know its own."""
    parts = [part for part in vars(package).values() if isinstance(part, ModuleType)]
    holders = (part.__name__ for part in parts if hasattr(part, name))
    return getattr(getattr(package, name), "__module__", None) or next(holders)


def stub(package):
    imports, lines = "", []
    for name in sorted(package.__all__):
        value = getattr(package, name)
        if isinstance(value, Op):
            lines += declared(name, value)
        elif name in OWN_MODULES:
            imports += f"from . import {name} as {name}\n"
        elif isinstance(value, ModuleType):
            members = [(key, op) for key, op in vars(value).items() if isinstance(op, Op)]
            own = [(key, op) for key, op in members if op.name.startswith(f"{name}.")]
            body = [line for member in own for line in declared(*member)]
            body = [line.replace("@signature", "@signature\n    @staticmethod") for line in body]
            lines += [f"class {name}:", *[f"    {line}" for line in body]]
        else:
            imports += f"from {home(package, name)} import {name} as {name}\n"
    return "\n".join([HEADER + imports, *lines, ""])


def stubs():
    return {
        Path(package.__file__).with_suffix(".pyi"): stub(package)
        for package in (ops, ops.nn, ops.onnx)
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
