"""Verdicts: right rules are proved, and no wrong one is, however narrow its fault."""

import runpy

import numpy as np
import pytest

from benchmarks.wrong_rules import RULES
from termir import (
    RuleSet,
    TermirError,
    attributes,
    const,
    function,
    ops,
    rule,
    run,
    together,
    var,
    wildcards,
)
from termir.ir import If, OpKind, TensorType, constant, dtypes, operator, tensor, uniform
from termir.prove import elementwise, prove, prove_rule
from termir.testing import same_value

x, y, z, w, c, s, t, n, m = wildcards("x y z w c s t n m")
p, q = attributes("p q")
not_, relu, permute, pad = ops.logical_not, ops.nn.relu, ops.permute_dims, ops.nn.pad


def integer(x):
    return dtypes.is_integer(x.ty.dtype)


def by_z3(lhs, rhs, **options):
    """The verdict without the tests that come first, and that would find most faults."""
    return prove_rule(rule("r", lhs, rhs, **options), examples=0)


def transposes(x, p, q):
    return permute(x, axes=[p[i] for i in q])


def matrix(pattern):
    return tensor(pattern, ndim=2)


TRANSPOSES = permute(permute(x, axes=p), axes=q)
BOOL, X = tensor(x, dtype="bool"), tensor(x, dtype="float32")
REALS = {"exact": False}

