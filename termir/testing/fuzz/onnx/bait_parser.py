"""Baits: small patterns on which optimisers fire, and how they are read.

A bait is a Python expression, which is read and never run:

    Relu(Conv(_, c) + c)        `_` is any operand, and `c` any constant
    x * Sigmoid(x)              other names are shared
    (t := Neg(x)) * t, Abs(t)   a name for a result, and two roots
    (Min|Max)(x[2, n], 0)       either operator; an input's shape; a number
    Unsqueeze(Squeeze(_, axes=a), axes=a)
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

from termir.term import TermirError

from . import control, layers, recipes  # noqa: F401  They fill RECIPES.
from .draft import RECIPES, Hole, Param


@dataclass(eq=False)
class Step:
    """A node of any of these operators. Steps and leaves are shared by identity."""

    ops: Sequence[str]
    operands: Sequence[Part] = ()
    named: Mapping[str, Part] = field(default_factory=dict)
    is_complete: bool = False
    """Whether what is not given is left out, and not drawn."""


@dataclass(eq=False)
class Leaf:
    """An operand or attribute that is the same wherever it is used."""

    shape: Sequence[int | Leaf] | None = None
    dtype: str | None = None
    is_constant: bool = False


class Output(NamedTuple):
    step: Step
    position: int


class Fixed(NamedTuple):
    param: Param


Part: TypeAlias = Step | Leaf | Output | Fixed | Hole
Bait: TypeAlias = Sequence[Part]

_SIGNS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}
_SIGNS[ast.MatMult] = "MatMul"
FAMILIES = {
    "Unary": RECIPES["Neg"].family,
    "Binary": ("Add", "Sub", "Mul", "Div", "Add", "Mul", "Pow", "Max", "Min"),
    "Compare": RECIPES["Equal"].family,
    "Reduce": RECIPES["ReduceSum"].family,
    "Pool": RECIPES["MaxPool"].family,
    "View": ("Reshape", "Reshape", "Flatten", "Squeeze", "Unsqueeze"),
    "Convolution": ("Conv", "Conv", "ConvTranspose"),
    "Activation": ("Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "Selu", "Elu"),
    "Random": recipes.RANDOM.split(),
    "Any": [op for op in RECIPES if op not in recipes.RANDOM.split()],
}


@cache
def parse_bait(text: str) -> Bait:
    names: dict[str, Part] = {"_": Hole.ANY, "c": Hole.CONSTANT}

    def ops(node: ast.expr) -> list[str]:
        match node:
            case ast.BinOp(left, ast.BitOr(), right):
                return ops(left) + ops(right)
            case ast.Name(name) if name in FAMILIES or name in RECIPES:
                return list(FAMILIES.get(name, [name]))
        raise ValueError(f"there is no operator {ast.unparse(node)}")

    def size(node: ast.expr) -> int | Leaf:
        match part(node):
            case Fixed(int(found)) | (Leaf() as found):
                return found
        raise ValueError(f"{ast.unparse(node)} is no size")

    def part(node: ast.expr) -> Part:
        match node:
            case ast.Name(name):
                return names.setdefault(name, Leaf())
            case ast.NamedExpr(ast.Name(name), value):
                return names.setdefault(name, part(value))
            case ast.Subscript(ast.Name(name), ast.Tuple(sizes)):
                leaf = Leaf(list(map(size, sizes)), is_constant=name == "c")
                return leaf if name in ("_", "c") else names.setdefault(name, leaf)
            case ast.Subscript(value, ast.Constant(int(index))):
                if not isinstance(step := part(value), Step):
                    raise ValueError(f"{ast.unparse(value)} has no results; a shape is as in x[2,]")
                return Output(step, index)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return Step([_SIGNS[type(sign)]], [part(left), part(right)])
            case ast.Call(function, operands, keywords):
                parts = list(map(part, operands))
                named = {str(each.arg).lower(): part(each.value) for each in keywords}
                return Step(ops(function), parts, named)
        return Fixed(ast.literal_eval(node))

    try:
        tree = ast.parse(f"({text}\n)", mode="eval").body
        roots = [part(root) for root in (tree.elts if isinstance(tree, ast.Tuple) else [tree])]
    except (SyntaxError, ValueError) as error:
        raise TermirError(f"the bait {text!r} cannot be read: {error}") from None
    if not all(isinstance(root, (Step, Output)) for root in roots):
        raise TermirError(f"the bait {text!r} must apply an operator")
    return roots
