"""PyTorch's symbolic integers, which are SymPy's expressions, as sizes."""

from __future__ import annotations

from functools import reduce

import sympy
import torch

from termir.ir import Size, SizeVar, sizes

from ..envelope import Dimension

_OPERATIONS = {
    **{"Add": "add", "Mul": "mul", "Max": "max", "Min": "min", "And": "and", "Or": "or"},
    **{"FloorDiv": "floordiv", "CleanDiv": "floordiv", "Mod": "floormod", "PythonMod": "floormod"},
    **{"Equality": "eq", "Unequality": "ne", "LessThan": "le", "GreaterThan": "ge"},
    **{"StrictLessThan": "lt", "StrictGreaterThan": "gt"},
}
_MAX_POWER = 16


def _bound(limit: sympy.Expr) -> int | None:
    return int(limit) if isinstance(limit, sympy.Integer) else None


class Symbols:
    """The size that each symbol in scope stands for."""

    def __init__(self) -> None:
        self.known: dict[sympy.Basic, Size] = {}
        self.dimensions: list[Dimension] = []

    def size(self, value: int | torch.SymInt | torch.SymBool) -> Size:
        """None if it has a symbol that is not bound, or an operation that sizes lack."""
        return int(value) if isinstance(value, int) else self._size(value.node.expr)

    def _size(self, expr: sympy.Basic) -> Size:
        if expr in self.known:
            return self.known[expr]
        if expr.is_Integer or expr in (sympy.true, sympy.false):
            return int(expr) if expr.is_Integer else int(bool(expr))
        name, parts, size = type(expr).__name__, list(map(self._size, expr.args)), None
        if name in _OPERATIONS:
            size = reduce(lambda a, b: sizes.apply(_OPERATIONS[name], a, b), parts)
        elif name in ("Pow", "PowByNatural") and parts[1] in range(_MAX_POWER):
            size = sizes.product(parts[:1] * int(expr.args[1]))
        if size is not None:
            self.known[expr] = size
        return size

    def bind(self, value: int | torch.SymInt) -> Size:
        """The size of an axis, which is a new variable unless those in scope tell it.

        Of an axis such as `2 * n + 1`, that variable is the whole, and `n` follows from it.
        """
        if (size := self.size(value)) is not None or isinstance(value, int):
            return size
        expr, env = value.node.expr, value.node.shape_env
        offset, term = expr.as_coeff_Add()
        scale, root = term.as_coeff_Mul()
        if not (root.is_Symbol and scale > 0):
            self.known[expr] = size = SizeVar("size")
            return size
        self.known[expr] = size = SizeVar(root.name)
        self.known[root] = (size - int(offset)) // int(scale)
        limits, example = env.var_to_range[root], env.backed_var_to_val.get(root)
        low, high, hint = map(_bound, (limits.lower, limits.upper, example))
        self.dimensions.append(Dimension(root.name, low, high, hint, int(scale), int(offset)))
        return size