PAIRS = ops.take(ops.reshape(x, s).named(y), 1, axis=-1)
IN_PAIRS = (y.shape == x.shape[:-1].concat([x.shape[-1] // 2, 2])) & (x.shape[-1] % 2 == 0)
VECTOR = tensor(constant(c), ndim=1, dtype="int64")


def moves_only_ones(shape, axes):
    moved = [axis for axis in axes if shape[axis] != 1]
    return moved == sorted(moved)


def keeps_sizes(shape, axes):
    return [shape[axis] for axis in axes] == list(shape)


def flat_if(test):
    return lambda x, p: ops.flatten(x) if test(x.ty.shape, p) else None


def counts_up(start):
    def guard(x, c):
        size = len(c.data)
        return x.ty.shape[0] == size + start and np.array_equal(c.data, np.arange(size))

    return guard


def is_doubled(table):
    data = table.data
    return data.shape == (4,) and data[..., :2].tobytes() == data[..., 2:].tobytes()


def doubled(start, step):
    half = ops.cos(ops.strided_slice(c, [0], [start], [start + 2 * step], [step]))
    return ops.concat([half, half])


def quantised_again(dtype):
    scale, zero = tensor(constant(c), ndim=0, dtype="float32"), tensor(z, ndim=0, dtype=dtype)
    return ops.quantize(ops.dequantize(tensor(x, dtype=dtype), scale, zero), c, z, out_dtype="int8")


DOUBLED = constant(c).where(is_doubled)
BY_ITS_ROOT = ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + 1)
pool = ops.nn.max_pool2d

RIGHT = {
    "one": (x * 1, x, {}),
    "signs": (ops.negative(-x), x, {}),
    "relu": (relu(relu(X)), relu(x), {}),
    "8 bits": (ops.maximum(ops.maximum(x, y), z), ops.maximum(x, ops.maximum(y, z)), {}),
    "morgan": (not_(ops.logical_and(BOOL, y)), ops.logical_or(not_(x), not_(y)), {}),
    "ring": (x * y + x * z, x * (y + z), {"when": integer}),
    "constants": ((x + constant(c)) - y, (x - y) + c, {"when": integer}),
    "a constant's value": (X * constant(c), x, {"when": lambda c: not c.ty.ndim and c.data == 1}),
    "a scalar formula": (X * tensor(c, ndim=0), x + x, {"when": c.scalar == 2}),
    "reals": ((X / y) / z, x / (y * z), REALS),
    "exp": (ops.exp(x) * ops.exp(y), ops.exp(x + y), REALS),
    "log": (ops.log(x) + ops.log(y), ops.log(x * y), REALS),
    "sqrt": (x / ops.sqrt(y), x * ops.rsqrt(y), REALS),
    "an odd function": (ops.erf(x - y), -ops.erf(y - x), REALS),
    "an even function": (ops.cos(x - y), ops.cos(y - x), REALS),
    "within": (x * (ops.erf(x / 1.4142135) + 1) * 0.5, ops.nn.gelu(x), {"within": 1e-6}),
    "transposes": (TRANSPOSES, transposes, {}),
    "transposes as data": (TRANSPOSES, permute(x, axes=p[q]), {}),
    "pads": (
        pad(pad(X, pad_width=p), pad_width=q),
        pad(x, pad_width=p + q),
        {"when": (p >= 0) & (q >= 0)},
    ),
    "reshapes": (ops.reshape(ops.reshape(x, s), t), ops.reshape(x, t), {}),
    "equal sizes": (
        (X + y) - y,
        x,
        {"when": lambda x, y: None not in x.ty.shape and x.ty.shape == y.ty.shape, **REALS},
    ),
    "sums": (ops.sum(-x, axis=p), -ops.sum(x, axis=p), {"when": integer}),
    "a reflected sum": (ops.sum(ops.flip(matrix(x), axis=0)), ops.sum(x), REALS),
    "products": ((matrix(x) @ matrix(y)) @ matrix(z), x @ (y @ z), REALS),
    "einsum": (
        ops.einsum([x, y], subscripts="ij,kj->ik"),
        ops.sum(ops.expand_dims(x, 1) * y, 2),
        REALS,
    ),
    "a split range": (
        ops.concat([tensor(x, shape=[m, n]), y], axis=1) @ ops.concat([tensor(z, shape=[n, s]), w]),
        x @ z + y @ w,
        REALS,
    ),
    "a short attribute": (
        ops.nn.conv2d(-X, w, padding=1),
        -ops.nn.conv2d(x, w, padding=(1, 1)),
        REALS,
    ),
    "softmax": (ops.exp(x) / ops.sum(ops.exp(x), -1, True), ops.nn.softmax(x), REALS),
    "a list that is only joined": (
        ops.concat([*s, ops.concat([x, *t], axis=p)], axis=p),
        ops.concat([*s, x, *t], axis=p),
        {},
    ),
    "a bias as a vector": (
        X + constant(c),
        x + ops.flatten(c),
        {"when": (c.shape[:-1] == 1) & (c.ndim <= x.ndim) & (c.ndim > 0)},
    ),
    "a transposition of ones": (ops.flatten(permute(x, axes=p)), flat_if(moves_only_ones), {}),
    "pairs of features": (PAIRS, ops.strided_slice(x, [-1], [1], [2**62], [2]), {"when": IN_PAIRS}),
    "every position": (ops.take(x, VECTOR, axis=0), x, {"when": counts_up(0)}),
    "a doubled table": (ops.cos(DOUBLED), doubled(0, 1), {}),
    "a remainder": (ops.mod(ops.mod(x, y), y), ops.mod(x, y), {"when": integer}),
    "a sum over its count": (
        ops.sum(tensor(x, shape=[m, 64], dtype="float32"), axis=1) / 64,
        ops.mean(x, axis=1),
        REALS,
    ),
    "a norm of any dtype": (ops.nn.rms_norm(x, y, epsilon=1.0), x * BY_ITS_ROOT * y, REALS),
    "a norm over two axes": (
        ops.nn.layer_norm(matrix(x), y, z, axes=[0, 1], epsilon=1.0),
        (x - ops.mean(x)) / ops.sqrt(ops.variance(x) + 1) * y + z,
        REALS,
    ),
    "a least element": (-ops.max(-X, axis=p), ops.min(x, axis=p), {}),
    "a pool of relu": (pool(relu(X), pool_size=2), relu(pool(x, pool_size=2)), {}),
    "quantised again": (quantised_again("int8"), x, {"when": c.scalar > 0, **REALS}),
    "two roots": (together(ops.negative(-X), x * 1), together(x, x), {}),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rule_is_proved(name):
    lhs, rhs, options = RIGHT[name]
    proof = by_z3(lhs, rhs, **options)
    assert (proof.verdict, proof.limits) == ("proved", ()), proof


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("op", [ops.cos, ops.sin, ops.tan, ops.atan, ops.asinh, ops.erf], ids=str)
def test_a_parity_is_proved_just_if_the_evaluator_shows_it(op, sign):
    a = const(0.5)
    holds = run(function([], op(-a))) == run(function([], op(a) * sign))
    assert by_z3(op(-X), op(x) * sign, **REALS).verdict == ("proved" if holds else "refuted")


def doubled_unless(condition):
    return lambda x: x if condition(x) else x + x


NARROW = {
    "one dtype": (x + x, x, {"when": lambda x: x.ty.dtype in ("bool", "uint64")}),
    "an 8-bit float": (x * 2 / 2, x, {"when": lambda x: x.ty.dtype == "float8_e4m3fn"}),
    "a 4-bit integer": (x * 4 * 4 + x, x, {"when": lambda x: x.ty.dtype in ("int4", "int8")}),
    "one rank": (x * 2, doubled_unless(lambda x: x.ty.ndim == 11), {}),
    "one size": (x * 2, doubled_unless(lambda x: x.ty.shape == (377,)), {}),
    "no element": (x * 2, lambda x: ops.flatten(x) if x.ty.shape == (0, 3) else x + x, {}),
    "an unknown size": (
        x + ops.zeros_like(y),
        x,
        {"when": lambda x, y: integer(x) and x.ty.shape == y.ty.shape},
    ),
    "an unknown rank": (x * 2, doubled_unless(lambda x: x.ty.shape is None), {}),
    "a symbolic size": (
        tensor(x, ndim=1) * 2,
        doubled_unless(lambda x: type(x.ty.shape[0]) is not int),
        {},
    ),
    "one element": (ops.where(ops.equal(x, 123456789), x + 1, x), x, {"when": integer}),
    "one constant": (x * constant(c), x, {"when": lambda c: c.ty.ndim == 0 and c.data in (1, 77)}),
    "even constants": (ops.bitwise_and(x * constant(c), 1), ops.bitwise_and(x, 1), {}),
    "one attribute": (ops.nn.leakyrelu(x, alpha=p), x, {"when": lambda p: p in (1.0, 0.3)}),
    "one permutation": (
        TRANSPOSES,
        lambda x, p, q: transposes(x, q, p) if p == (3, 0, 2, 1) else transposes(x, p, q),
        {},
    ),
    "a later axis": (
        ops.flip(ops.flip(x, axis=p), axis=q),
        x,
        {"when": lambda p, q: p == q or p == 4},
    ),
    "a tile that adds an axis": (
        ops.tile(ops.flip(x, axis=p), repeats=q),
        ops.flip(ops.tile(x, repeats=q), axis=p),
        {},
    ),
    "a crop": (pad(pad(X, pad_width=p), pad_width=q), pad(x, pad_width=p + q), {}),
    "a broadcast": (x * uniform(1), x, {}),
    "equal operands": (x - y, lambda x, y: x if x is y else x + -y, {"when": integer}),
    "a zero divisor": (X * y, (x * y * y) / y, REALS),
    "a branch that is not taken": (ops.where(x > 0, ops.log(x), 0), ops.log(x), REALS),
    "an empty sum": (ops.mean(matrix(X), 1) * 0, ops.sum(x, 1) * 0 + 1, REALS),
    "a symbolic size that is 0": (
        ops.size(tensor(x, ndim=1)) > 0,
        lambda: const(True),
        {"when": lambda x: bool(x.ty.shape[0])},
    ),
    "a transposition of equal sizes": (ops.flatten(permute(x, axes=p)), flat_if(keeps_sizes), {}),
    "a bias along the first axis": (
        matrix(X) + matrix(constant(c)),
        x + ops.flatten(c),
        {"when": c.shape[1:] == 1},
    ),
    "the other feature": (PAIRS, ops.strided_slice(x, [-1], [0], [2**62], [2]), {"when": IN_PAIRS}),
    "all but the last position": (ops.take(x, VECTOR, axis=0), x, {"when": counts_up(1)}),
    "two remainders": (ops.mod(ops.floor_mod(X, y), y), ops.mod(x, y), REALS),
    "one way to split operands": (
        ops.subtract(*s, *t),
        ops.subtract(*t, *s),
        {"when": lambda: True},
    ),
    "one of two tests": (
        (tensor(x, dtype="int8") + y) - y,
        x,
        {"when": lambda x, y: y.ty.ndim == 0 or y.ty.ndim == 1 == x.ty.ndim},
    ),
    "a sum over another count": (
        ops.sum(tensor(x, shape=[p, q], dtype="float32"), axis=1) / 64,
        ops.mean(x, axis=1),
        {"when": (q == 64) | (q == 65), **REALS},
    ),
    "the least integer": (-ops.max(-tensor(x, shape=[2], dtype="int8")), ops.min(x), {}),
    "quantised by no scale": (quantised_again("int8"), x, {"when": c.scalar >= 0, **REALS}),
    "quantised with a sign": (quantised_again("uint8"), ops.astype(x, dtype="int8"), REALS),
    "a constant too far off": (x * ops.sigmoid(x * 1.702), ops.nn.gelu(x), {"within": 1e-6}),
}


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_fault_is_refuted(name):
    lhs, rhs, options = NARROW[name]
    proof = by_z3(lhs, rhs, **options)
    assert proof.verdict == "refuted", proof
    found = proof.counterexample
    if found.kind == "value":
        assert not same_value(found.case.run().value, found.case.run(found.after).value)


def hiding_an_error(x):
    try:
        return len(x.ty.shape) > 0 and x.ty.shape[0] > 10**12
    except TypeError:
        return False


def collecting(x):
    seen = []
    return len([seen.append(size) for size in x.ty.shape]) and len(seen) > 40


def twice_through(x):
    sizes = (size for size in x.ty.shape)
    return x.ty.ndim > 40 and all(n == 1 for n in sizes) and all(n == 2 for n in sizes)


HIDDEN = {
    "an error": hiding_an_error,
    "a side effect": collecting,
    "a spent iterator": twice_through,
    "a text": lambda x: f"{x.ty.shape}" == "(123, 456)",
    "a function in C": lambda x: np.prod(x.ty.static_shape or 1) > 10**12,
    "a class": lambda x: "Instantiate" in (type(term).__name__ for term in [x]),
    "an operator": lambda x: x.head is ops.cumsum,
    "a device": lambda x: x.ty.vdevice is not None,
    "no source": eval("lambda x: x.ty.shape == (123, 456)"),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_nothing_that_python_looks_at_goes_unseen(name):
    assert by_z3(X * 2, doubled_unless(HIDDEN[name])).verdict != "proved"


@pytest.mark.parametrize("rhs", [doubled(1, 1), doubled(0, 2)])
def test_a_doubled_table_does_not_equal_its_other_parts(rhs):
    assert by_z3(ops.cos(DOUBLED), rhs).verdict != "proved"


def test_a_source_that_has_changed_is_not_trusted(tmp_path):
    path, text = tmp_path / "guard.py", "guard = lambda x: x.ty.shape == (123, 456)\n"
    path.write_text("guard = lambda x: False\n")
    exec(compile(text, str(path), "exec"), names := {})
    assert by_z3(X * 2, doubled_unless(names["guard"])).verdict != "proved"


def test_a_source_that_is_edited_between_proofs_is_still_followed(tmp_path):
    path = tmp_path / "guard.py"
    path.write_text("guard = lambda c: not c.ty.ndim and c.data == 1\n")
    when = runpy.run_path(str(path))["guard"]
    assert by_z3(X * constant(c), x, when=when).verdict == "proved"
    path.write_text("")
    assert by_z3(constant(c) * X, x, when=lambda c: when(c) and when(c)).verdict == "proved"


@pytest.mark.parametrize("pair", RULES[::4], ids=lambda pair: pair.wrong.name)
def test_a_rule_of_the_benchmark_is_not_proved_even_without_tests(pair):
    assert prove_rule(pair.wrong, examples=0, limit=3_000_000).verdict != "proved"


def by_a_loop(x, p, q):
    axes = []
    for axis in q:
        axes += [p[axis]]
    return permute(x, axes=axes)


@pytest.mark.parametrize(
    ("lhs", "rhs", "limits", "words"),
    [
        (TRANSPOSES, by_a_loop, ("rank",), "rank up to 4"),
        (-ops.concat([*x]), lambda x: ops.concat([-part for part in x]), ("operands",), "up to 3"),
        (ops.stack([X, *s]), ops.stack([x * 1, *s]), ("operands",), "up to 3"),
        (ops.abs(tensor(x, dtype={"complex64", "int8"}) * 1), ops.abs(x), ("dtypes",), "complex64"),
    ],
)
def test_a_bounded_rule_has_its_limits(lhs, rhs, limits, words):
    proof = by_z3(lhs, rhs)
    assert (proof.verdict, proof.limits) == ("bounded", limits) and words in proof.scope


def test_what_is_not_followed_is_proved_on_instances():
    proof = by_z3(X * 2, eval("lambda x: x + x"))
    assert proof.verdict == "bounded" and "sizes" in proof.limits and "source" in proof.reason


def test_wide_division_is_proved_for_few_bits():
    wide = rule(
        "r",
        (x / y) * y + ops.mod(x, y),
        ops.where(ops.equal(y, 0), y, x),
        when=lambda x: x.ty.dtype in ("int8", "int64"),
    )
    proof = prove_rule(wide, examples=0, limit=1_000_000)
    assert (proof.verdict, proof.limits) == ("bounded", ("dtypes",)) and "not int64" in proof.scope


def test_unusual_dtypes_are_matched_only_by_rules_that_ask():
    term = var("a", (2,), "complex64") * 1
    assert RuleSet(rule("r", x * 1, x))(term) is term
    assert RuleSet(rule("r", tensor(x, dtype="complex64") * 1, x))(term) is not term


@pytest.mark.parametrize(
    ("unsettled", "options", "reason"),
    [
        (rule("r", x * 1, x, when=lambda: False), {}, "never fires"),
        (rule("r", ops.sort(ops.sort(x)), ops.sort(x)), {}, "sort"),
        (rule("r", X * 1, x), {"limit": 10}, "gave up"),
        (rule("r", ops.abs(ops.exp(X)), ops.exp(x)), {}, "the evaluator does not"),
        (rule("r", If(c, x, x), x), {}, "not modelled"),
    ],
)
def test_what_is_not_shown_is_unknown(unsettled, options, reason):
    proof = prove_rule(unsettled, examples=0, **options)
    assert (proof.verdict, proof.scope) == ("unknown", "")
    assert reason in proof.reason


def test_a_users_meaning_counts_only_if_it_agrees_with_numpy():
    @operator("test.prove.twice", kind=OpKind.ELEMENTWISE)
    def twice(x: TensorType):
        return x

    twice.meaning(lambda x: x + x)
    twice.define("smt")(elementwise(lambda numbers, x: x))
    proof = by_z3(twice(X), x, exact=False)
    assert proof.verdict == "unknown" and "SMT meaning of test.prove.twice is wrong" in proof.reason

    twice.define("smt")(elementwise(lambda numbers, x: numbers.add(x, x)))
    assert by_z3(twice(x), x + x).verdict == "proved"
    assert by_z3(twice(x), x).verdict == "refuted"


def test_tests_come_first():
    (proof,) = prove(RuleSet(rule("r", ops.sort(x), x)))
    assert proof.verdict == "refuted"


def test_only_rules_are_taken():
    with pytest.raises(TermirError, match="expected a rule"):
        prove(const(1))
