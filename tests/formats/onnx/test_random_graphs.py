"""Random graphs that compute with their own shapes, before and after `simplify`."""

import random

import numpy as np
import pytest

from tests.formats.onnx.support import REFUSALS, floats, onnx, seeds, session, simplified

helper = onnx.helper
SHAPES = [(2, 4, 6), (1, 1, 6), (3, 2, 6), (4, 4, 6), (0, 3, 6), (2, 0, 6), (0, 0, 6)]


class Graph:
    """Grows by steps that onnxruntime accepts on the first of `SHAPES`."""

    def __init__(self, seed):
        self.dice, self.nodes, self.weights = random.Random(seed), [], []
        self.ranks = {"x": 3}
        for _ in range(self.dice.randrange(2, 9)):
            self.grow()

    def model(self, *outputs):
        x = helper.make_tensor_value_info("x", 1, ["n", "m", 6])
        results = [
            helper.make_tensor_value_info(name, 1, [None] * self.ranks[name])
            if name in self.ranks
            else helper.make_tensor_value_info(name, 1, None)
            for name in outputs
        ]
        graph = helper.make_graph(self.nodes, "net", [x], results, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

    def node(self, op_type, *inputs, **attributes):
        names = [x if type(x) is str else self.weight(x) for x in inputs]
        self.nodes.append(helper.make_node(op_type, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def weight(self, value):
        self.weights.append(onnx.numpy_helper.from_array(np.array(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def size(self, x):
        pick = self.dice.choice
        source = pick([x, x, "x"])
        axis = self.dice.randrange(-1, max(self.ranks[source], 1))
        size = self.node("Gather", self.node("Shape", source), axis)
        if self.dice.random() < 0.3:
            other = self.node("Squeeze", self.size(x)) if pick([0, 1]) else pick([1, 2, 3])
            size = self.node(pick(["Add", "Sub", "Mul", "Div"]), size, other)
        return self.node("Unsqueeze", size, [0])

    def sizes(self, x, count):
        numbers = [
            self.dice.choice([-1, 0, 0, 1, 1, 2, 3, 6, None, None, None]) for _ in range(count)
        ]
        if None not in numbers:
            return self.weight(numbers)
        return self.node("Concat", *[self.size(x) if n is None else [n] for n in numbers], axis=0)

    def step(self, x):
        dice, node, rank = self.dice, self.node, self.ranks[x]
        axis, other = dice.randrange(-1, max(rank, 1)), dice.choice(list(self.ranks))
        end = dice.choice([-1, 2, 2**63 - 1])
        steps = [
            *[lambda: node("Reshape", x, self.sizes(x, dice.randrange(1, 6)))] * 8,
            *[lambda: node("Expand", x, self.sizes(x, dice.randrange(1, 5)))] * 2,
            lambda: node("Reshape", x, node("Shape", other)),
            lambda: node("Expand", x, node("Shape", other)),
            lambda: node("Add", x, node("ConstantOfShape", self.sizes(x, dice.randrange(1, 3)))),
            lambda: node("Slice", x, self.sizes(x, 1), self.sizes(x, 1), [axis]),
            lambda: node("Slice", x, [dice.randrange(-2, 3)], [end], [axis], [dice.choice([1, 2])]),
            lambda: node("Slice", x, [-1], [-(2**63) + 1], [axis], [-1]),
            lambda: node(
                "Gather", x, node("Range", 0, node("Squeeze", self.size(x)), 1), axis=axis
            ),
            lambda: node("Unsqueeze", x, [axis]),
            lambda: node("Squeeze", x, [axis]),
            lambda: node("Flatten", x, axis=axis),
            lambda: node("Transpose", x, perm=dice.sample(range(rank), rank) or None),
            lambda: node("Concat", x, other, axis=axis),
            lambda: node("Mul", x, other),
            lambda: node("Mul", x, node("Cast", self.size(other), to=1)),
        ]
        return dice.choice(steps)()

    def grow(self):
        for _ in range(30):
            marks = len(self.nodes), len(self.weights)
            name = self.step(self.dice.choice(list(self.ranks)[-2:]))
            try:
                (result,) = session(self.model(name)).run(None, {"x": floats(*SHAPES[0])})
                if 0 < result.size < 2000:
                    self.ranks[name] = result.ndim
                    return
            except REFUSALS:
                pass
            del self.nodes[marks[0] :], self.weights[marks[1] :]


def check(seed):
    graph = Graph(seed)
    proto = graph.model(list(graph.ranks)[-1])
    saved = simplified(proto)
    assert len(saved.graph.node) <= len(proto.graph.node)
    assert saved.opset_import == proto.opset_import
    before, after = session(proto), session(saved)
    for shape in SHAPES:
        feeds = {"x": floats(*shape)}
        try:
            (expected,) = before.run(None, feeds)
        except REFUSALS:
            continue
        np.testing.assert_array_equal(after.run(None, feeds)[0], expected, strict=True)


@pytest.mark.parametrize("seed", seeds(25))
def test_simplify_keeps_values_and_adds_no_node(seed):
    check(seed)
