import json

import pytest

import termir
from termir import RuleSet, TermirError, ops, rule, wildcards
from termir.cli import main
from termir.ir import Call, Module, OpFamily, SizeVar, UnsupportedError, constant, tensor
from termir.rewrite import as_strategy
from termir.term import refresh
from termir.testing import NeverFired, Refuted, check_pass, check_rule, examine_rule
from tests.support.outside import slow

x, y, c, n, xs, rest = wildcards("x y c n xs rest")
unary = OpFamily("f", ops.negative, ops.abs)


@pytest.mark.parametrize(
    "right",
    [
        rule("family", unary(ops.flip(x, attrs=rest)), ops.flip(unary(x), attrs=rest)),
        rule("choice", ops.abs((x * 1) | ops.abs(x)), ops.abs(x)),
        rule("lone", ops.concat([x], attrs=rest), x, when=lambda x: x.ty.ndim == 1),
        rule("nested", ops.concat([ops.concat([*xs]), y]), ops.concat([*xs, y])),
        rule("square", ops.permute_dims(ops.permute_dims(tensor(x, shape=(n, n)))), x),
        rule("rare_dtype", tensor(x, dtype="uint16") + 0, x),
        rule("rare_guard", x * 1, x, when=lambda x: x.ty.dtype == "uint64" and x.ty.shape == (48,)),
        rule(
            "rare_number",
            x - constant(c),
            x + -77,
            when=lambda x, c: x.ty.dtype == "int32" and c.data.shape == () and c.data == 77,
        ),
        rule(
            "looks", -x, lambda x: x.args[0] if type(x) is Call and x.op is ops.negative else None
        ),
        rule("same_shape", ops.reshape(x, y), x, when=lambda x, y: x.ty.shape == y.ty.values),
    ],
    ids=lambda right: right.name,
)
def test_instances_are_grown_for(right):
    assert examine_rule(right, examples=16).verdict == "passed"


def test_a_rule_that_never_fires_has_not_passed():
    with pytest.raises(NeverFired):
        check_rule(
            rule("never", -x, x, when=lambda: False), examples=10, features=(), operators=["add"]
        )


def test_a_rule_may_bring_examples():
    big = termir.var("big", (3, 5, 7, 2))
    rare = rule("rare", x * 1, x, when=lambda x: x is big, examples=lambda: [big * 1])
    assert check_rule(rare, examples=4)[0].firings == 1


