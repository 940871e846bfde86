"""Verdicts: right rules are proved, and no wrong one is, however narrow its fault."""

import numpy as np
import pytest

from benchmarks.wrong_rules import RULES
from termir import RuleSet, TermirError, const, ops, rule, wildcards
from termir.ir import If, OpKind, TensorType, constant, dtypes, operator, tensor, uniform
from termir.prove import elementwise, prove, prove_rule
from termir.testing import same_value

x, y, z, c, p, q, s, t = wildcards("x y z c p q s t")
not_, relu, permute = ops.logical_not, ops.nn.relu, ops.permute_dims


def integer(x):
    return dtypes.is_integer(x.ty.dtype)


def by_z3(lhs, rhs, **options):
    """The verdict without the tests that come first, and that would find most faults."""
    return prove_rule(rule("r", lhs, rhs, **options), examples=0)


def transposes(x, p, q):
    return permute(x, axes=[p[i] for i in q])


def slices(x, p, q, s, t):
    (a,), (b,), (c,), (d,) = ([bound.value for bound in part.fields] for part in (p, q, s, t))
    if min(a, b, c, d) >= 0:
        return ops.strided_slice(x, [0], [a + c], [min(b, a + d)])


TRANSPOSES = permute(permute(x, axes=p), axes=q)
SLICES = ops.strided_slice(ops.strided_slice(x, [0], p, q), [0], s, t)
BOOL = tensor(x, dtype="bool")

