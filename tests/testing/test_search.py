"""Rules that are wrong only in a corner, and right ones that are hard to fire or to compare."""

import math

import numpy as np
import pytest

import termir
from termir import attributes, const, constant, ops, rule, tensor, wildcards
from termir.ir import Apply, Instantiate, TensorType, Type, Var, function, operator, static_value
from termir.term import Term
from termir.testing import Dice, examine_rule
from termir.testing.coverage import Probe
from termir.testing.search import Search
from tests.support.outside import slow

x, y, w, c, d, p, f, g, inner, outer, axes, half, end, rest = wildcards(
    "x y w c d p f g inner outer axes half end rest"
)
a, b = attributes("a b")
nn = ops.nn
real = tensor(x, dtype={"float16", "float32", "float64"})


@rule(ops.min(tensor(x, ndim=1)))
def min_of_whole_tiles(x):
    (size,) = x.ty.static_shape or (0,)
    return ops.min(ops.strided_slice(x, [0], [0], [size - size % 64])) if size > 64 else None


@rule(x - constant(c))
def zeros_by_their_ends(x, c):
    return x if c.ty is x.ty and c.data.size and c.data.flat[0] == c.data.flat[-1] == 0 else None


@rule(nn.conv1d(nn.relu(x), w, attrs=rest), when=lambda rest: rest["groups"] > 2)
def conv_with_many_groups_needs_no_relu(x, w, rest):
    return nn.conv1d(x, w, attrs=rest)


def rotation(mistake):
    upper, lower = ops.strided_slice(x, axes, half, end), ops.strided_slice(x, axes, [0], half)

    @rule(x * y + ops.concat([-upper, lower], axis=p) * w, exact=False)
    def rotary(x, y, w, axes, half, end, p):
        shape = x.ty.static_shape or ()
        if len(shape) != 3 or p != 2 or static_value(axes) != (2,) or shape[2] % 2:
            return None
        if static_value(half) != (shape[2] // 2,) or static_value(end)[0] < shape[2]:
            return None
        halves = ops.split(x, 2, axis=2)
        return x * y - ops.concat([mistake(halves[1]), -halves[0]], axis=2) * w

    return rotary


def map_fusion(compose):
    def is_map(callee):
        return isinstance(callee, Instantiate) and getattr(callee.function, "name", "") == "map"

    @rule(Apply(outer.where(is_map), [f, Apply(inner.where(is_map), [g, x])]))
    def map_map(outer, inner, f, g, x):
        if len({*outer.type_args, *inner.type_args}) == 1:
            item = Var("item", outer.type_args[0])
            return outer(function([item], compose(f, g, item)), x)

    return map_map


WRONG = [
    min_of_whole_tiles,
    zeros_by_their_ends,
    conv_with_many_groups_needs_no_relu,
    rotation(lambda upper: ops.flip(upper, axis=2)),
    map_fusion(lambda f, g, item: g(f(item))),
    rule("sum_of_rank_6", ops.sum(x, axis=p), ops.max(x, axis=p), when=lambda x: x.ty.ndim > 5),
    rule(
        "pads", nn.pad(nn.pad(x, pad_width=a), pad_width=b), nn.pad(x, pad_width=a + b), when=a > -2
    ),
    rule("no_epsilon", real * ops.rsqrt(x * x + 1e-9), x * ops.rsqrt(x * x), exact=False),
    rule("ties", ops.round(real), ops.ceil(x - 0.5), exact=False),
    rule("no_bound", ops.minimum(real, 30000), x, exact=False),
    rule("rough_gelu", nn.gelu(x), nn.gelu_tanh(x), within=1e-5),
]

RIGHT = [
    rotation(lambda upper: upper),
    map_fusion(lambda f, g, item: f(g(item))),
    rule("softplus", ops.log(1 + ops.exp(x)), nn.softplus(x), exact=False),
    rule("sigmoid", ops.sigmoid(x), ops.exp(x) / (1 + ops.exp(x)), exact=False),
    rule("gelu", x * (ops.erf(x / math.sqrt(2)) + 1) * 0.5, nn.gelu(x), exact=False),
    rule("gelu_tanh", nn.gelu(x), nn.gelu_tanh(x), within=1e-3),
    rule("thirds", ops.floor(real / 3 * 3), ops.floor(x), exact=False),
    rule(
        "affine",
        (real + constant(c)) * constant(d),
        lambda x, c, d: x * d + const(c.data * d.data, x.ty.dtype),
        exact=False,
    ),
]


@slow
@pytest.mark.parametrize("wrong", WRONG, ids=lambda wrong: wrong.name)
def test_a_rule_that_is_wrong_in_a_corner_is_refuted(wrong):
    assert examine_rule(wrong).verdict == "refuted"


@pytest.mark.parametrize("right", RIGHT, ids=lambda right: right.name)
def test_a_right_rule_fires_unaided_and_passes(right):
    report = examine_rule(right, examples=30)
    assert report.verdict == "passed", str(report.counterexample)


@pytest.mark.parametrize("least", [100, 1024])
def test_sizes_are_steered_past_an_attribute(least):
    windowed = nn.attention(x, y, w, scale=a, causal_mask=b, window_size=p)
    whole = nn.attention(x, y, w, scale=a, causal_mask=b)
    found = examine_rule(rule("no_window", windowed, whole, when=lambda p: (p or 0) >= least))
    assert found.counterexample.kind == "value"


def test_an_example_is_a_seed_to_vary():
    odd = termir.var("odd", (7, 11, 13, 2, 1))

    @rule(ops.flip(x, axis=p), examples=lambda: [ops.flip(odd, axis=4)])
    def needless_flip(x, p):
        return x if str(x.ty.shape).startswith("(7, 11, 13,") and p == 4 else None

    assert examine_rule(needless_flip).counterexample.kind == "value"


def test_an_onnx_node_gets_the_attributes_of_its_schema():
    pytest.importorskip("onnxruntime")
    node = ops.onnx.node(tensor(x, dtype="float32"), op_type="LeakyRelu", attrs=rest)
    found = examine_rule(rule("leaky", node, nn.leakyrelu(x, alpha=0.01), exact=False))
    assert "alpha" in found.counterexample.case.operators()[0].attrs


def test_an_operator_without_a_meaning_gives_no_verdict():
    @operator("test.opaque")
    def opaque(x: TensorType) -> Type:
        return x

    assert examine_rule(rule("hide", ops.abs(x), opaque(x)), examples=5).verdict == "unknown"


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (
            rule("sub_self", x - x, ops.zeros_like(x)),
            "where x has an integer or bool dtype; or with exact=False",
        ),
        (
            rule("scale", ops.max(real * constant(tensor(c, ndim=0))), ops.max(x) * c, exact=False),
            "where c is finite and not negative",
        ),
        (rule("gelu", nn.gelu(x), nn.gelu_tanh(x), exact=False), "with within=0.001"),
    ],
)
def test_the_weakest_repair_is_suggested(wrong, words):
    assert examine_rule(wrong, examples=50).suggest() == f"it passes {words}"


