"""`fold_constant`: a pure operator on constants is computed now, by the evaluator's own kernel.

    add(multiply(2, 3), %x)   ==>   add(6, %x)

A fold must not add to the stored weights, so `astype(W, "float32")` stays if W is narrower, and
`permute_dims(W)` if W has another use. A later call may make up for that, as a cast back does; then
the whole expression is folded at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from importlib import import_module
from numbers import Real

import numpy as np

from termir import OpFamily, RuleSet, Strategy, TermirError, const, ops, rule, wildcards
from termir.analysis import work
from termir.eval import Value, compute
from termir.ir import (
    Call,
    Constant,
    DataTypeImm,
    Expr,
    GlobalVar,
    OpKind,
    PrimFunc,
    PrimType,
    PrimValue,
    ShapeExpr,
    ShapeType,
    StringImm,
    TensorType,
    Tuple,
    TupleType,
    Type,
    conflicts,
    static_value,
)
from termir.passes import Site, operands, require_option
from termir.rewrite import Named, Rule

from .bindings import constant_alias, project
from .budget import MAX_STORED, SMALL, Budget, size_of
from .exempt import Selector, exempting

MAX_DEPTH = 8
"""How deep an expression that is folded at once may be."""

_LITERALS = (Constant, ShapeExpr, PrimValue, StringImm, DataTypeImm)

op, first, rest, attrs, ty_args, call = wildcards("op first rest attrs ty_args call")

narrowing = OpFamily(
    "op", ops.astype, ops.take, ops.strided_slice, ops.sum, ops.prod, ops.mean, ops.max, ops.min
)


def _is_foldable(call: Call) -> bool:
    op = call.op
    return not op.effect and op.compute is not None and (not op.foldable or op.foldable(call))


def _is_constant(expr: Expr, ctx: Site, nodes: dict[Expr, None], depth: int = MAX_DEPTH) -> bool:
    """Whether it is computed from literals alone. Its nodes are added, each after its operands."""
    value = ctx.value(expr)
    if isinstance(value, _LITERALS):
        if not isinstance(value, Constant) and value.children():  # it has a symbolic size
            return False
    elif value not in nodes:
        if not depth or not isinstance(value, (Call, Tuple)):
            return False
        if depth < MAX_DEPTH and isinstance(value.ty, TensorType) and value.ty.static_shape is None:
            return False  # its work is not known
        for operand in operands(value):
            if not _is_constant(operand, ctx, nodes, depth - 1):
                return False
        if isinstance(value, Call) and not _is_foldable(value):
            return False
    nodes[value] = nodes[expr] = None
    return True


def _evaluated(nodes: list[Expr], ctx: Site) -> Value:
    values: dict[Expr, Value] = {}
    module = None
    for node in nodes:
        if isinstance(node, Constant):
            values[node] = node.data
        elif isinstance(node, GlobalVar):
            values[node], module = node, ctx.module
        elif isinstance(node, Call):
            values[node] = compute(node, [values[arg] for arg in node.args], module)
        elif isinstance(node, Tuple):
            values[node] = tuple([values[field] for field in node.fields])
        elif isinstance(node, _LITERALS):
            values[node] = static_value(node)
        else:
            values[node] = values[ctx.value(node)]
    return values[nodes[-1]]


def _literal(value: Value, ty: Type) -> Expr:
    """The expression for a run-time value of this type."""
    if isinstance(ty, TensorType) and isinstance(value, np.ndarray):
        return const(value)
    if isinstance(ty, TupleType) and isinstance(value, tuple):
        return Tuple(tuple(map(_literal, value, ty.fields)))
    if isinstance(ty, ShapeType) and isinstance(value, tuple):
        return ShapeExpr(tuple(np.asarray(value).tolist()))
    if isinstance(ty, PrimType):
        return PrimValue(np.asarray(value).item(), ty.dtype)
    raise TermirError(f"a {ty} has no literal")


def _work(call: Call) -> int | None:
    """An elementwise call reads each operand, computes and writes, once for each element."""
    op = call.op
    if op.kind <= OpKind.BROADCAST and op.expansion is None and call.ty.static_shape is not None:
        return size_of(call.ty).elements * (len(call.args) + 2)
    return work(call)


def _is_affordable(nodes: list[Expr], budget: Budget, ctx: Site) -> bool:
    """A call whose size depends on values, such as `nonzero`, is run only on literals."""
    calls = [node for node in nodes if isinstance(node, Call)]
    size = total = 0
    for call in calls:
        if (steps := _work(call)) is None and len(calls) > 1:
            return False
        total += sum(size_of(arg.ty).elements for arg in call.args) if steps is None else steps
        size += size_of(call.ty).bytes
    return budget.may_store(calls[-1].ty, nodes, ctx) and budget.may_compute(size, total, ctx)


def _folded(call: Call, nodes: list[Expr], budget: Budget, ctx: Site) -> Expr | None:
    """A call that would fail is left to fail when it is run, if it ever is."""
    try:
        if not _is_affordable(nodes, budget, ctx):
            return None
        result = _literal(_evaluated(nodes, ctx), call.ty)
    except TermirError:
        return None
    if result.ty is call.ty:
        return result
    is_paid = size_of(result.ty) == size_of(call.ty) or budget.may_store(result.ty, nodes, ctx)
    return result if is_paid and not conflicts(result.ty, call.ty) else None


def _examples() -> Iterator[Expr]:
    yield ops.sum(ops.tile(const([1, 2, 3]), repeats=[500]))


@lru_cache(maxsize=16)
def constant_calls(budget: Budget) -> RuleSet:
    """The rules that fold, within a budget."""

    def folded(call: Call, ctx: Site) -> Expr | None:
        found: dict[Expr, None] = {}
        return _folded(call, list(found), budget, ctx) if _is_constant(call, ctx, found) else None

    on_literal = Call(op, (first.is_a(*_LITERALS, Tuple), *rest), attrs, ty_args)
    on_unfolded = narrowing(first.is_a(Call), *rest, attrs=attrs)
    return RuleSet(
        rule("constant_call", Named(on_literal, call), folded),
        rule("constant_expression", Named(on_unfolded, call), folded, examples=_examples),
    )


FOLDING = constant_calls(Budget())


def constant_kernel_calls(budget: Budget) -> Rule:
    """The rule that has TVM compile and run a low-level function. No pass has it by default."""
    import_module("termir.formats.tvm")  # without TVM, say so now and not by folding nothing

    def folded(call: Call, ctx: Site) -> Expr | None:
        kernel, args = call.args
        found: dict[Expr, None] = {kernel: None}
        if not (ctx.in_module and isinstance(kernel, GlobalVar) and _is_constant(args, ctx, found)):
            return None
        is_low_level = isinstance(ctx.lookup(kernel), PrimFunc)
        return _folded(call, [*found, call], budget, ctx) if is_low_level else None

    kernel_call = OpFamily("op", ops.call_tir, ops.call_tir_with_grad, ops.call_tir_inplace)
    return rule("constant_kernel_call", Named(kernel_call(*rest, attrs=attrs), call), folded)


@lru_cache(maxsize=16)
def _within(budget: Budget, rules: RuleSet) -> RuleSet:
    replaced = dict(zip(FOLDING, constant_calls(budget)))
    return RuleSet(*[replaced.get(rule, rule) for rule in rules])


def folding_pass(rules: RuleSet, summary: str) -> Callable[..., Strategy]:
    """The function from the options of folding to a pass, for rules that include `FOLDING`."""

    def make(
        max_elements: float = SMALL,
        max_stored: float | None = None,
        max_bytes: float | None = None,
        max_work: float | None = None,
        keep: Selector | Iterable[Selector] = (),
        low_level: bool = False,
    ) -> Strategy:
        require_option("max_elements", max_elements, Real, "a number")
        require_option("max_stored", max_stored, Real | None, "a number of bytes")
        require_option("max_bytes", max_bytes, Real | None, "a number of bytes")
        require_option("max_work", max_work, Real | None, "a number of operations")
        require_option("low_level", low_level, bool, "True or False")
        if max_stored is None:
            max_stored = MAX_STORED if max_elements == SMALL else 0
        budget = Budget(max_elements, max_stored, max_bytes, max_work)
        chosen = rules if budget == Budget() else _within(budget, rules)
        if low_level:
            chosen = RuleSet(chosen, constant_kernel_calls(budget))
        return exempting(keep, chosen) if keep else chosen

    make.__doc__ = summary
    return make


fold_constant = folding_pass(
    RuleSet(FOLDING, constant_alias, project),
    "Compute the pure operator calls on constants, unless that adds to the stored weights.",
)
