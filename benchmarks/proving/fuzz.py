"""Random equations that look right. Each that is proved is then run at large ranks and sizes."""

from random import Random

from termir import Rule, attributes, ops, tensor, wildcards
from termir.prove import prove_rule
from termir.testing import examine_rule

x, y, z, target = wildcards("x y z target")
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
    ops.flatten,
    lambda t: ops.reshape(t, target),
    lambda t: ops.broadcast_to(t, target),
    lambda t: ops.squeeze(t, axis=axes),
    lambda t: ops.expand_dims(t, axis=axes),
    lambda t: ops.expand_dims(t, axis=-1),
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


_TESTS = [
    lambda s, t: s == t,
    lambda s, t: s == t and None not in s,
    lambda s, t: s[-1:] == t[-1:],
    lambda s, t: s[:-1] == t[:-1],
    lambda s, t: len(s) == len(t),
    lambda s, t: len(t) <= len(s),
    lambda s, t: len(s) <= 1,
    lambda s, t: all(s),
    lambda s, t: all(n == 1 for n in t),
    lambda s, t: all(n == 1 for n in t[:-1]),
    lambda s, t: all(n == 1 for a, n in enumerate(s) if a != 0),
    lambda s, t: all(isinstance(n, int) for n in s),
    lambda s, t: all(m in (1, n) for n, m in zip(s[::-1], t[::-1])),
    lambda s, t: [n for n in s if n != 1] == [n for n in t if n != 1],
    lambda s, t: len([n for n in s if n != 1]) <= 1,
]
_SOMETIMES = [
    lambda a, b: ((a + b) - b, x),
    lambda a, b: (a * ops.ones_like(b), x),
    lambda a, b: (ops.sum(a + b), ops.sum(x) + ops.sum(y)),
    lambda a, b: (ops.sum(a * b, axis=-1), x @ y),
    lambda a, b: (ops.flatten(a + b), ops.flatten(x) + ops.flatten(y)),
    lambda a, b: (a + b, x + ops.flatten(y)),
    lambda a, b: (ops.permute_dims(a + b), ops.permute_dims(x) + ops.permute_dims(y)),
    lambda a, b: (ops.flatten(ops.permute_dims(a + b)), ops.flatten(x + y)),
    lambda a, b: (ops.flip(a + b, axis=0), ops.flip(x, axis=0) + y),
    lambda a, b: (ops.reshape(a, ops.shape_of(b)), x),
    lambda a, b: (ops.max(a * 0 + b * 0), ops.sum(x) * 0),
]


def guarded_equation(seed):
    """One that holds for some shapes, under a guard in Python that may or may not ask enough."""
    random = Random(seed)
    first, second, third = random.sample(_TESTS, 3)
    is_either = random.random() < 0.3

    def guard(x, y):
        s, t = x.ty.shape, y.ty.shape
        if s is None or t is None:
            return False
        return (first(s, t) and second(s, t)) or (is_either and third(s, t))

    lhs, rhs = random.choice(_SOMETIMES)(*[tensor(each, dtype="int8") for each in (x, y)])
    return Rule(f"random_{seed}", lhs, rhs, when=guard)


def trial(seed, examples=100):
    """The prover's verdict, without tests; and for a proof, any counterexample that running
    finds."""
    rule = equation(seed) if seed % 3 else guarded_equation(seed)
    proof = prove_rule(rule, examples=0, limit=3_000_000)
    if proof.verdict != "proved":
        return proof.verdict, None
    return proof.verdict, examine_rule(rule, examples=examples, seed=seed).counterexample