def test_a_probe_sees_comparisons_in_helpers_and_changes_no_answer():
    def is_long(shape):
        return 2 < len(shape) <= 3

    guarded = rule("long", -x, x, when=lambda x: is_long(x.ty.shape) and np.allclose(1, 1.0))
    probe, cube = Probe(guarded), termir.var("cube", (2, 2, 2))
    assert probe.rule(-cube) is cube
    assert probe.take().comparisons == [(2, 3), (3, 3), (1, 1.0)]


class Count(Term):
    value: int


class Counts:
    """A language whose terms are numbers, and mean themselves."""

    def __init__(self, tested):
        self.rule = tested

    def instance(self, dice):
        return Count(dice.below(10))

    def variant(self, term, dice, comparison):
        return Count(comparison.right if comparison else term.value + 1)

    def key(self, term):
        return term

    def fires(self, tested, term):
        return termir.once(tested)(term) is not term

    def verdicts(self, term, dice, fires):
        if fires:
            yield f"{term.value} became {termir.once(self.rule)(term).value}"


def test_the_search_serves_another_language():
    rare = rule("rare", Count(p), lambda p: Count(0) if p == 7**7 else None)
    found = Search(Counts(rare), rare, Dice(0)).run(firings=1, tries=50)
    assert [reason for _, reason in found] == ["823543 became 0"]


def test_a_long_range_in_a_guard_is_not_spelled_out():
    @rule(tensor(x, ndim=1) * constant(c))
    def long_vectors_need_no_factor(x):
        return x if x.ty.static_shape and x.ty.shape[0] in range(1000, 2**50) else None

    assert examine_rule(long_vectors_need_no_factor).counterexample is not None
