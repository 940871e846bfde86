"""Shape inference beyond the type functions, which see only their operands' types.

It follows the sizes that a graph computes as tensors, and gathers what its nodes enforce. What it
finds is stated on the call, or is the declared type of the call's variable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import combinations

from termir import ops
from termir.analysis import work
from termir.eval import evaluate
from termir.ir import (
    Call,
    Constant,
    Expr,
    If,
    Op,
    OpKind,
    Shape,
    Size,
    SizeExpr,
    SizeVar,
    TensorType,
    Tuple,
    TupleType,
    Type,
    TypeCheckError,
    Var,
    const,
    is_subtype,
    sizes,
    tensors_in,
)
from termir.ops.common import broadcast_exactly, with_size
from termir.ops.onnx import STATING, Facts, contents, known, small_shape, with_stated_shape
from termir.ops.onnx import inference as carried
from termir.ops.onnx.operands import Known
from termir.ops.onnx.symbolic import elements, holding
from termir.ops.operands import fields
from termir.term import TermirError, substitute

_MOST_STEPS = 256


@lru_cache(maxsize=4096)
def is_complete(ty: Type) -> bool:
    """Whether each size of each tensor in it is a number or symbolic."""
    return all(t.shape is not None and None not in t.shape for t in tensors_in(ty))


def _evaluated(call: Call) -> Constant | None:
    """The value of a call on constants, if that is a small tensor and quickly had."""
    is_usable = isinstance(call.ty, TensorType) and call.op.kind <= OpKind.INJECTIVE
    if not is_usable or (steps := work(call)) is None or steps > _MOST_STEPS:
        return None
    try:
        return const(evaluate(call))
    except TermirError:
        return None


def named(ty: Type) -> Type:
    """The type with a new variable for each unknown size."""
    if isinstance(ty, TupleType):
        return TupleType(tuple(map(named, ty.fields)))
    if not isinstance(ty, TensorType) or ty.shape is None:
        return ty
    return ty.replace(shape=tuple([SizeVar("m") if s is None else s for s in ty.shape]))


class Inference:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.elements: dict[Expr, Shape] = {}
        """Of each variable that holds sizes."""
        self.constants: dict[Expr, Expr] = {}
        """The value of each small one that is computed from constants, in any dtype."""

    @contextmanager
    def in_subgraph(self) -> Iterator[None]:
        """What a subgraph enforces need not hold outside, since it may never run."""
        outer, self.facts = self.facts, self.facts.copy()
        yield
        self.facts = outer

    def typed(self, value: Expr) -> tuple[Expr, Type]:
        """The value, which may now state its shape, and the best type for its variable."""
        if isinstance(value, If):
            return value, self._taken(value)
        if not isinstance(value, Call):
            return value, value.ty
        if value.op in STATING:
            value = with_stated_shape(value, self.operands(value), self.facts)
            return value, value.ty
        rule = _RULES.get(value.op)
        if rule is None and is_complete(value.ty):
            return value, value.ty
        ty = value.ty
        with suppress(TypeCheckError):  # the node fails when it is run
            ty = (rule or _any_call)(self, value)
        return value, ty if is_subtype(ty, value.ty) else value.ty

    def follow(self, var: Var, value: Expr) -> None:
        """Note what the variable holds."""
        if not isinstance(value, Call):
            return
        found = contents(value, self.elements.get, self.facts)
        if found and None not in found:
            self.elements[var] = found
            if all(isinstance(size, int) for size in found):
                self.constants[var] = holding(var.ty, found)
        elif (constant := self._folded(value)) is not None:
            self.constants[var] = constant
            if small_shape(var.ty) is not None:
                self.elements[var] = elements(constant, self.elements.get)
        elif found:
            self.elements[var] = found

    def _folded(self, call: Call) -> Constant | None:
        """Exporters compute some sizes and scales in floats."""
        parts = fields(call.args[0]) if call.op is ops.concat else call.args
        if any(isinstance(x, Var) and x not in self.constants for x in parts):
            return None
        return _evaluated(
            substitute(call, {x: self.constants[x] for x in parts if x in self.constants})
        )

    def operands(self, call: Call) -> tuple[Known, ...]:
        return known([self.constants.get(x, x) for x in call.args], self.elements.get)

    def _taken(self, choice: If) -> Type:
        condition = choice.cond
        found = condition.data.ravel().tolist() if isinstance(condition, Constant) else None
        match self.elements.get(condition, found):
            case [int(holds)]:
                return (choice.then if holds else choice.otherwise).ty
        return choice.ty

    def broadcast(self, *shapes: Shape) -> Shape:
        shapes = tuple([tuple(map(self.facts.canonical, shape)) for shape in shapes])
        for first, second in combinations(shapes, 2):
            for a, b in zip(reversed(first), reversed(second)):
                self.facts.broadcast(a, b)
        return broadcast_exactly(*shapes)

    def common(self, *equal: Size) -> Size:
        """Of sizes that must be equal, the simplest."""
        candidates = [self.facts.canonical(size) for size in equal if size is not None]
        for size in candidates[1:]:
            self.facts.equate(candidates[0], size)
        return min(map(self.facts.canonical, candidates), key=_simplicity, default=None)


def _simplicity(size: Size) -> tuple[object, ...]:
    if not isinstance(size, SizeExpr):
        return (-1,)
    return size.complexity, size.order[0], size.order[2]


def _shapes(call: Call) -> list[Shape]:
    """Those of the operands; none, unless the result is a tensor and every rank is known."""
    parts = fields(call.args[0]) if call.op is ops.concat else call.args
    types = [x.ty for x in (call, *parts)]
    shapes = [t.shape for t in types if isinstance(t, TensorType) and t.shape is not None]
    return shapes[1:] if len(shapes) == len(types) else []


def _any_call(inference: Inference, call: Call) -> Type:
    """As in Relax, `(n, 4) + (m, 4)` is typed by its rank alone."""
    if call.op.kind is OpKind.BROADCAST and (shapes := _shapes(call)):
        return call.ty.replace(shape=inference.broadcast(*shapes))
    return call.rebuild(tuple(map(_partly_known, call.args))).ty


def _partly_known(operand: Expr) -> Expr:
    """A stand-in with a `?` beside its fixed sizes, so that a result's type keeps those."""
    if isinstance(operand, Tuple):
        return Tuple(tuple(map(_partly_known, operand.fields)))
    shape = list(operand.ty.shape or ()) if isinstance(operand.ty, TensorType) else []
    fixed = [isinstance(size, int) for size in shape]
    if None in shape or all(fixed) or not any(fixed):
        return operand
    shape[fixed.index(False)] = None
    return Var("x", operand.ty.replace(shape=tuple(shape)))


