"""`fuse_ops`: operators fuse by kind, as in "TVM: An Automated End-to-End Optimizing Compiler".

    nn.relu(add(matmul(%x, %w), %b))   ==>   @fused(%x, %w, %b)

A node joins its immediate post-dominator, with all that lies between, if their kinds allow:

    contraction, then elementwise       the epilogue of a matmul or a convolution
    elementwise, then anything fusible  the prologue of a reduction, too
    injective, then injective           last, so that contractions have had their choice

Every path from the node meets its post-dominator, so a group has one result and makes no cycle.
"""

from __future__ import annotations

from functools import cache, partial
from heapq import heappop, heappush
from typing import NamedTuple

from termir import Module, Strategy, TermirError, ops
from termir.ir import (
    Attrs,
    Call,
    Expr,
    Function,
    GlobalVar,
    OpKind,
    PrimFunc,
    TensorType,
    Tuple,
    TupleGetItem,
    Var,
)
from termir.term import UnionFind

from .graph import Graph
from .outline import Chooser, Group, exhaustive, partitioning

ELEMENTWISE, BROADCAST, INJECTIVE, REDUCTION, CONTRACTION, OPAQUE = OpKind

MAX_GROUP = 256
"""The most bindings in one function."""

_PRIMITIVE = Attrs.of(Primitive=True)
_BY_NUMBER = {kind.value: kind for kind in OpKind}


def fuse_ops(fuse_opt_level: int = -1) -> Strategy:
    """Fuse operators into primitive functions, by their kinds. Level 0 fuses nothing."""
    if type(fuse_opt_level) is not int or fuse_opt_level < -1:
        raise TermirError(f"fuse_opt_level is an integer from -1 up, found {fuse_opt_level!r}")
    return _fuse_ops(fuse_opt_level != 0)


@cache
def _fuse_ops(enabled: bool) -> Strategy:
    def analysis(module: Module, name: str) -> Chooser | None:
        return partial(fused_groups, module, _weights(module[name])) if enabled else None

    strategy = partitioning("outline_fused", analysis, lift_constants=True)
    return strategy.described("fuse_ops", exhaustive(strategy))


class Region(NamedTuple):
    """All on the way from a node to its immediate post-dominator."""

    between: tuple[int, ...]
    sink: int
    flow: OpKind
    """The most general way in which one of these nodes reads another."""


def fused_groups(module: Module, weights: tuple[Var, ...], graph: Graph) -> list[Group]:
    kinds = _kinds(graph, module, weights)
    regions = _regions(graph, kinds)
    sets, sizes = UnionFind[int](), [1] * len(kinds)
    leader = sets.find  # a group's last node, whose entry in `kinds` becomes the group's
    for is_late in (False, True):
        for node, (between, sink, flow) in regions.items():
            source, target = leader(node), leader(sink)
            if source == target:
                continue
            followers = {source, *map(leader, between)} - {target}
            on_the_way = max([kinds[leader(other)] for other in between], default=ELEMENTWISE)
            size = sizes[target] + sum([sizes[follower] for follower in followers])
            if size <= MAX_GROUP and _fuses(kinds[node], flow, on_the_way, kinds[target], is_late):
                sizes[target] = size
                for follower in followers:
                    sets.union(target, follower)
                    if kinds[follower] is CONTRACTION:
                        kinds[target] = CONTRACTION
    groups = (_worth_a_function(nodes, graph) for nodes in sets.groups(range(len(kinds))).values())
    return [Group(members, _PRIMITIVE) for members in groups if members]


def _fuses(kind: OpKind, flow: OpKind, between: OpKind, sink: OpKind, is_late: bool) -> bool:
    if kind is CONTRACTION:
        return not is_late and flow is ELEMENTWISE and max(between, sink) <= BROADCAST
    if kind <= BROADCAST:
        return flow <= REDUCTION and between <= INJECTIVE and sink <= CONTRACTION
    return kind is INJECTIVE and is_late and max(between, sink) <= INJECTIVE


def _regions(graph: Graph, kinds: list[OpKind]) -> dict[int, Region]:
    """The region of each node that has one which might fuse, in program order."""
    found: dict[int, Region] = {}
    for node in reversed(range(len(kinds))):
        if kinds[node] is OPAQUE or graph.escapes[node] or not graph.users[node]:
            continue
        # Advance the earliest of the paths from the node, until they have all met.
        frontier, seen, flow = [node], {node}, ELEMENTWISE
        between: list[int] = []
        while len(between) < MAX_GROUP:
            between.append(last := heappop(frontier))
            for user in graph.users[last]:
                flow = max(flow, _reading(graph, last, user, kinds[user]))
                if user not in seen:
                    seen.add(user)
                    heappush(frontier, user)
            if len(frontier) == 1:
                found[node] = Region(tuple(between[1:]), frontier[0], flow)
            if len(frontier) == 1 or frontier[0] not in found or len(seen) > MAX_GROUP:
                break
    return dict(reversed(found.items()))


def _reading(graph: Graph, node: int, user: int, kind: OpKind) -> OpKind:
    """A broadcast reads elementwise the operand that has the shape of its result."""
    if kind is BROADCAST and graph.values[user].head is not ops.call_tir:
        given, made = graph.bindings[node].var.ty, graph.bindings[user].var.ty
        if type(given) is TensorType is type(made) and given.shape == made.shape:
            return kind if made.shape is None or None in made.shape else ELEMENTWISE
    return kind


def _kinds(graph: Graph, module: Module, weights: tuple[Var, ...]) -> list[OpKind]:
    """The kind of each node. Aliases and tuples are as plumbing inside a group, or else opaque."""
    kinds = [OPAQUE] * len(graph.values)
    for node in reversed(range(len(kinds))):
        match None if node in graph.fixed else graph.values[node]:
            case Call() as call:
                kinds[node] = _declared(call, module) if call.op is ops.call_tir else call.op.kind
            case TupleGetItem(whole) if whole not in weights:
                kinds[node] = INJECTIVE
            case Var() if not graph.escapes[node]:
                kinds[node] = ELEMENTWISE
            case Tuple() if not graph.escapes[node]:
                is_taken_apart = all(kinds[user] is INJECTIVE for user in graph.users[node])
                kinds[node] = INJECTIVE if is_taken_apart else OPAQUE
    return kinds


def _declared(call: Call, module: Module) -> OpKind:
    """The kind that a low-level function states in its `op_pattern` attribute."""
    callee = module.get(call.args[0].name) if type(call.args[0]) is GlobalVar else None
    stated = callee.attrs.get("op_pattern") if isinstance(callee, PrimFunc | Function) else None
    return _BY_NUMBER.get(stated, OPAQUE) if isinstance(stated, int) else OPAQUE


def _weights(function: Expr) -> tuple[Var, ...]:
    """The parameters after the first `num_input`, whose fields are loaded and not computed."""
    if type(function) is Function and type(count := function.attrs.get("num_input")) is int:
        return function.params[count:]
    return ()


def _worth_a_function(members: list[int], graph: Graph) -> list[int]:
    """The members but for fields of outer tuples, which are passed singly; none, if too few."""
    if len(members) == 1:
        return []
    kinds = [type(graph.values[node]) for node in members]
    if Call not in kinds or kinds.count(Call) + kinds.count(TupleGetItem) < 2:
        return []
    own: dict[Expr, int] = {}
    for node in members:
        value = graph.values[node]
        if type(value) is not TupleGetItem or value.value in own or value.value.interned:
            own[graph.bindings[node].var] = node
    return list(own.values())
