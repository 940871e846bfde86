"""Checks that make an error of what would crash a kernel, and with it the process.

    B[i] = A[I[i]]   ==>   B[i] = A[I[i] if 0 <= I[i] < n else fail()]

The tester and the reducer run programs on inputs that nobody chose. So an index or an integer
divisor is checked if it depends on the inputs. Those that loops compute are trusted.
"""

from __future__ import annotations

import tvm
import tvm_ffi
from tvm import tirx
from tvm.ir import Expr, TensorLoad, Var

from termir.eval import EvalError

_DIVISIONS = (tirx.Div, tirx.FloorDiv, tirx.Mod, tirx.FloorMod)


def _out_of_range(index: int, size: int, buffer: str) -> int:
    raise EvalError(f"the index {index} is out of range for an axis of size {size} in {buffer}")


def _division_by_zero() -> int:
    raise EvalError("an integer is divided by zero")


tvm_ffi.register_global_func("termir.out_of_range", _out_of_range, override=True)
tvm_ffi.register_global_func("termir.division_by_zero", _division_by_zero, override=True)


def _is_scalar_integer(expr: Expr) -> bool:
    return str(expr.ty.dtype).startswith(("int", "uint")) and expr.ty.dtype.lanes == 1


def guarded(function: tirx.PrimFunc) -> tirx.PrimFunc:
    """The function with the checks."""
    computed = {param for param in function.params if isinstance(param.ty, tvm.ir.PrimType)}
    tvm_ffi.structural_walk(function.body, ((tirx.Bind, tirx.Let), lambda b: computed.add(b.var)))

    def varies(expr: Expr) -> bool:
        found: list[Expr] = []
        cases = [(TensorLoad, found.append), (Var, lambda var: found.extend({var} & computed))]
        tvm_ffi.structural_walk(expr, cases)
        return bool(found)

    def checked(index: Expr, size: Expr, buffer: Var) -> Expr:
        if not (_is_scalar_integer(index) and varies(index)):
            return index
        wide, size = index.astype("int64"), size.astype("int64")
        failure = tirx.call_packed("termir.out_of_range", wide, size, buffer.name)
        is_inside = tirx.all(wide >= 0, wide < size)
        return tirx.if_then_else(is_inside, index, failure.astype(index.ty.dtype))

    def indices(buffer: Var, given: list[Expr]) -> list[Expr]:
        return [checked(index, size, buffer) for index, size in zip(given, buffer.shape)]

    def load(node: TensorLoad) -> Expr:
        return tirx.BufferLoad(node.source, indices(node.source, node.indices))

    def store(node: tirx.BufferStore) -> tirx.BufferStore:
        return tirx.BufferStore(node.buffer, node.value, indices(node.buffer, node.indices))

    def division(node: Expr) -> Expr:
        if not (_is_scalar_integer(node) and varies(node.b)):
            return node
        dtype, result = node.ty.dtype, node
        if str(dtype).startswith("int"):  # the least integer over -1 traps, where we wrap around
            by_minus_one = type(node)(node.a, tirx.const(1, dtype)) * tirx.const(-1, dtype)
            result = tirx.if_then_else(node.b == -1, by_minus_one, node)
        failure = tirx.call_packed("termir.division_by_zero")
        return tirx.if_then_else(node.b == 0, failure.astype(dtype), result)

    def select(node: tirx.Select) -> Expr:
        """It evaluates both values, so the one that is not chosen could fail its check."""
        if node.condition.ty.dtype.lanes > 1:
            return node
        return tirx.if_then_else(node.condition, node.true_value, node.false_value)

    cases = [(TensorLoad, load), (tirx.BufferStore, store)]
    cases += [(_DIVISIONS, division), (tirx.Select, select)]
    return function.with_body(tvm_ffi.structural_map(function.body, cases))