def _concat(inference: Inference, call: Call) -> Type:
    if not (shapes := _shapes(call)) or len(shapes[0]) == 1:
        return call.ty
    axis, columns = call.attrs["axis"] % len(shapes[0]), list(zip(*shapes))
    shape = [1 if at == axis else inference.common(*column) for at, column in enumerate(columns)]
    return call.ty.replace(shape=with_size(tuple(shape), axis, sizes.total(columns[axis])))


def _matmul(inference: Inference, call: Call) -> Type:
    if not (shapes := _shapes(call)):
        return call.ty
    a, b = shapes[:2]
    inference.facts.equate(a[-1], b[-2:][0])
    if is_complete(call.ty):
        return call.ty
    return call.ty.replace(shape=(*inference.broadcast(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]))


def _attention(inference: Inference, call: Call) -> Type:
    """Queries, keys, values and the cache have one batch."""
    mask = 3 if len(call.args) % 2 == 0 else None
    inference.common(
        *[x.ty.shape[0] for at, x in enumerate(call.args) if x.ty.shape and at != mask]
    )
    return call.ty


def _carried(inference: Inference, call: Call) -> Type:
    """Its operands may hold sizes, or be constant though they are computed."""
    if is_complete(call.ty):
        return call.ty
    types, _ = carried.infer(call.attrs, inference.operands(call))
    return types[0] if len(types) == 1 else TupleType(types)


_RULES: dict[Op, Callable[[Inference, Call], Type]] = {
    ops.concat: _concat,
    ops.matmul: _matmul,
    ops.nonzero: lambda _, call: call.ty.replace(shape=(call.args[0].ty.ndim, None)),
    ops.onnx.matmul_integer: _matmul,
    ops.onnx.attention: _attention,
    ops.onnx.node: _carried,
}
