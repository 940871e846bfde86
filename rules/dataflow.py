"""Passes over dataflow blocks as wholes: making them, dissolving them, and ordering them."""

from __future__ import annotations

from collections import deque
from itertools import groupby
from typing import Any

from termir import RuleSet, Strategy, TermirError, bottom_up, rule, wildcards
from termir.ir import Binding, BindingBlock, Block, DataflowBlock, Expr, SeqExpr, Var, seq
from termir.passes import Site, has_control_flow
from termir.term import binders, free_vars

from .bindings import canonicalize_bindings

bindings, code = wildcards("bindings code")

_DISSOLVE = RuleSet(
    rule("dissolve_dataflow", DataflowBlock(bindings), BindingBlock(bindings)), drop_orphans=False
)


def to_non_dataflow() -> RuleSet:
    """Turn dataflow blocks into ordinary ones."""
    return _DISSOLVE


def convert_to_dataflow(min_size: int = 2) -> Strategy:
    """Turn each run of at least `min_size` pure bindings into a dataflow block."""

    @rule(code.is_a(SeqExpr))
    def gather_dataflow(code: SeqExpr) -> Expr:
        """A run of any length joins a dataflow block next to it."""
        marked = [
            (type(block) is DataflowBlock, b) for block in code.blocks for b in block.bindings
        ]
        blocks: list[Block] = []
        for is_pure, group in groupby(marked, lambda pair: pair[0] or _flows(pair[1].value)):
            inside, run = zip(*group)
            is_dataflow = is_pure and (len(run) >= min_size or any(inside))
            blocks.append((DataflowBlock if is_dataflow else BindingBlock)(run))
        return seq(blocks, code.body)

    return bottom_up(RuleSet(gather_dataflow, drop_orphans=False)) >> canonicalize_bindings()


def _flows(value: Expr) -> bool:
    return not value.effect and not has_control_flow(value)


def topological_sort(order: str = "depth-first", direction: str = "from-inputs") -> RuleSet:
    """Reorder each dataflow block, depth-first or breadth-first, from-inputs or from-outputs."""
    if order not in ("depth-first", "breadth-first"):
        raise TermirError(f'order is "depth-first" or "breadth-first", found {order!r}')
    if direction not in ("from-inputs", "from-outputs"):
        raise TermirError(f'direction is "from-inputs" or "from-outputs", found {direction!r}')

    @rule(DataflowBlock(bindings))
    def sort_block(bindings: tuple[Binding, ...], ctx: Site) -> Block:
        params = [param for function in ctx.functions for param in function.params]
        forward = direction == "from-inputs"
        return DataflowBlock(sorted_bindings(bindings, order == "depth-first", forward, params))

    return bottom_up(RuleSet(sort_block, drop_orphans=False))


def sorted_bindings(
    bindings: tuple[Binding, ...], depth_first: bool, forward: bool, inputs: list[Var]
) -> tuple[Binding, ...]:
    """Kahn's algorithm, over the bindings and the outer variables that they use."""
    owners = {var: binding for binding in bindings for var in binders(binding)}
    needs: dict[Any, list[Any]] = {var: [] for var in inputs}
    for binding in bindings:
        needs[binding] = list({owners.get(var, var): None for var in free_vars(binding)})
    users: dict[Any, list[Any]] = {node: [] for node in needs}
    for binding in bindings:
        for need in needs[binding]:
            users.setdefault(need, []).append(binding)
    before, after = (needs, users) if forward else (users, needs)
    waiting = {node: len(before.get(node, ())) for node in users}
    # Going backward the list is reversed at the end, so the last operand must come first.
    step = -1 if depth_first == forward else 1
    ready = deque([node for node in users if not waiting[node]][::step])
    done = []
    while ready:
        done.append(ready.pop() if depth_first else ready.popleft())
        for node in after.get(done[-1], [])[::step]:
            waiting[node] -= 1
            if not waiting[node]:
                ready.append(node)
    return tuple(node for node in done[:: 1 if forward else -1] if isinstance(node, Binding))
