import pickle

import pytest

import termir
from termir import (
    Pipeline,
    RuleSet,
    TermirError,
    bottom_up,
    choice,
    fixpoint,
    function,
    get_pass,
    repeat,
    rule,
    var,
    wildcards,
)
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


@pytest.mark.parametrize("text", ["a b", "canonicalize(1)", "f(x=open('y'))", "a.b().c", "]+["])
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


times_zero = rule("times_zero", wildcards("x")[0] * 0, 0, when=lambda x: x.ty.dtype == "int32")


def test_pipelines_and_strategies_can_be_sent_to_another_process(tmp_path):
    (path := tmp_path / "mine.py").write_text(HEAD + "r = rule('r', x - 0, x, when=lambda: 1)")
    steps = (
        fixpoint(RuleSet(times_one) >> repeat(bottom_up(times_zero), 2)),
        choice(load_rules(path)),
    )
    pipeline = Pipeline("defunctionalize, canonicalize", *steps, check=True)
    module = termir.parse("def @main(%x: int32) { (%x * 1 - 0, %x * 0) }")
    expected = termir.parse("def @main(%x: int32) { (%x, 0) }")
    assert termir.alpha_equal(pipeline(module), expected)
    assert termir.alpha_equal(pickle.loads(pickle.dumps(pipeline))(module), expected)


HEAD = "from termir import rule, wildcards\n(x,) = wildcards('x')\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r = rule('a', x + 0, x)\nraise SystemExit", r"py:4:1: the file exits"),
        (
            "@rule(x + 0)\ndef a(x): ...\n@rule(x * 1)\ndef a(x): ...",
            "py:5:1: .* rule a, on line 3",
        ),
        ("r = rule('a', x + 0, x)\ns = rule('a', x * 1, x)", "py:4:1: .* rule a, on line 3"),
        ("r = rule('a', x + 0, x)\nr = rule('b', x * 1, x)", "py:3:1: rule a is lost"),
    ],
)
def test_no_rule_of_a_file_is_passed_over(tmp_path, text, message):
    (path := tmp_path / "mine.py").write_text(HEAD + text)
    with pytest.raises(TermirError, match=message):
        load_rules(path)


def test_rules_may_be_made_in_a_loop(tmp_path):
    text = "all = []\nfor n in (0, 1):\n  r = rule(f'r{n}', x * n, x)\n  all.append(r)"
    (path := tmp_path / "mine.py").write_text(HEAD + text)
    assert [made.name for made in load_rules(path)] == ["r0", "r1"]


def test_a_sum_of_passes_runs_to_a_fixpoint_whichever_comes_first():
    module = termir.parse(
        "def @main(%x: int32) { let %f = fn (%y: int32) { %y + (1 + 2) }; %f(4) }"
    )
    bindings, everything = get_pass("canonicalize_bindings"), get_pass("canonicalize")
    for rules in (bindings + everything, everything + bindings):
        assert termir.alpha_equal(rules(module), termir.parse("def @main(%x: int32) { 7 }"))


def test_a_sum_does_not_drop_a_chosen_order():
    with pytest.raises(TermirError, match="no longer apply these rules once at each node"):
        bottom_up(times_one) + times_zero
