import pickle

import pytest

import termir
from termir import Pipeline, TermirError, function, get_pass, rule, var, wildcards
from termir.passes import load_rules, pass_names, pass_summary

MODULE = termir.parse("def @main(%x: int32) { let %a = %x; let %b = 1; %a }")


def test_every_pass_has_a_summary():
    assert [name for name in pass_names() if not pass_summary(name)] == []


def test_mistaken_names_get_a_hint():
    with pytest.raises(TermirError, match="did you mean canonicalize"):
        get_pass("canonicalise")
    with pytest.raises(TermirError, match="its options are: call_only"):
        get_pass("eliminate_common_subexpr", calls_only=True)


def test_a_pipeline_times_and_shows_each_pass():
    seen = []
    steps = "normalize, dead_code_elimination(inline_once=True)"
    pipeline = Pipeline(steps, after=lambda name, module: seen.append(name))
    assert termir.alpha_equal(pipeline(MODULE), termir.parse("def @main(%x: int32) { %x }"))
    assert seen == ["normalize", "dead_code_elimination"]
    assert [(t.name, t.changed) for t in pipeline.timings] == list(zip(seen, (False, True)))


def test_a_checking_pipeline_blames_the_pass():
    def spoil(module):
        return module.updated({"main": function([], var("lost"))})

    with pytest.raises(TermirError, match="step 2 left the module ill formed"):
        Pipeline("normalize", spoil, check=True)(MODULE)


@pytest.mark.parametrize("text", ["a b", "canonicalize(1)", "f(x=open('y'))", "a.b", "]+["])
def test_a_list_of_passes_is_not_code(text):
    with pytest.raises(TermirError, match="expected passes"):
        Pipeline(text)


def test_a_rules_file_gives_its_sets_and_its_loose_rules(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from termir import *\n"
        "x, = wildcards('x')\n"
        "a, b = rule('a', x * 1, x), rule('b', x / 1, x)\n"
        "only_b = RuleSet(b)\n"
    )
    assert [rule.name for rule in load_rules(path)] == ["b", "a"]


def test_an_error_in_a_rules_file_has_its_line(tmp_path):
    (path := tmp_path / "mine.py").write_text("import termir\n\ntermir.rules\n")
    with pytest.raises(TermirError, match=r"mine.py:3:1: AttributeError"):
        load_rules(path)


@rule(wildcards("x")[0] * 1)
def times_one(x):
    return x


def test_passes_and_decorated_rules_can_be_sent_to_another_process():
    for name, options in [("defunctionalize", {}), ("fold_constant", {"max_elements": 4})]:
        made = get_pass(name, **options)
        assert pickle.loads(pickle.dumps(made))(MODULE) == made(MODULE)
    assert pickle.loads(pickle.dumps(times_one)) is times_one


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("combine_parallel_matmul", {"check": True}),
        ("convert_layout", {"layout_cb": "NHWC", "desired_layouts": None}),
        ("convert_to_dataflow", {"min_size": "2"}),
        ("dead_code_elimination", {"entry_functions": 3}),
        ("decompose_ops_for_inference", {"func_name": ["main"]}),
        ("fold_constant", {"max_elements": None}),
        ("fuse_ops_by_pattern", {"entry_functions": [["main"]], "patterns": []}),
        ("inline_functions", {"function_map": [["main"]]}),
        ("lift_transform_params", {"shared_transform": [["main"]]}),
        ("quantize", {"max_relative_error": "1%", "calibration": [(1,)]}),
        ("quantize", {"report": True, "calibration": [(1,)]}),
        ("to_mixed_precision", {"fp16_input_names": [["x"]]}),
        ("update_param_type", {"ty_func": None}),
    ],
)
def test_an_option_of_the_wrong_type_is_refused_by_name(name, options):
    with pytest.raises(TermirError, match=f"^{next(iter(options))} is "):
        get_pass(name, **options)
