"""Estimates of the arithmetic and the memory that one run of a function takes.

A block is laid out as steps, in the order in which they run. A tensor lives from the step that
makes it to the last that uses it. A call costs what its callee does at the caller's sizes, and a
choice what its dearest branch does.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from termir.ir import (
    ANY,
    Apply,
    Call,
    Constructor,
    Expr,
    Function,
    FuncType,
    GlobalVar,
    If,
    Match,
    MatchCast,
    Module,
    SeqExpr,
    SizeVar,
    TensorType,
    Type,
    TypeCheckError,
    UnsupportedError,
    Var,
    bind_sizes,
    dtypes,
    tensors_in,
)
from termir.ops.opaque import OpaqueOp
from termir.term import (
    Task,
    Term,
    TermirError,
    brief,
    find_all,
    free_vars,
    postorder,
    substitute,
    trampoline,
)

from .operations import call_flops
from .variables import var_to_value

_Sizes = dict[SizeVar, int]


class Estimate(NamedTuple):
    """An amount of work or memory."""

    amount: int
    unknown: tuple[str, ...]
    """What could not be counted, and so is left out of the amount."""


def flops(
    subject: Module | Expr, entry: str = "main", sizes: Mapping[str, int] | None = None
) -> Estimate:
    """The arithmetic operations in one run. `sizes` gives the symbolic sizes by name."""
    cost, unknown = _estimate(subject, entry, sizes or {})
    return Estimate(cost.flops, unknown)


def peak_memory(
    subject: Module | Expr, entry: str = "main", sizes: Mapping[str, int] | None = None
) -> Estimate:
    """The most bytes that computed tensors hold at once; parameters and constants are extra."""
    cost, unknown = _estimate(subject, entry, sizes or {})
    return Estimate(cost.peak, unknown)


class _Cost(NamedTuple):
    flops: int = 0
    peak: int = 0


class _Step(NamedTuple):
    inputs: list[int]
    cost: _Cost = _Cost()
    kept: int | None = None
    """The bytes of the result; None if it only refers to its inputs, as a tuple does."""


def _estimate(
    subject: Module | Expr, entry: str, sizes: Mapping[str, int]
) -> tuple[_Cost, tuple[str, ...]]:
    module, root = (subject, subject[entry]) if isinstance(subject, Module) else (Module(), subject)
    if not isinstance(root, Expr):
        raise TermirError(f"expected a module or an expression, found {brief(root)}")
    variables = find_all(root, SizeVar)
    for name, size in sizes.items():
        if all(name != var.name for var in variables):
            names = ", ".join({var.name: None for var in variables}) or "none"
            raise TermirError(f"there is no size {name!r}; there are: {names}")
        if not isinstance(size, int) or size < 0:
            raise TermirError(f"the size {name} must be a natural number, found {size!r}")
    known = {var: sizes[var.name] for var in variables if var.name in sizes}
    estimator = _Estimator(module, var_to_value(subject))
    is_function = isinstance(subject, Module) or type(root) is Function
    task = (
        estimator.function(root, known, f"@{entry}")
        if is_function
        else estimator.block(root, known)
    )
    return trampoline(task), tuple(estimator.unknown)


def _is_plain(term: Term) -> bool:
    """Whether evaluating a term evaluates each of its children once."""
    return isinstance(term, Expr) and term.interned and type(term) not in _NESTING


_NESTING = (SeqExpr, If, Match, Function)


class _Estimator:
    def __init__(self, module: Module, values: Mapping[Var, Expr]) -> None:
        self.module = module
        self.values = values
        self.unknown: dict[str, None] = {}
        self.costs: dict[Hashable, _Cost] = {}
        self.running: set[Function] = set()

    def skip(self, what: str) -> _Cost:
        self.unknown[what] = None
        return _Cost()

    def function(self, function: Term | None, sizes: _Sizes, name: str) -> Task[_Cost]:
        if type(function) is not Function:
            return self.skip(f"the body of {name}")
        if function in self.running:
            return self.skip(f"recursive calls of {name}")
        self.running.add(function)
        cost: _Cost = yield self.block(function.body, sizes)
        self.running.remove(function)
        return cost

    def block(self, body: Expr, sizes: _Sizes) -> Task[_Cost]:
        key = (body, *sizes.items())
        if key in self.costs:
            return self.costs[key]
        steps: list[_Step] = []
        place: dict[Term, int] = {}
        """The step that gives each variable or shared subterm."""
        bindings = list(body.bindings()) if type(body) is SeqExpr else []
        result = body.body if type(body) is SeqExpr else body
        for binding in (*bindings, None):
            value = result if binding is None else binding.value
            if binding is not None and value.interned:
                place.pop(value, None)  # a binding runs, even if an earlier one has its value
            for term in postorder(value, enter=lambda t: t not in place and _is_plain(t)):
                if term not in place and isinstance(term, Expr):
                    steps.append((yield from self.step(term, place, sizes)))
                    place[term] = len(steps) - 1
            if binding is not None:
                place[binding.var] = place[value]
            if type(binding) is MatchCast and binding.sizes:
                sizes = self.bound(binding.sizes, [binding.ty], [value], sizes)
        cost = _Cost(sum(step.cost.flops for step in steps), _peak(steps, place[result]))
        return self.costs.setdefault(key, cost)

    def bound(
        self, new: Sequence[SizeVar], types: Sequence[Type], values: Sequence[Expr], sizes: _Sizes
    ) -> _Sizes:
        """`sizes` with what passing these values at these types tells of the `new` ones."""
        found = bind_sizes(new, zip(types, [substitute(value.ty, sizes) for value in values]))
        return sizes | {var: size for var, size in found.items() if type(size) is int}

    def step(self, term: Expr, place: dict[Term, int], sizes: _Sizes) -> Task[_Step]:
        parts = free_vars(term) if isinstance(term, _NESTING) else term.children()
        inputs = [place[part] for part in parts if part in place]
        match term:
            case If(condition, then, otherwise):
                cost = yield from self.choice(condition, [then, otherwise], sizes)
            case Match(value, clauses):
                cost = yield from self.choice(value, [clause.body for clause in clauses], sizes)
            case SeqExpr():
                cost = yield self.block(term, sizes)
            case Apply() if not isinstance(term.callee, Constructor):
                cost = yield self.apply(term, sizes)
            case Call():
                cost = self.call(term, sizes)
            case _:
                return _Step(inputs)
        return _Step(inputs, cost, self.bytes(term.ty, sizes))

    def choice(self, head: Expr, branches: Sequence[Expr], sizes: _Sizes) -> Task[_Cost]:
        first, costs = (yield self.block(head, sizes)), []
        for branch in branches:
            costs.append((yield self.block(branch, sizes)))
        dearest = _Cost(*map(max, zip(*costs)))
        return _Cost(first.flops + dearest.flops, max(first.peak, dearest.peak))

    def apply(self, call: Apply, sizes: _Sizes) -> Task[_Cost]:
        callee: Term | None = call.callee
        name = getattr(callee, "name", None) or getattr(callee, "symbol", "a function value")
        if isinstance(callee, GlobalVar):
            name, callee = f"@{callee.name}", self.module.get(callee.name)
        elif isinstance(callee, Var):
            callee = self.values.get(callee)
        if isinstance(callee, Function):
            inner = self.bound(callee.sizes, [p.ty for p in callee.params], call.args, sizes)
            visible = {*callee.sizes, *free_vars(callee)}
            sizes = {var: size for var, size in inner.items() if var in visible}
        return (yield from self.function(callee, sizes, str(name)))

    def call(self, call: Call, sizes: _Sizes) -> _Cost:
        hidden = type(call.op) is OpaqueOp or any(type(arg.ty) is FuncType for arg in call.args)
        if hidden and call.op.flops is None:
            return self.skip(f"the work inside {call.op.name}")
        operands = [self.shape(ty, sizes) for ty in tensors_in(*[arg.ty for arg in call.args])]
        results = [self.shape(ty, sizes) for ty in tensors_in(call.ty)]
        taken, given = ([s for s in shapes if s is not None] for shapes in (operands, results))
        if any(x.ty is ANY for x in (call, *call.args)):
            return self.skip("values of unknown type")
        try:
            is_known = given and None not in (*operands, *results)
            return _Cost(call_flops(call, taken, given)) if is_known else _Cost()
        except UnsupportedError as error:
            return self.skip(error.message)

    def shape(self, ty: TensorType, sizes: _Sizes) -> tuple[int, ...] | None:
        ty = substitute(ty, sizes) if ty.is_open else ty
        if ty.static_shape is None:
            names = [f"the size {var.name}" for var in free_vars(ty)]
            self.unknown |= dict.fromkeys(names or ["tensors of unknown shape"])
        return ty.static_shape

    def bytes(self, ty: Type, sizes: _Sizes) -> int:
        total = 0
        for tensor in tensors_in(ty):
            if (shape := self.shape(tensor, sizes)) is not None:
                try:
                    total += prod(shape) * dtypes.to_numpy(tensor.dtype or "").itemsize
                except TypeCheckError:
                    self.skip("tensors of unknown element size")
        return total


def _peak(steps: list[_Step], result: int) -> int:
    last = list(range(len(steps)))
    last[result] = len(steps) - 1
    for index in reversed(range(len(steps))):
        until = last[index] if steps[index].kept is None else index
        for source in steps[index].inputs:
            last[source] = max(last[source], until)
    freed = [0] * len(steps)
    live = peak = 0
    for index, step in enumerate(steps):
        kept = step.kept or 0
        peak = max(peak, live + max(kept, step.cost.peak))
        freed[last[index]] += kept
        live += kept - freed[index]
    return peak
