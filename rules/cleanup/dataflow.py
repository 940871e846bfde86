"""Passes over dataflow blocks as wholes: making them, dissolving them, and ordering them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from numbers import Integral
from typing import TypeAlias

from termir import Strategy, TermirError, bottom_up, innermost, rule, wildcards
from termir.analysis import variables_used
from termir.ir import Binding, BindingBlock, Block, DataflowBlock, Expr, SeqExpr, Tuple, seq
from termir.passes import Site, has_control_flow, require_option
from termir.term import Term, free_vars

from .bindings import canonicalize_bindings

bindings, code = wildcards("bindings code")

_DISSOLVE = innermost(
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

    depth_first, forward = order == "depth-first", direction == "from-inputs"

    @rule(code.is_a(SeqExpr))
    def sort_dataflow(code: SeqExpr, ctx: Site) -> Expr:
        starts: list[Term]
        if forward:
            starts = [param for function in ctx.functions for param in function.params]
        else:
            plain = [b.value for k in code.blocks if type(k) is BindingBlock for b in k.bindings]
            starts = list(free_vars(Tuple((*plain, code.body))))
        rank = {var: number for number, var in enumerate(starts)}
        blocks = [
            sorted_block(block, depth_first, forward, rank)
            if type(block) is DataflowBlock
            else block
            for block in code.blocks
        ]
        return SeqExpr(tuple(blocks), code.body)

    return bottom_up(sort_dataflow, keep_orphans=True)


def sorted_block(
    block: Block, depth_first: bool, forward: bool, rank: Mapping[Term, int]
) -> DataflowBlock:
    """A search over the bindings and the outer variables that they use.

    `rank` orders the variables that it starts from: the inputs, or the outputs.
    """
    owners: dict[Term, Term] = {v: b for b in block.bindings for v in (b.var, *b.sizes)}
    needs: dict[Term, list[Term]] = {
        b: list({owners.get(var, var): None for var in variables_used(b)}) for b in block.bindings
    }
    users: dict[Term, list[Term]] = {binding: [] for binding in needs}
    for binding, needed in needs.items():
        for need in needed:
            users.setdefault(need, []).append(binding)
    before, after = (needs, users) if forward else (users, needs)
    if not forward:
        users = {binding: users[binding] for binding in needs}
    starts = [node for node in users if not before.get(node)]
    if forward:  # what needs nothing comes first
        starts.sort(key=lambda node: -1 if node in needs else rank.get(node, len(rank)))
    else:  # the list is reversed at the end, so the last operand must come first
        starts.sort(key=lambda b: rank.get(b.var, -1) if isinstance(b, Binding) else -1)
        starts, after = starts[::-1], {b: [n for n in needs[b][::-1] if n in needs] for b in needs}
    done = (_depth_first if depth_first else _breadth_first)(starts, before, after)
    bindings = [node for node in done if isinstance(node, Binding)]
    return DataflowBlock(tuple(bindings if forward else reversed(bindings)))


_Edges: TypeAlias = Mapping[Term, list[Term]]


def _breadth_first(starts: list[Term], before: _Edges, after: _Edges) -> list[Term]:
    waiting = {node: len(needed) for node, needed in before.items()}
    order = list(starts)
    for done in order:
        for node in after.get(done, ()):
            waiting[node] -= 1
            if not waiting[node]:
                order.append(node)
    return order


def _depth_first(starts: list[Term], before: _Edges, after: _Edges) -> list[Term]:
    """A node that is reached too soon waits only for what it lacks."""
    order: dict[Term, None] = {}
    stack = starts[::-1]
    while stack:
        node = stack.pop()
        if node not in order:
            lacking = [n for n in before.get(node, ()) if n not in order and n in before]
            if not lacking:
                order[node] = None
            stack += [node, *lacking[::-1]] if lacking else after.get(node, [])[::-1]
    return list(order)
