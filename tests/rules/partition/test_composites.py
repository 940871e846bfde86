import random

import numpy as np
import pytest

import termir
from termir import Module, TermirError, get_pass, ops, wildcards
from termir.ir import Apply, BlockBuilder, Call, Function, OpFamily, constant
from termir.passes import parse_passes
from termir.rewrite import sequence
from termir.term import find_all
from termir.testing import check_pass
from tests.conformance.programs import read_with_tvm
from tests.support.outside import needs_tvm
from tests.support.passes import rewrites

T = "Tensor[(4, 4), float32]"
x, y, c, _ = wildcards("x y c _")
arithmetic = OpFamily("f", ops.add, ops.subtract, ops.multiply, ops.matmul)
GENERAL = [
    ("a.pair", arithmetic(x.is_a(Call), y.is_a(Call), attrs=_)),
    ("b.after", arithmetic(x.is_a(Call), y, attrs=_)),
    ("a.any", x.is_a(Call)),
]
merge = get_pass("merge_composite_functions")


def by_pattern(patterns, **options):
    return get_pass("fuse_ops_by_pattern", patterns=patterns, **options)


def applied(strategy, body):
    module = termir.parse(f"def @main(%x: {T}, %w: {T}) {{ {body} }}")
    result = strategy(module)
    termir.check(result)
    inputs = np.random.default_rng(0).random((2, 4, 4), "float32")
    np.testing.assert_equal(termir.run(result, *inputs), termir.run(module, *inputs))
    return result


def called(module):
    calls = [call for call in find_all(module["main"], Apply) if call.callee.interned]
    return [module[call.callee.name] for call in calls]


def composites(patterns, body):
    return [f.attrs["Composite"] for f in called(applied(by_pattern(patterns), body))]


def regions(body):
    """The backend and the operators of each merged function, in the order of their calls."""
    patterns = {"a.exp": "exp", "a.add": "add", "a.split": "split", "b.sin": "sin"}
    result = applied(by_pattern(patterns) >> merge, body)
    assert not any("Composite" in f.attrs for f in result.values())
    return [
        " ".join([f.attrs["Codegen"], *(call.op.name for call in find_all(f, Call))])
        for f in called(result)
    ]


def test_a_match_becomes_a_labelled_function():
    labels = 'Composite="blas.gemm", PartitionedFromPattern="matmul_add_", Primitive=True'
    rewrites(
        by_pattern([("blas.gemm", x @ y + c)]),
        f"def @main(%x: {T}) {{ exp(1f + matmul(%x, %x)) }}",
        f"""
        def @main(%x: {T}) {{ let %a = @fused_relax_matmul_relax_add(%x); let %b = exp(%a); %b }}
        def @fused_relax_matmul_relax_add(%x: {T}, {labels}) {{
          let %a = matmul(%x, %x); let %b = 1f + %a; %b
        }}""",
    )


def test_earlier_patterns_win_and_a_match_swallows_a_smaller_one_of_its_own():
    inner, outer = ("a.exp", ops.exp(x)), ("a.both", ops.sin(ops.exp(x)))
    assert composites([inner, outer], "sin(exp(%x))") == ["a.exp"]
    assert composites([outer, inner], "sin(exp(%x)) + exp(%w)") == ["a.both", "a.exp"]
    result = applied(by_pattern({"a.either": inner[1] | outer[1]}), "sin(exp(%x))")
    assert [f.attrs["PartitionedFromPattern"] for f in called(result)] == ["exp_sin_"]


def test_a_step_that_others_use_is_returned_too_unless_the_pattern_forbids_it():
    body = "let %a = exp(%x); let %b = cos(%a); (%b, sin(%a))"
    (fused,) = called(applied(by_pattern({"a.f": ops.sin(ops.exp(x))}), body))
    assert len(fused.ret_ty.fields) == 2
    assert composites({"a.f": ops.sin(ops.exp(x).single_use())}, body) == []


def test_a_match_that_would_make_a_cycle_gives_way_to_the_next_pattern():
    patterns = {"a.sum": ops.exp(x) + y, "a.exp": ops.exp(x)}
    assert composites(patterns, "let %a = exp(%x); %a + cos(%a)") == ["a.exp"]


