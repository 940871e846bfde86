import pickle

import pytest

import termir
from termir import RuleSet, attributes, constant, ops, rule, var, wildcards
from termir.rewrite import RuleError
from termir.tools import explain

x, g, c = wildcards("x g c")
p, q = attributes("p q")
N = termir.ir.SizeVar("n")
pad, permute = ops.nn.pad, ops.permute_dims

fuse_pads = rule(
    "fuse_pads",
    pad(pad(x, pad_width=p), pad_width=q),
    pad(x, pad_width=p + q),
    when=(p >= 0) & (q >= 0),
)


@pytest.mark.parametrize(
    ("formula", "first", "second", "expected"),
    [
        (p + q, (1, 2), (10, 20), (11, 22)),
        (2 * p - q, (1, 2), 1, (1, 3)),
        (p + q, (1, 2), (1,), None),
        (p // q, 1, 0, None),
        (p[q], (5, 6, 7), (2, 0), (7, 5)),
        (p[q], (5, 6), 2, None),
        (p[-1:].concat(q[::-1]), (5, 6), (1, 2), (6, 2, 1)),
        (p[:q], (5, 6), None, None),
        (p.minimum(q).product(), (5, 2), 3, 6),
        (p == q.range(), (0, 1), 2, True),
        (p == [q - 1], (2,), 3, True),
        (p == q, (1, 2), (1, 2, 3), False),
        (p != q, (1, 2), (1, 3), True),
        (p < q, (1, 5), 3, False),
        (p.is_in(q), (1, 2), (2, 1, 0), True),
        (p.is_in({"int8", "int16"}), "bool", 0, False),
        # What is not certain is not known, and neither is its negation.
        (p == q, (N, 2), (N, 2), True),
        (p == q, (None,), (None,), None),
        (p != q, N, 1, None),
        (~(p == q), N, 1, None),
        (p != q, (N, 2), (1, 3), True),
        (p > 0, N, 0, None),
        ((p > 0) | (q > 0), N, 1, True),
        ((p > 0) & (q > 0), N, 0, False),
    ],
    ids=repr,
)
def test_values(formula, first, second, expected):
    assert formula.evaluate({"p": first, "q": second}) == expected


def test_attributes_are_computed():
    fuse = rule("fuse", permute(permute(x, axes=p), axes=q), permute(x, axes=p[q]))
    a = var("a", (2, 3, 4))
    assert fuse(permute(permute(a, axes=[1, 2, 0]), axes=[0, 2, 1])) is permute(a, axes=[1, 0, 2])
    b = var("b", (4,))
    assert fuse_pads(pad(pad(b, pad_width=[1, 2]), pad_width=[3, 0])) is pad(b, pad_width=[4, 2])


def test_a_guard_reads_types_and_constants():
    same = rule("same", x * g, x, when=g.shape == x.shape[-1:])
    assert same((a := var("a", (2, N))) * var("g", (N,))) is a
    unknown = var("a", (2, None)) * var("g", (None,))
    assert same(unknown) is unknown
    halve = rule("halve", x / constant(c), x * (1 / c.scalar), when=c.scalar == 4)
    assert halve(a / 4) is a * 0.25


def test_a_right_side_that_is_not_known_declines():
    flat = rule("flat", ops.flatten(x), ops.reshape(x, [x.shape.product()]))
    a, unknown = var("a", (2, 3)), ops.flatten(var("b", (None, 3)))
    rules = RuleSet(flat, rule("later", ops.flatten(x), x, when=x.ndim == 1))
    assert rules(ops.flatten(a)) is ops.reshape(a, (6,))
    assert rules(unknown) is unknown


def test_explain_names_the_conjunct_that_fails():
    term = pad(pad(var("b", (4,)), pad_width=[1, 2]), pad_width=[-1, 0])
    assert "`q >= 0` is false for q = (-1, 0)" in explain(fuse_pads, term).report()


def test_it_pickles_without_a_name():
    copy = pickle.loads(pickle.dumps(rule("r", x * g, x, when=g.shape == x.shape[-1:])))
    assert repr(copy.when) == "g.shape == x.shape[-1:]"
    assert copy((a := var("a", (2, 3))) * var("g", (3,))) is a


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: p > 0 and q > 0, "join conditions with &"),
        (lambda: p > 0 & q > 0, "in parentheses"),
        (lambda: p + x, "stands for a term"),
        (lambda: rule("r", ops.abs(x), x, when=x > 0), "comparison of `attributes`"),
        (lambda: rule("r", ops.abs(x), x, when=p > 0), "its guard uses 'p'"),
        (lambda: rule("r", ops.sum(x, axis=p + 1), x), "cannot be on the left"),
    ],
)
def test_mistakes_are_refused_at_definition(make, message):
    with pytest.raises(RuleError, match=message):
        make()


def test_the_numbers_in_an_operand():
    x, begin, end = wildcards("x begin end")
    sliced = ops.strided_slice(x, [0], begin, end)
    shifted = rule("shifted", sliced, ops.strided_slice(x, [0], begin.values + 1, end.values + 1))
    a = termir.var("a", (5,))
    step = termir.once(shifted)
    assert step(ops.strided_slice(a, [0], [1], [4])) is ops.strided_slice(a, [0], [2], [5])


def test_an_operand_is_not_taken_for_its_numbers():
    (x,), (target,) = wildcards("x"), attributes("target")
    with pytest.raises(RuleError, match=r"write target\.values"):
        rule("never", ops.reshape(x, target), x, when=target == x.shape)


def test_a_default_of_zero_is_not_minus_zero():
    a, bare = var("a", (1,)), termir.once(rule("bare", pad(x, pad_width=p), x, when=p == 0))
    assert bare(pad(a, (0, 0))) is a
    assert bare(signed := pad(a, (0, 0), pad_value=-0.0)) is signed