@pytest.mark.parametrize(
    ("rhs", "words"),
    [
        (lambda x: ops.astype(x, dtype="int8"), "rule bad.* changes the type"),
        (lambda x: 1 // 0, "ZeroDiv"),
    ],
)
def test_a_right_side_that_misbehaves_refutes(rhs, words):
    with pytest.raises(Refuted, match=words):
        check_rule(rule("bad", x * 1, rhs))


def test_an_error_only_on_symbolic_sizes_is_a_warning():
    report = examine_rule(rule("big", tensor(x, ndim=1) * 1, x, when=lambda x: x.ty.shape[0] > 1))
    assert (report.verdict, report.warning.kind) == ("passed", "raises")


def test_a_rule_that_takes_unknown_sizes_for_equal_is_refuted():
    def same_shape(x, y):
        return x.ty is y.ty and x.ty.dtype == "int32"

    with pytest.raises(Refuted, match=r"Tensor\[\(.*\?"):
        check_rule(rule("absorb", x + y * 0, x, when=same_shape))


def test_an_unknown_size_is_tried_past_the_numbers_in_the_term():
    def is_whole(x):
        return x.ty.shape == (None,)

    lhs = ops.strided_slice(x, [0], [0], [40000])
    with pytest.raises(Refuted, match=r"shape \(40000,\).*shape \(40001,\)"):
        check_rule(rule("whole_slice", lhs, x, when=is_whole))


def may_be_one(x):
    return x.ty.dtype == "int32" and (x.ty.shape[0] == 1 or type(x.ty.shape[0]) is SizeVar)


@pytest.mark.parametrize(
    ("lhs", "kind"),
    [
        (ops.flip(tensor(x, ndim=1), axis=n), "value"),
        (ops.sum(tensor(x, ndim=1), axis=n, keepdims=True), "type"),
    ],
)
def test_a_wrong_result_only_on_symbolic_sizes_refutes(lhs, kind):
    assert examine_rule(rule("one", lhs, x, when=may_be_one)).counterexample.kind == kind


def test_a_type_that_differs_only_in_its_symbols_is_a_warning():
    flat = rule("flat", ops.reshape(tensor(x, ndim=1), y), x, when=lambda y: y.ty.ndim == 1)
    report = examine_rule(flat, examples=60)
    assert report.verdict == "passed"
    assert "changes the type" in report.warning.reason


def test_a_counterexample_is_minimal_and_replays():
    reports = [examine_rule(rule("add_zero", x + 0, x), seed=3) for _ in range(2)]
    found = reports[0].counterexample
    assert str(found) == str(reports[1].counterexample)
    assert len(found.case.operators()) == 1
    assert "should be 0.0, but is -0.0" in found.reason


def test_a_contract_is_checked():
    with pytest.raises(Refuted, match="contract"):
        check_pass(as_strategy(lambda m: m).described("lazy", contract=lambda m: len(m) == 1))


@pytest.mark.parametrize(
    ("broken", "kind"), [(lambda m: None, "raises"), (lambda m: Module(), "ill-formed")]
)
def test_a_pass_must_return_the_program(broken, kind):
    with pytest.raises(Refuted) as refuted:
        check_pass(broken)
    assert refuted.value.counterexample.kind == kind


def test_a_pass_may_decline():
    def declines(module):
        raise UnsupportedError("not for me")

    assert check_pass(declines, examples=5).changed == 0


def test_an_inexact_pass_gets_tolerance():
    def reassociate(exact):
        return RuleSet(rule("assoc", (x - y) - c, x - (y + c), exact=exact))

    assert check_pass(reassociate(False), examples=30).firings["assoc"] > 5
    with pytest.raises(Refuted):
        check_pass(reassociate(True))


def test_a_module_that_is_only_rebuilt_has_not_changed():
    def refreshed(module):
        return module.relinked({name: refresh(f) for name, f in module.functions()})

    assert check_pass(refreshed, examples=10).changed == 0


def test_an_example_that_is_no_program_is_refused():
    with pytest.raises(TermirError, match="an example is a term or a module"):
        examine_rule(rule("one", x * 1, x, examples=lambda: [1]))


def test_options_go_to_the_named_pass():
    assert check_pass("eliminate_common_subexpr", call_only=True, examples=20).changed
    with pytest.raises(TermirError, match="its options are"):
        check_pass("eliminate_common_subexpr", colour="red")


@slow
def test_the_command(tmp_path, capsys):
    path = tmp_path / "mine.py"
    path.write_text(
        "import termir\n"
        "x, = termir.wildcards('x')\n"
        "wrong = termir.rule('wrong', x + 0, x)\n"
        "twin = termir.rule('twin', x + 0, x, when=lambda x: x.ty.dtype == 'int8')\n"
        "idle = [termir.rule('idle', x - 0, x, when=lambda: False)]\n"
        "tidy = termir.RuleSet(twin) + termir.get_pass('canonicalize')\n"
    )
    assert main(["test", str(path), "--json", "--examples", "30"]) == 1
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    verdicts = {line["rule"]: line["verdict"] for line in lines}
    assert verdicts == {"wrong": "refuted", "twin": "passed", "idle": "never fired"}
    assert main(["test", str(path), "-k", "twin", "--examples", "10"]) == 0
    assert main(["test", str(path), "-k", "nobody"]) == 2
    assert main(["test", str(tmp_path / "absent.py")]) == 2


def test_an_inexact_rule_is_not_blamed_for_a_nan_that_a_cast_hides():
    roots = rule("roots", ops.sqrt(x) * ops.sqrt(x), x, exact=False)
    program = termir.parse('astype(sqrt(-2f) * sqrt(-2f), dtype="int8")')
    assert check_pass(RuleSet(roots), examples=1, programs=[program]).changed
