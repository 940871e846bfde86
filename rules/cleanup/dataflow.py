"""Passes over dataflow blocks as wholes: making them, dissolving them, and ordering them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from numbers import Integral
from typing import TypeAlias

from termir import Strategy, TermirError, bottom_up, rule, wildcards
from termir.analysis import variables_used
from termir.ir import Binding, BindingBlock, Block, DataflowBlock, Expr, SeqExpr, Tuple, seq
from termir.passes import Site, has_control_flow, require_option
from termir.term import Variable, free_vars

from .bindings import canonicalize_bindings

bindings, code = wildcards("bindings code")

_DISSOLVE = bottom_up(
    rule("dissolve_dataflow", DataflowBlock(bindings), BindingBlock(bindings)), keep_orphans=True
)


def to_non_dataflow() -> Strategy:
    """Turn dataflow blocks into ordinary ones."""
    return _DISSOLVE


def convert_to_dataflow(min_size: int = 2) -> Strategy:
    """Turn each run of at least `min_size` pure bindings into a dataflow block."""
    require_option("min_size", min_size, Integral, "a whole number")
    gather = rule("gather_dataflow", code.is_a(SeqExpr), lambda code: gathered(code, min_size))
    return bottom_up(gather, keep_orphans=True) >> canonicalize_bindings()


def gathered(code: SeqExpr, min_size: int = 1) -> Expr:
    """A run of any length joins a dataflow block next to it."""
    marked = [(type(block) is DataflowBlock, b) for block in code.blocks for b in block.bindings]
    blocks: list[Block] = []
    for is_pure, group in groupby(marked, lambda pair: pair[0] or _flows(pair[1].value)):
        inside, run = zip(*group)
        is_dataflow = is_pure and (len(run) >= min_size or any(inside))
        blocks.append((DataflowBlock if is_dataflow else BindingBlock)(run))
    return seq(blocks, code.body)


def _flows(value: Expr) -> bool:
    return not value.effect and not has_control_flow(value)


def topological_sort(order: str = "depth-first", direction: str = "from-inputs") -> Strategy:
    """Reorder each dataflow block, depth-first or breadth-first, from-inputs or from-outputs."""
    if order not in ("depth-first", "breadth-first"):
        raise TermirError(f'order is "depth-first" or "breadth-first", found {order!r}')
    if direction not in ("from-inputs", "from-outputs"):
        raise TermirError(f'direction is "from-inputs" or "from-outputs", found {direction!r}')

    search = _depth_first if order == "depth-first" else _breadth_first
    forward = direction == "from-inputs"

    @rule(code.is_a(SeqExpr))
    def sort_dataflow(code: SeqExpr, ctx: Site) -> Expr:
        starts: list[Variable]
        if forward:
            starts = [param for function in ctx.functions for param in function.params]
        else:
            plain = [b.value for k in code.blocks if type(k) is BindingBlock for b in k.bindings]
            starts = list(free_vars(Tuple((*plain, code.body))))
        rank = {var: number for number, var in enumerate(starts)}
        blocks = [
            _sorted(block, search, forward, rank) if type(block) is DataflowBlock else block
            for block in code.blocks
        ]
        return SeqExpr(tuple(blocks), code.body)

    return bottom_up(sort_dataflow, keep_orphans=True)


_Edges: TypeAlias = Mapping[Variable, Sequence[Variable]]
_Search: TypeAlias = Callable[[list[Variable], _Edges, _Edges], Iterable[Variable]]
"""From where to start, and what comes just before and just after each variable."""


def _sorted(block: Block, search: _Search, forward: bool, rank: Mapping[Variable, int]) -> Block:
    """A search over the block's variables and the outer ones that it uses.

    `rank` orders the variables that it starts from: the inputs, or the outputs.
    """
    own: dict[Variable, Binding] = {binding.var: binding for binding in block.bindings}
    needs: dict[Variable, Sequence[Variable]] = {var: variables_used(own[var]) for var in own}
    casts: dict[Variable, Variable] = {size: var for var in own for size in own[var].sizes}
    if casts:
        needs = {var: list({casts.get(n, n): None for n in needs[var]}) for var in own}
    users: dict[Variable, list[Variable]] = {var: [] for var in own}
    for var, needed in needs.items():
        for need in needed:
            users.setdefault(need, []).append(var)

    if forward:  # what needs nothing comes first
        starts = [var for var in users if not needs.get(var)]
        starts.sort(key=lambda var: -1 if var in own else rank.get(var, len(rank)))
        return DataflowBlock(tuple([own[v] for v in search(starts, needs, users) if v in own]))
    # The order is reversed at the end, so the last operand must come first.
    starts = sorted([var for var in own if not users[var]], key=lambda var: rank.get(var, -1))
    needs = {var: [need for need in reversed(needs[var]) if need in own] for var in own}
    return DataflowBlock(tuple([own[v] for v in search(starts[::-1], users, needs)])[::-1])


def _breadth_first(starts: list[Variable], before: _Edges, after: _Edges) -> list[Variable]:
    waiting = {node: len(needed) for node, needed in before.items()}
    order = list(starts)
    for done in order:
        for node in after[done]:
            waiting[node] -= 1
            if not waiting[node]:
                order.append(node)
    return order


def _depth_first(starts: list[Variable], before: _Edges, after: _Edges) -> Iterable[Variable]:
    """A node that is reached too soon waits only for what it lacks."""
    order: dict[Variable, None] = {}
    stack = starts[::-1]
    while stack:
        node = stack[-1]
        if node in order:
            stack.pop()
            continue
        for need in before.get(node, ())[::-1]:
            if need not in order and need in before:
                stack.append(need)
        if stack[-1] is node:
            order[stack.pop()] = None
            stack += after[node][::-1]
    return order
