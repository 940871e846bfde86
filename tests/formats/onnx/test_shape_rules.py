"""The rules for shape tensors and carried nodes, on what exporters write."""

import numpy as np
import pytest

import termir
from termir.testing import check_rule
from termir_rules.onnx.shape_tensors import SHAPE_TENSORS
from tests.formats.onnx.support import assert_same, floats, model, op_types, simplified

SIZES = """
<int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, int64[1] axis = {0}, int64[1] one = {1},
 int64[1] two = {2}, int64[1] rest = {-1}, int64[3] keep = {-1,-1,-1}, int64[3] ones = {1,1,1}> {
    s = Shape(x)
    n0 = Gather(s, i0)  n = Unsqueeze(n0, axis)
    m0 = Gather(s, i1)  m = Unsqueeze(m0, axis)
    c0 = Gather(s, i2)  c = Unsqueeze(c0, axis)
"""

CASES = {
    "split heads": (
        "h = Div(c, two)  t = Concat<axis=0>(n, m, two, h)  y = Reshape(x, t)",
        4,
        "Reshape",
    ),
    "merge rows": ("r = Mul(n, m)  t = Concat<axis=0>(r, c)  y = Reshape(x, t)", 2, "Reshape"),
    "swap sizes": (
        "t = Concat<axis=0>(m, n, c)  y = Reshape(x, t)",
        3,
        "Shape Gather Concat Reshape",
    ),
    "expand to itself": (
        "e = Equal(s, keep)  t = Where(e, ones, s)  h = Expand(x, t)  y = Neg(h)",
        3,
        "Neg",
    ),
    "expand a new axis": ("t = Concat<axis=0>(two, n, m, c)  y = Expand(x, t)", 4, "Expand"),
    "static size after a range": (
        """r = Range(i0, m0, i1)  f = Cast<to=1>(r)  u = Unsqueeze(f, one)  h = Add(x, u)
        z = Shape(h)  d = Gather(z, i2)  g = Cast<to=1>(d)  y = Div(h, g)""",
        3,
        "Shape Gather Range Cast Unsqueeze Add Div",
    ),
    "slice to a static size": ("h = Sub(c, two)  y = Slice(x, axis, h, two)", 3, "Slice"),
    "pad by nothing": (
        "k = Add(c, axis)  p = ConstantOfShape<value = int64[1] {0}>(k)  h = Pad(x, p)  y = Neg(h)",
        3,
        "Neg",
    ),
    "a reshape that needs the one before": (
        "h = Unsqueeze(x, one)  k = Constant<value = int64[5] {0,0,0,2,3}>()  y = Reshape(h, k)",
        5,
        "Unsqueeze Reshape",
    ),
    "dropout": ("h, mask = Dropout(x)  y = Neg(h)", 3, "Neg"),
}


def chain(body, rank):
    return model(f"net (float[n,m,6] x) => (float[{','.join('?' * rank)}] y) {SIZES} {body} }}")


@pytest.mark.parametrize("name", CASES)
def test_a_chain_is_shortened(name):
    body, rank, expected = CASES[name]
    proto = chain(body, rank)
    saved = simplified(proto)
    assert op_types(saved) == expected.split()
    for shape in ((1, 1, 6), (2, 5, 6), (0, 0, 6)):
        assert_same(proto, saved, floats(*shape))


def test_an_empty_batch_is_not_taken_for_a_size_to_infer():
    proto = chain("t = Concat<axis=0>(n, c, m)  y = Reshape(x, t)", 3)
    assert_same(proto, simplified(proto), np.zeros((0, 6, 6), "float32"))


@pytest.mark.parametrize("target", ["p, four", "p, rest", "four, p"])
def test_a_size_that_may_be_zero_is_not_promised(target):
    """Where it is 0, ONNX copies the operand's size instead."""
    proto = model(f"""net (float[n,4] x, float[p] past) => (float[?,?] y, int64[2] s)
    <int64[1] four = {{4}}, int64[1] rest = {{-1}}> {{
        p = Shape(past)  t = Concat<axis=0>({target})  y = Reshape(x, t)  s = Shape(y)
    }}""")
    for past in (0, 4):
        assert_same(proto, simplified(proto), floats(4, 4), floats(past))


@pytest.mark.parametrize("rule", list(SHAPE_TENSORS), ids=lambda rule: rule.name)
def test_each_rule_fires_and_keeps_values(rule):
    check_rule(rule, examples=8)


@pytest.mark.parametrize("body", ["%n / %n", "(%n * %n + %n) / %n"])
def test_a_size_that_may_be_zero_is_not_cancelled(body):
    module = termir.parse(f"def @main<n>(%x: Tensor[(n), int8]) {{ let %n = size(%x); {body} }}")
    assert termir.run(termir.get_pass("fuse_layers")(module), np.int8([])) == 0