RIGHT = {
    "one": (x * 1, x, {}, "bit for bit; every dtype: all shapes"),
    "signs": (ops.negative(-x), x, {}, "every dtype: all shapes"),
    "relu": (relu(relu(x)), relu(x), {}, "every dtype: all shapes"),
    "morgan": (
        not_(ops.logical_and(BOOL, y)),
        ops.logical_or(not_(x), not_(y)),
        {},
        "bool: all shapes",
    ),
    "ring": (x * y + x * z, x * (y + z), {"when": integer}, "integers: all shapes"),
    "constants": ((x + constant(c)) - y, (x - y) + c, {"when": integer}, "any constants"),
    "reals": (
        (x / y) / z,
        x / (y * z),
        {"exact": False, "when": lambda x: "float" in x.ty.dtype},
        "over the reals",
    ),
    "transposes": (TRANSPOSES, transposes, {}, "every dtype: rank <= 4 with all sizes"),
    "reshapes": (
        ops.reshape(ops.reshape(x, s), t),
        ops.reshape(x, t),
        {},
        "rank <= 4 with symbolic",
    ),
    "slices": (SLICES, slices, {}, "rank <= 4 with sizes {1, 2}"),
    "sums": (
        ops.sum(-x, axis=p),
        -ops.sum(x, axis=p),
        {"when": integer},
        "with sizes {0, 1, 2, 3}",
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_rule_is_proved_in_its_scope(name):
    lhs, rhs, options, scope = RIGHT[name]
    proof = by_z3(lhs, rhs, **options)
    assert proof.verdict in ("proved", "bounded"), proof
    assert scope in proof.scope


def doubled_unless(condition):
    return lambda x: x if condition(x) else x + x


NARROW = {
    "one dtype": (x + x, x, {"when": lambda x: x.ty.dtype in ("bool", "uint64")}),
    "one rank": (x * 2, doubled_unless(lambda x: x.ty.ndim == 6), {}),
    "one size": (x * 2, doubled_unless(lambda x: x.ty.shape == (37,)), {}),
    "no element": (x * 2, lambda x: ops.flatten(x) if x.ty.shape == (0, 3) else x + x, {}),
    "one element": (ops.where(ops.equal(x, 123456789), x + 1, x), x, {"when": integer}),
    "one constant": (x * constant(c), x, {"when": lambda c: c.ty.ndim == 0 and c.data in (1, 77)}),
    "even constants": (
        ops.bitwise_and(x * constant(c), 1),
        ops.bitwise_and(x, 1),
        {"when": integer},
    ),
    "a tolerance": (
        x * constant(c),
        x,
        {"when": lambda c: c.ty.ndim == 0 and np.isclose(float(c.data), 1)},
    ),
    "one attribute": (
        ops.nn.leakyrelu(x, alpha=p),
        x,
        {"when": lambda p: p in (1.0, 0.3)},
    ),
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
    "a broadcast": (x * uniform(1), x, {}),
    "equal operands": (x - y, lambda x, y: x if x is y else x + -y, {"when": integer}),
    "a negative bound": (
        ops.strided_slice(x, [0], p, q),
        x,
        {"when": lambda p, q: p.fields[0].value == 0 and q.fields[0].value not in (2, 1)},
    ),
    "a zero divisor": (
        x * y,
        (x * y * y) / y,
        {"exact": False, "when": lambda x: x.ty.dtype == "float32"},
    ),
}


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_fault_is_refuted(name):
    lhs, rhs, options = NARROW[name]
    proof = by_z3(lhs, rhs, **options)
    assert proof.verdict == "refuted", proof
    found = proof.counterexample
    if found.kind == "value":
        assert not same_value(found.case.run().value, found.case.run(found.after).value)


def test_no_rule_of_the_benchmark_is_proved_even_without_tests():
    verdicts = [prove_rule(pair.wrong, examples=0, limit=1_000_000).verdict for pair in RULES]
    assert {"proved", "bounded"}.isdisjoint(verdicts)
    assert verdicts.count("refuted") > 0.8 * len(RULES)


def test_a_rule_that_sees_sizes_is_not_proved_for_all_shapes():
    proof = by_z3(x * 2, doubled_unless(lambda x: np.prod(x.ty.static_shape or 1) > 10**9))
    assert proof.verdict == "bounded"
    assert "all s" not in proof.scope


def test_a_guard_that_might_pass_later_keeps_the_scope_bounded():
    proof = by_z3(
        ops.negative(x) | ops.copy(x).named(c),
        x,
        when=lambda x, c: c is not None or sum(x.ty.static_shape or ()) > 10**9,
    )
    assert proof.verdict == "bounded"
    assert "all shapes" not in proof.scope


def test_wide_division_is_proved_for_eight_bits():
    proof = prove_rule(
        rule("r", (x / y) * y + ops.mod(x, y), ops.where(ops.equal(y, 0), y, x), when=integer),
        examples=0,
        limit=3_000_000,
    )
    assert proof.verdict == "bounded"
    assert "int8, uint8: all shapes" in proof.scope and "not int16" in proof.scope


@pytest.mark.parametrize(
    ("unsettled", "options", "reason"),
    [
        (rule("r", x * 1, x, when=lambda: False), {}, "never fired"),
        (rule("r", ops.sort(ops.sort(x)), ops.sort(x)), {}, "sort has no SMT meaning"),
        (rule("r", x * 1, x), {"limit": 10}, "gave up"),
        (rule("r", ops.abs(ops.exp(x)), ops.exp(x)), {}, "the evaluator does not"),
        (rule("r", ops.sum(ops.flip(x, axis=0)), ops.sum(x)), {}, "the evaluator does not"),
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
    proof = by_z3(twice(x), x)
    assert proof.verdict == "unknown" and "SMT meaning of test.prove.twice is wrong" in proof.reason

    twice.define("smt")(elementwise(lambda numbers, x: numbers.add(x, x)))
    assert by_z3(twice(x), x + x).verdict == "bounded"
    assert by_z3(twice(x), x).verdict == "refuted"


def test_tests_come_first_and_see_what_no_grid_holds():
    (proof,) = prove(RuleSet(rule("r", ops.sort(x), x)))
    assert proof.verdict == "refuted"


def test_only_rules_are_taken():
    with pytest.raises(TermirError, match="expected a rule"):
        prove(const(1))
