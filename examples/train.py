"""Train a small network to tell the inside of a circle from its outside.

`gradient` writes the backward pass, and `termir.run` runs it: python examples/train.py
"""

import numpy as np

import termir
from termir import Module, ops
from termir.ir import SizeVar, function

SHAPES = {"w1": (2, 16), "b1": (16,), "w2": (16, 2), "b2": (2,)}


def network():
    """`main(points, labels, *weights)` returns the loss and the predicted classes."""
    batch = SizeVar("batch")
    points, labels = termir.var("points", (batch, 2)), termir.var("labels", (batch,), "int64")
    w1, b1, w2, b2 = weights = [termir.var(name, shape) for name, shape in SHAPES.items()]
    scores = ops.tanh(points @ w1 + b1) @ w2 + b2
    loss = ops.nn.nll_loss(ops.nn.log_softmax(scores), labels)
    result = termir.ir.Tuple((loss, ops.argmax(scores, axis=1)))
    return Module({"main": function([points, labels, *weights], result)})


def samples(random, count):
    points = random.uniform(-2, 2, (count, 2)).astype("float32")
    return points, (np.hypot(*points.T) < 1.5).astype("int64")


def train(steps=400, rate=0.5):
    """The share of unseen points that the trained network gets right."""
    module = termir.get_pass("gradient", func_name="main", require_grads=list(SHAPES))(network())
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape).astype("float32") for shape in SHAPES.values()]
    for step in range(steps):
        batch = samples(random, 64)
        (loss, _), gradients = termir.run(module, *batch, *weights, entry="main_adjoint")
        weights = [weight - rate * gradient for weight, gradient in zip(weights, gradients)]
        if step % 100 == 0:
            print(f"step {step}: loss {loss:.3f}")
    points, labels = samples(random, 1000)
    _, predicted = termir.run(module, points, labels, *weights)
    return np.mean(predicted == labels)


if __name__ == "__main__":
    print(f"accuracy {train():.1%}")
