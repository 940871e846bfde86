"""Recipes for the operators with subgraphs. A body is grown on the values of its first run."""

from __future__ import annotations

import numpy as np

from .builder import Builder, Value
from .draft import Draft, Like, Operands, Params, recipe
from .graphs import Refused
from .recipes import NOT_SCALAR

_MAX_DEPTH = 2


def _body(d: Draft, *parameters: np.ndarray) -> Builder:
    if d.graph.depth == _MAX_DEPTH:
        raise Refused("subgraphs are nested deeply enough")
    body = Builder(d.dice, d.graph.settings, d.graph)
    body.pool += [body.parameter(array) for array in parameters]
    return body


def _result(body: Builder, like: Value, same_shape: bool = True) -> Value:
    """The latest value that can stand for another."""
    values = [v for v in body.pool if v.is_tensor and (v.dtype, v.rank) == (like.dtype, like.rank)]
    return [like, *(v for v in values if v.shape == like.shape or not same_shape)][-1]


def _last(body: Builder, otherwise: Value) -> Value:
    return [otherwise, *(value for value in body.pool if value.is_tensor)][-1]


def _condition(d: Draft, x: Value) -> Value | Like:
    """At times a test of a size, which an optimiser can decide."""
    if not d.dice.chance(0.3) or not x.rank:
        return Like(d.dice.pick(((), (), (1,))))
    graph = d.graph
    (size,) = graph.apply("Gather", [*graph.apply("Shape", [x]), graph.constant(0)])
    return graph.apply("Equal", [size, graph.constant(graph.size())])[0]


@recipe("If", draws_first=True)
def if_(d: Draft, x: Value) -> Params:
    condition, branches = _condition(d, x), [_body(d), _body(d)]
    d.grow(branches[0])
    results = [_last(branches[0], x), x][: d.dice.between(1, 2)]
    if d.dice.chance(0.7):
        d.grow(branches[1])
    others = [_result(branches[1], result, same_shape=d.opset < 11) for result in results]
    for index, other in enumerate(others):
        if other in branches[0].values:
            others[index] = d.graph.constant(d.graph.array(other.shape, other.dtype))
    graphs = d.dice.shuffled([branches[0].graph(results), branches[1].graph(others)])
    return {
        "cond": condition,
        "then_branch": graphs[0],
        "else_branch": graphs[1],
        "outputs": len(results),
    }


@recipe("Loop", draws_first=True)
def loop(d: Draft, x: Value) -> Params:
    dice, trips = d.dice, d.dice.pick((2, 1, 3, 0))
    state = [x, d.graph.input(d.graph.array(x.shape, x.dtype))] if dice.chance(0.3) else [x]
    body = _body(d, np.array(0), np.array(True), *(value.array for value in state))
    counter, going, *carried = body.inputs
    d.grow(body)
    start = dice.pick((None, np.array(True), np.array(True), Like(()) if trips == 0 else None))
    if start is not None and d.opset > 8 and dice.chance(0.3):
        (going,) = body.apply("Less", [counter, body.constant(1)])
    following = [_result(body, carried[0]), *carried[:-1]]
    scans = [_last(body, counter)] if trips and dice.chance(0.4) else []
    results = [going, *following, *scans]
    graph, initial = body.graph(results), Operands(state)
    return {
        "m": trips,
        "cond": start,
        "v_initial": initial,
        "body": graph,
        "outputs": len(results) - 1,
    }


@recipe("Scan", NOT_SCALAR)
def scan(d: Draft, x: Value) -> Params:
    axis = d.dice.pick((0, d.axis(x.rank)))
    if not x.array.size or d.opset < 9:
        raise Refused("there is nothing to scan")
    item = np.asarray(x.array.take(0, axis))
    state = d.graph.constant(d.graph.array(item.shape, x.dtype))
    body = _body(d, state.array, item)
    body.pool += body.apply(d.dice.pick(("Add", "Mul", "Sub")), body.inputs)
    d.grow(body)
    return {
        "initial_state_and_scan_inputs": Operands([state, x]),
        "body": body.graph([_result(body, body.inputs[0]), _last(body, x)]),
        "num_scan_inputs": 1,
        "outputs": 2,
        "scan_input_axes": [axis] if axis else None,
        "scan_input_directions": d.maybe([1], 0.3),
        "scan_output_directions": d.maybe([1], 0.3),
        "scan_output_axes": d.maybe([-1], 0.3),
    }


@recipe("SequenceMap")
def sequence_map(d: Draft, x: Value) -> Params:
    body = _body(d, x.array)
    d.grow(body)
    return {"body": body.graph([_last(body, x)]), "additional_inputs": [], "outputs": 1}
