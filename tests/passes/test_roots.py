import pytest

import termir
from termir import RuleSet, TermirError, once, ops, rule, several, together, wildcards
from termir.analysis import find
from termir.ir import BlockBuilder, Call, Module
from termir.term import find_all
from termir.testing import Refuted, check_pass, check_rule
from termir.tools import explain

x, a, b = wildcards("x a b")
PAIR = together(x @ a, x @ b)


@rule(PAIR, when=lambda a, b: a.ty is b.ty and a.ty.ndim == 2, exact=False)
def one_product(x, a, b):
    if a.ty.static_shape is None or not a.ty.shape[1]:
        return None
    halves = ops.split(x @ ops.concat([a, b], axis=1), 2, axis=-1)
    return halves[0], halves[1]


@rule(several(x - a, sharing=x), when=lambda x, a: all(each.ty is x.ty for each in a))
def one_subtraction(x, a):
    if x.ty.static_shape is None:
        return None
    whole = x - ops.stack(list(a))
    return [ops.take(whole, termir.const(i, "int64"), axis=0) for i in range(len(a))]


EXTREMES = rule(
    "extremes", together(ops.sin(x), ops.cos(x)), (ops.copy(ops.sin(ops.copy(x))), ops.cos(x))
)
MERGE = RuleSet(one_product)


def program(body):
    matrix = "Tensor[(2, 2), float32]"
    return termir.parse(f"def @main(%x: {matrix}, %v: {matrix}, %w: {matrix}) {{ {body} }}")


def products(module):
    termir.check(module)
    return sum(call.op is ops.matmul for call in find_all(module["main"], Call))


@pytest.mark.parametrize(
    "body",
    [
        "(matmul(%x, %v), matmul(%x, %w))",
        "let %p = matmul(%x, %v); add(%p, matmul(%x, %w))",
        "let %p = matmul(%x, %v); let %y = %x; let %q = matmul(%y, %w); (%p, %q)",
        "let %p = matmul(%x, %v); let %r = ref(%p); let %u = exp(%w); (matmul(%x, %u), %p)",
        "let %f = fn () { (matmul(%x, %v), matmul(%x, %w)) }; %f()",
    ],
)
def test_roots_are_replaced_together(body):
    assert products(MERGE(program(body))) == 1
    check_pass(MERGE, programs=[program(body)], examples=0)


@pytest.mark.parametrize(
    "body",
    [
        "matmul(%x, matmul(%x, %v))",
        "let %p = matmul(%x, %v); let %u = exp(%p); matmul(%x, %u)",
        "let %p = matmul(%x, %v); let %f = fn () { %p }; matmul(%x, %f())",
        "let %r = ref(%w); let %p = matmul(%x, %v); let %u = ref_read(%r); (%p, matmul(%x, %u))",
        "let %p = matmul(%x, %v); if (True) { matmul(%x, %w) } else { %p }",
        "(matmul(%x, %v), matmul(%v, %w))",
    ],
)
def test_dependent_or_unrelated_roots_are_left(body):
    module = program(body)
    assert MERGE(module) is module


def test_two_groups_that_need_each_other_make_no_cycle():
    module = program(
        "let %p = matmul(%x, %v); let %q = matmul(%w, %v); (matmul(%w, %p), matmul(%x, %q))"
    )
    assert products(MERGE(module)) == 3
    check_pass(MERGE, programs=[module], examples=0)


def test_a_dataflow_block_stays_in_normal_form():
    params = [termir.var(name, (2, 2)) for name in "xvw"]
    builder = BlockBuilder(params)
    with builder.dataflow():
        first = builder.output(params[0] @ params[1])
        second = builder.output(params[0] @ builder.emit(ops.exp(params[2])))
    result = MERGE(Module({"main": builder.function(termir.ir.Tuple((first, second)))}))
    assert products(result) == 1
    assert termir.get_pass("normalize")(result) is result


def test_an_equation_replaces_each_root_and_once_fires_once():
    y = termir.var("y", (3,))
    assert once(EXTREMES)(ops.cos(y) + ops.sin(y)) is ops.cos(y) + ops.copy(ops.sin(ops.copy(y)))


def test_a_long_chain_on_one_input_is_searched_without_recursion():
    y = value = termir.var("y", (2, 2))
    for _ in range(1200):
        value = y @ value
    assert MERGE(value) is value


def test_rules_with_several_roots_are_tested():
    check_rule(RuleSet(one_product, one_subtraction, EXTREMES), examples=30)
    assert check_pass(RuleSet(one_product, one_subtraction), examples=30).changed
    with pytest.raises(Refuted):
        check_rule(rule("swapped", together(x - a, x - b), (x - b, x - a), when=_alike))


def _alike(a, b):
    return a.ty is b.ty


def test_find_gives_each_group_once():
    module = program("let %p = matmul(%x, %v); let %q = matmul(%x, %w); (%p, %q)")
    (found,) = find(PAIR, module)
    assert (found.place.var.name, found.wildcards["b"].name) == ("p", "w")
    (found,) = find(several(x @ a, sharing=x), module)
    assert [each.name for each in found.wildcards["a"]] == ["v", "w"]


def test_explain_says_what_keeps_roots_apart():
    apart = explain(MERGE, program("(matmul(%x, %v), matmul(%v, %w))"))
    assert "the same value as the first x" in str(apart)
    assert "cannot stand here" in str(explain(MERGE, program("matmul(%x, matmul(%x, %v))")))


def test_mistakes_are_reported():
    module = program("(matmul(%x, %v), matmul(%x, %w))")
    with pytest.raises(TermirError, match="one for each root"):
        RuleSet(rule("lone", PAIR, x))(module)
    with pytest.raises(TermirError, match="two or more"):
        together(x @ a)
    with pytest.raises(TermirError, match="cannot share 'b'"):
        several(x @ a, sharing=b)
