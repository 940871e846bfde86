import numpy as np
import pytest

import termir
from termir import Module, TermirError, ops
from termir.ir import Call, function
from termir.term import find_all
from termir.testing import check_pass
from termir_rules.partition.kinds import MAX_GROUP
from tests.support.passes import rewrites

T = "Tensor[(4, 4), float32]"
fuse_ops = termir.get_pass("fuse_ops")


def groups(body, params=f"%x: {T}, %w: {T}"):
    """The operators in each fused function, once the result is known to compute the same."""
    module = termir.parse(f"def @main({params}) {{ {body} }}")
    result = fuse_ops(module)
    termir.check(result)
    inputs = np.random.default_rng(0).random((2, 4, 4), "float32")
    np.testing.assert_equal(termir.run(result, *inputs), termir.run(module, *inputs))
    fused = [f for name, f in result.functions() if name != "main"]
    return [" ".join(call.op.name for call in find_all(f, Call)) for f in fused]


def test_a_contraction_takes_its_epilogue_and_constants_are_passed():
    rewrites(
        fuse_ops,
        f"def @main(%x: {T}, %w: {T}) {{ nn.relu(matmul(%x, %w) + 1f) }}",
        f"""
        def @main(%x: {T}, %w: {T}) {{ let %y = @fused_relax_matmul_relax_add_relax_nn_relu(%x, %w, 1f); %y }}
        def @fused_relax_matmul_relax_add_relax_nn_relu(%x: {T}, %w: {T}, %c: float32, Primitive=True) {{
          let %a = matmul(%x, %w); let %b = %a + %c; let %y = nn.relu(%b); %y
        }}""",  # noqa: E501
    )


@pytest.mark.parametrize(
    "body, expected",
    [
        ("let %a = exp(%x); sin(%a) + cos(%a)", ["exp sin cos add"]),
        ("sum(exp(%x))", ["exp sum"]),
        ("exp(sum(%x))", []),
        ("matmul(exp(%x), %w)", []),
        ("matmul(%x, %w) + matmul(%w, %x)", ["matmul add"]),
        ("permute_dims(matmul(%x, %w))", []),
        ("flatten(permute_dims(exp(%x)))", ["exp permute_dims flatten"]),
        ("permute_dims(%x) + matmul(%x, %w)", ["matmul add"]),
        ("matmul(sum(%x, axis=[0]), %w) + %x", []),
        ("let %a = exp(%x); let %b = %a; sin(%b)", ["exp sin"]),
        ("let %t = (exp(%x), sin(%w)); concat(%t)", ["exp sin concat"]),
        ("let %t = split(%x, indices_or_sections=2); %t.0 + %t.1", ["split add"]),
        ("let %a = exp(%x); (%a, sin(%a))", []),
        ("let %a = exp(%x); %a + cumsum(%a, axis=0)", []),
        ("sin(exp(%x)) + cumsum(sin(exp(%w)), axis=0)", ["exp sin add", "exp sin"]),
        ("(sin(exp(%x)), sin(exp(%w)))", ["exp sin"]),
    ],
)
def test_what_fuses(body, expected):
    assert sorted(groups(body)) == sorted(expected)


def test_nothing_fuses_across_an_effect():
    body = "let %r = ref(%x); let %a = sin(exp(%x)); ref_write(%r, %w); cos(tanh(%a))"
    assert groups(body) == ["exp sin", "tanh cos"]


def test_branches_and_lambdas_fuse_apart_from_what_is_around_them():
    body = f"""
        let %a = exp(%x);
        let %f = fn (%y: {T}) {{ tanh(%y + %a) }};
        if (sum(%w) > 0f) {{ cos(sin(%a)) }} else {{ %f(%w) }}"""
    assert sorted(groups(body)) == ["add tanh", "sin cos"]


def test_a_size_that_no_parameter_gives_is_passed_as_a_shape():
    module = termir.parse(
        "def @main<n>(%x: Tensor[(n, 2), float32]) { let %a = cumsum(%x); exp(sin(%a)) }"
    )
    result = fuse_ops(module)
    (_, (_, fused)) = result.functions()
    assert [type(param.ty).__name__ for param in fused.params] == ["TensorType", "ShapeType"]
    x = np.ones((3, 2), "float32")
    np.testing.assert_equal(termir.run(result, x), termir.run(module, x))


def test_a_function_with_nothing_to_fuse_is_not_even_normalized():
    rewrites(fuse_ops, f"def @main(%x: {T}) {{ cumsum(cumsum(%x)) }}")
    text = f"def @main(%x: {T}) {{ exp(exp(%x)) }} def @other(%x: {T}) {{ cumsum(cumsum(%x)) }}"
    module = termir.parse(text)
    assert fuse_ops(module)["other"] is module["other"]


@pytest.mark.parametrize("mark", ["Primitive=1", 'Composite="a.b"', 'Compiler="a"', "Extern=1"])
def test_a_backends_function_is_not_entered(mark):
    rewrites(fuse_ops, f"def @main(%x: {T}, {mark}) {{ fn () {{ exp(exp(%x)) }} }}")


def test_level_zero_fuses_nothing_and_a_bad_level_is_refused():
    text = f"def @main(%x: {T}) {{ exp(exp(%x)) }}"
    rewrites(termir.get_pass("fuse_ops", fuse_opt_level=0), text)
    with pytest.raises(TermirError, match="fuse_opt_level is an integer"):
        termir.get_pass("fuse_ops", fuse_opt_level="high")


def test_a_long_nested_chain_is_cut_into_groups_that_share_a_function():
    x = value = termir.var("x", (2,), "float32")
    for _ in range(12 * MAX_GROUP):
        value = ops.tanh(value)
    result = fuse_ops(Module({"main": function([x], value)}))
    assert len(result) == 2
    assert len(list(result["main"].body.bindings())) == 12


def test_random_programs_keep_their_meaning():
    assert check_pass(fuse_ops, examples=80).changed > 40
