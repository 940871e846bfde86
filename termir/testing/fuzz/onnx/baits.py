"""Baits: small patterns on which optimisers fire, and how they are put into a graph.

A bait is a Python expression, which is read and never run:

    Relu(Conv(_, c) + c)        `_` is any operand, and `c` any constant
    x * Sigmoid(x)              other names are shared
    (t := Neg(x)) * t, Abs(t)   a name for a result, and two roots
    (Min|Max)(x[2, n], 0)       either operator; an input's shape; a number
    Unsqueeze(Squeeze(_, axes=a), axes=a)

Now and then a detail is got slightly wrong, since a rule's guard is where its faults are.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from termir.term import TermirError

from . import control, layers, recipes  # noqa: F401  They fill RECIPES.
from .builder import Builder, Value, schema_of
from .draft import ANY_RANK, RECIPES, Draft, Hole, Param
from .graphs import Refused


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
_FAMILIES = {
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
            case ast.Name(name) if name in _FAMILIES or name in RECIPES:
                return list(_FAMILIES.get(name, [name]))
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


class Splice:
    """One try at adding a bait to a graph. `slips` is the chance that each detail is off."""

    def __init__(self, graph: Builder, slips: float, grow: Callable[[Builder], object]) -> None:
        self.graph, self.dice, self.slips, self.grow = graph, graph.dice, slips, grow
        self.results: dict[Step, list[Value]] = {}
        self.bound: dict[Leaf, Param] = {}

    def add(self, bait: Bait) -> None:
        for root in bait:
            self._param(root, ANY_RANK)

    def _slips(self) -> bool:
        return self.dice.chance(self.slips)

    def _param(self, part: Part, ranks: Sequence[int]) -> Param | Hole:
        match part:
            case Step():
                return self._step(part, ranks)[0]
            case Output(step, position):
                results = self._step(step, ranks)
                return results[position % len(results)]
            case Fixed(param):
                return self._near(param) if self._slips() else param
            case Leaf() if part in self.bound and not self._slips():
                return self.bound[part]
            case Leaf(shape, dtype, is_constant) if shape is not None:
                sizes = [self._size(size) for size in shape]
                array = self.graph.array(sizes, dtype or self.graph.theme.dtype)
                value = self.graph.constant(array) if is_constant else self.graph.input(array)
                return self.bound.setdefault(part, value)
        return Hole.CONSTANT if part is Hole.CONSTANT and not self._slips() else Hole.ANY

    def _size(self, size: int | Leaf) -> int:
        found = self.bound.setdefault(size, self.graph.size()) if isinstance(size, Leaf) else size
        return found if isinstance(found, int) else 1

    def _near(self, param: Param) -> Param | Hole:
        array = np.asarray(param if isinstance(param, (int, float, np.ndarray)) else ())
        is_number = array.size and array.dtype.kind in "fi" and abs(array).max() < 1e9
        if not is_number or self.dice.chance(0.25):
            return Hole.ANY
        nudged = [array + 1, -array, array[None], array[None, None], array * 1.01, array + 1e-9]
        near = np.asarray(self.dice.pick(nudged))
        return near.astype(array.dtype) if isinstance(param, np.ndarray) else near

    def _step(self, step: Step, ranks: Sequence[int]) -> list[Value]:
        if step in self.results:
            return self.results[step]
        dice, opset = self.dice, self.graph.theme.opset
        ops = RECIPES[step.ops[0]].family if dice.chance(self.slips / 3) else step.ops
        op = dice.pick([op for op in ops if schema_of(op, opset)] or ops)
        if (schema := schema_of(op, opset)) is None:
            raise Refused(f"opset {opset} has no {op}")
        ranks = [rank for rank in RECIPES[op].ranks if rank in ranks] or RECIPES[op].ranks
        parts = list(step.operands)
        if len(parts) == 2 and op in _FAMILIES["Binary"]:
            is_swapped = dice.chance(0.2) if op in ("Add", "Mul") else self._slips()
            parts = parts[::-1] if is_swapped else parts
        given = [self._param(part, ranks) for part in parts]
        fixed = self._named(step, ranks)
        if step.is_complete and len(fixed) == len(step.named) and not self._slips():
            fixed = {name.lower(): None for name in schema.attributes} | fixed
            given += [None] * (len(schema.inputs) - len(given))
        draft = self._built(op, given, fixed, ranks, step)
        for part, operand in zip(parts, draft.operands):
            if isinstance(part, Leaf):
                self.bound.setdefault(part, operand)
        for name, part in step.named.items():
            if isinstance(part, Leaf):
                self.bound.setdefault(part, draft.params.get(name))
        self.graph.pool += self.results[step]
        return self.results[step]

    def _named(self, step: Step, ranks: Sequence[int]) -> dict[str, Param]:
        """An attribute is not nudged, which could leave its range; a slip has it drawn anew."""
        params = {}
        for name, part in step.named.items():
            param = part.param if isinstance(part, Fixed) else self._param(part, ranks)
            if not isinstance(param, Hole) and not self._slips():
                params[name] = param
        return params

    def _built(
        self,
        op: str,
        given: Sequence[Param | Hole],
        named: Mapping[str, Param],
        ranks: Sequence[int],
        step: Step,
    ) -> Draft:
        """A few tries. In the last, sizes and weights that do not fit are left to the recipe."""
        for is_last in (False, False, False, True):
            if is_last:
                given = [Hole.ANY if isinstance(g, np.ndarray) else g for g in given]
            with self.graph.attempt():
                draft = Draft(self.graph, op, given, named, ranks, self.grow)
                self.results[step] = draft.build()
                return draft
        raise Refused(f"no {op} fits")