def test_of_two_matches_that_make_a_cycle_together_the_first_is_kept():
    body = "let %a = exp(%x); let %b = exp(%w); (%a - %b, %b - %a)"
    assert composites({"a.f": ops.exp(x) - y}, body) == ["a.f"]


def test_a_match_sees_through_aliases_but_not_across_an_effect_or_into_a_branch():
    patterns = {"a.f": ops.sin(ops.exp(x))}
    assert composites(patterns, "let %a = exp(%x); let %b = %a; sin(%b)") == ["a.f"]
    assert composites(patterns, "let %a = exp(%x); let %r = ref(%x); sin(%a)") == []
    branch = "let %a = exp(%x); if (sum(%x) > 0f) { sin(%a) } else { %w }"
    assert composites(patterns, branch) == []


def test_a_check_and_further_attributes_take_the_wildcards():
    scale = ("a.scale", x * constant(c), lambda c: c.data > 1, lambda c: {"by": c.data.item()})
    result = applied(by_pattern([scale]), "(%x * 2f, %x * 0.5f)")
    assert [f.attrs["by"] for f in called(result)] == [2.0]


@pytest.mark.parametrize("bind_constants, count", [(True, 1), (False, 3)])
def test_constants_stay_inside_or_are_passed(bind_constants, count):
    strategy = by_pattern({"a.f": "add multiply"}, bind_constants=bind_constants)
    assert [len(f.params) for f in called(applied(strategy, "(%x + 2f) * 2f"))] == [count]


def test_a_code_generators_function_is_public_and_holds_the_composite():
    result = applied(by_pattern({"my-npu.f": "exp"}, annotate_codegen=True), "exp(%x)")
    inner, outer = find_all(result["fused_relax_exp_my_npu"], Function)
    assert (outer.attrs["Codegen"], inner.attrs["Composite"]) == ("my-npu", "my-npu.f")
    assert result.is_public("fused_relax_exp_my_npu")


def test_only_entry_functions_are_partitioned():
    module = termir.parse(f"def @main(%x: {T}) {{ exp(%x) }} def @g(%x: {T}) {{ exp(%x) }}")
    result = by_pattern({"a.f": "exp"}, entry_functions=["g"])(module)
    assert result["main"] is module["main"] and result["g"] is not module["g"]
    with pytest.raises(TermirError, match="there is no function 'h'"):
        by_pattern({"a.f": "exp"}, entry_functions=["h"])(module)


def test_patterns_can_be_written_on_the_command_line():
    (strategy,) = parse_passes('fuse_ops_by_pattern(patterns={"a.f": "matmul add nn.relu"})')
    assert len(called(applied(strategy, "nn.relu(%w + matmul(%x, %w))"))) == 1


@pytest.mark.parametrize(
    "patterns, message",
    [
        ([ops.exp(x)], "expected .name, pattern"),
        ([("", ops.exp(x))], "expected .name, pattern"),
        ([("a.f", ops.exp(x), {})], "expected .name, pattern"),
        ([("a.f", 3)], "expected a pattern"),
        ([("a.f", " ")], "names of operators"),
        ([("a.f", "no_such_op")], "no_such_op"),
        ([("a.f", ops.exp(x), lambda y: True)], "uses 'y'"),
    ],
)
def test_bad_patterns_are_refused(patterns, message):
    with pytest.raises(TermirError, match=message):
        by_pattern(patterns)


@pytest.mark.parametrize(
    "body, expected",
    [
        ("exp(%x) + exp(%w)", ["a exp add"]),
        ("sin(exp(%x)) + %w", ["a exp", "b sin", "a add"]),
        ("let %a = exp(%x); %a + cos(%a)", ["a exp", "a add"]),
        ("exp(%x) + cos(%w)", ["a exp add"]),
        ("let %t = split(%x, indices_or_sections=2); %t.0 + %t.1", ["a split add"]),
        ("let %a = exp(%x); let %r = ref(%x); %a + %w", ["a exp", "a add"]),
    ],
)
def test_what_merges(body, expected):
    assert regions(body) == expected


