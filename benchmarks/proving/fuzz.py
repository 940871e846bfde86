"""Random equations that look right. Each that is proved is then run at large ranks and sizes."""

from random import Random

from termir import Rule, attributes, ops, tensor, wildcards
from termir.prove import prove_rule
from termir.testing import examine_rule

x, y, z = wildcards("x y z")
axis, axes, order, widths = attributes("axis axes order widths")

_UNARY = [
    *(ops.negative, ops.abs, ops.nn.relu, ops.square),
    lambda t: t * 2,
    lambda t: t + 1,
    lambda t: ops.flip(t, axis=axis),
    lambda t: ops.flip(t, axis=-1),
    lambda t: ops.permute_dims(t, axes=order),
    lambda t: ops.permute_dims(t),
    lambda t: ops.expand_dims(t, axis=0),
    lambda t: ops.sum(t, axis=axes, keepdims=True),
    lambda t: ops.sum(t, axis=-1),
    lambda t: ops.mean(t, axis=0, keepdims=True),
    lambda t: ops.max(t, axis=-1, keepdims=True),
    lambda t: ops.nn.pad(t, pad_width=widths),
    lambda t: ops.strided_slice(t, [0], [1], [7]),
    lambda t: ops.strided_slice(t, [-1], [0], [99], [2]),
    lambda t: ops.repeat(t, repeats=2, axis=0),
    lambda t: ops.tril(t),
]
_BINARY = [
    *(ops.add, ops.subtract, ops.multiply, ops.maximum, ops.matmul),
    lambda a, b: ops.concat([a, b], axis=0),
    lambda a, b: ops.concat([a, b], axis=-1),
]


def equation(seed):
    """Two operators exchanged, one distributed over another, or one that does nothing twice."""
    random = Random(seed)
    (f, g), (h, k) = random.sample(_UNARY, 2), random.choices(_BINARY, k=2)
    rank = random.choice([{}, {}, {"ndim": 2}])
    dtype, exact = random.choice([("float32", True), ("float32", False), ("int8", True)])
    a, b, c = (tensor(each, dtype=dtype, **rank) for each in (x, y, z))
    lhs, rhs = random.choice(
        [
            (f(g(a)), g(f(x))),
            (f(g(a)), g(f(x))),
            (f(h(a, b)), h(f(x), f(y))),
            (h(f(a), f(b)), f(h(x, y))),
            (f(h(a, b)), h(f(x), y)),
            (f(f(a)), random.choice([x, f(x)])),
            (h(k(a, b), c), random.choice([k(h(x, z), h(y, z)), k(x, h(y, z))])),
        ]
    )
    return Rule(f"random_{seed}", lhs, rhs, exact=exact)


def trial(seed, examples=100):
    """The prover's verdict, without tests; and for a proof, any counterexample that running
    finds."""
    rule = equation(seed)
    proof = prove_rule(rule, examples=0, limit=3_000_000)
    if proof.verdict != "proved":
        return proof.verdict, None
    return proof.verdict, examine_rule(rule, examples=examples, seed=seed).counterexample