def test_composites_written_in_place_are_merged_too():
    body = f"""
        let %f = fn (%y: {T}, Composite="a.shift") {{ %y + %w }};
        fn (%y: {T}, Composite="a.exp") {{ exp(%y) }}(%f(%f(%x)))"""
    result = applied(merge, body)
    assert list(result) == ["main", "fused_shift_shift_exp_a"]
    assert len(find_all(result["main"], Function)) == 1


def test_a_region_may_have_thousands_of_inputs_and_outputs():
    param = termir.var("x", (2,), "float32")
    builder, value, taps = BlockBuilder([param]), param, []
    for _step in range(2500):
        value = builder.emit(value + builder.emit(ops.cos(param)))
        taps.append(builder.emit(ops.sin(value)))
    module = Module({"main": builder.function(ops.concat(taps))})
    assert len(called((by_pattern({"a.add": "add"}) >> merge)(module))) == 1


@pytest.mark.parametrize("options", [{}, {"annotate_codegen": True, "bind_constants": False}])
def test_random_programs_keep_their_meaning(options):
    assert check_pass(by_pattern(GENERAL, **options), examples=40).changed > 30


def test_random_programs_keep_their_meaning_once_merged():
    strategy = (by_pattern(GENERAL[:2]) >> merge).described("merged", merge.contract)
    assert check_pass(strategy, examples=50).firings["outline_regions"] > 15


@pytest.mark.parametrize("seed", range(8))
def test_random_orders_keep_meaning(seed):
    plain = ["fuse_ops", "outline_compiler_functions", "canonicalize", "convert_to_dataflow"]
    steps = [by_pattern(GENERAL[:2]), by_pattern(GENERAL, annotate_codegen=True), merge]
    steps += map(get_pass, plain)
    random.Random(seed).shuffle(steps)
    assert check_pass(sequence(*steps), examples=6, seed=seed).changed


@needs_tvm
def test_tvm_compiles_what_the_passes_make():
    import tvm

    body = "let %a = matmul(%x, %w); let %b = cos(exp(%a)); sum(%b * nn.relu(%a + %w), axis=[1])"
    module = termir.parse(f"def @main(%x: {T}, %w: {T}) {{ {body} }}")
    module = (get_pass("normalize") >> get_pass("convert_to_dataflow"))(module)
    matched = by_pattern({"a.f": "matmul add", "a.g": "nn.relu"})(module)
    result = get_pass("fuse_ops")(matched)
    assert len(result) == 4
    assert len(read_with_tvm(termir.dumps(merge(result), "tvmscript")).functions) == 3

    plain = {name: f.replace(attrs=f.attrs.without("Primitive")) for name, f in result.functions()}
    executable = tvm.compile(read_with_tvm(termir.dumps(Module(plain), "tvmscript")), "llvm")
    inputs = np.random.default_rng(0).random((2, 4, 4), "float32")
    found = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](
        *map(tvm.runtime.tensor, inputs)
    )
    np.testing.assert_allclose(found.numpy(), termir.run(module, *inputs), atol=1e-4)


def test_a_match_covers_only_the_alternative_that_it_took():
    patterns = {"a.f": ops.sin(ops.cos(ops.tanh(x)) | ops.cos(x) | x)}
    result = applied(by_pattern(patterns), "(sin(cos(exp(%x))), sin(exp(%w)))")
    assert [f.attrs["PartitionedFromPattern"] for f in called(result)] == ["cos_sin_", "sin_"]


def test_a_value_is_matched_though_a_loosely_typed_variable_also_holds_it():
    body = "%0 = exp(%x); let %loose: Tensor[?, float32] = %0; %0"
    assert composites({"a.f": "exp"}, body) == ["a.f"]


def test_a_check_can_ask_where_the_match_is():
    module = termir.parse("def @main(%a: float32) { exp(%a) } def @other(%a: float32) { exp(%a) }")
    (operand,) = termir.wildcards("operand")

    def is_in_other(ctx):
        return ctx.name == "other" and ctx.lookup("main") is ctx.module["main"]

    result = by_pattern([("a.exp", ops.exp(operand), is_in_other)])(module)
    assert result["main"] is module["main"]
    assert result["fused_relax_exp"].attrs["Composite"] == "a.exp"
