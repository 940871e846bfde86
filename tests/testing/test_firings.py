import json

import numpy as np
import pytest

import termir
from termir import ops, rule, wildcards
from termir.cli import main
from termir.ir import TensorType, Type, VarBinding, operator
from termir.testing import Refuted, examine_rule, verified
from termir.testing.firings import UncheckedFiringWarning, Validator

x, v = wildcards("x v")

RULES = """
from termir import ops, rule, tensor, wildcards
(x,) = wildcards("x")

@rule(ops.min(ops.abs(tensor(x, ndim=1, dtype="float32"))))
def tiled(x):
    size = x.ty.shape[0]
    if len(str(size)) > 5:
        size -= 1
    return -ops.max(-ops.abs(ops.strided_slice(x, [0], [0], [size])))
"""


@pytest.fixture
def files(tmp_path):
    def write(size):
        rules, model = tmp_path / "mine.py", tmp_path / "model.rly"
        rules.write_text(RULES)
        model.write_text(
            f"def @main(%x: Tensor[({size}), float32]) {{\n"
            "  let %e = abs(%x * 2f);\n  let %least = min(%e);\n  %least + 1f\n}"
        )
        return str(rules), str(model)

    return write


def test_a_wrong_firing_stops_opt(files, tmp_path, capsys):
    (rules, model), out = files(100_001), tmp_path / "out.rly"
    assert main(["opt", model, "--rules", rules, "-o", str(out)]) == 1
    assert "model.rly:3:7: the rule tiled is wrong in @main, at %least" in capsys.readouterr().err
    assert not out.exists()
    assert main(["opt", model, "--rules", rules, "-o", str(out), "--no-verify"]) == 0
    assert out.exists()


def test_a_right_firing_goes_through(files, capsys):
    rules, model = files(1001)
    assert main(["opt", model, "--rules", rules]) == 0
    assert "strided_slice" in capsys.readouterr().out


@pytest.mark.parametrize(("size", "verdict"), [(100_001, "refuted"), (9, "passed")])
def test_rules_are_tested_on_a_model(files, capsys, size, verdict):
    rules, model = files(size)
    main(["test", rules, "--on", model, "--json", "--examples", "20"])
    record = json.loads(capsys.readouterr().out)
    assert record["verdict"] == verdict
    assert verdict == "refuted" or record["programs"] >= 20


def program(body):
    return termir.parse(f"def @main(%x: Tensor[(4), float32]) {{ {body} }}")


def test_a_rule_may_look_further_than_its_pattern():
    @rule(ops.abs(x), exact=False)
    def abs_of_relu(x, ctx):
        return x if ctx.value(x).head is ops.nn.relu else None

    result = verified(abs_of_relu)(program("let %r = nn.relu(exp(%x) - 2f); abs(%r) + %r"))
    assert "abs" not in termir.dumps(result)


def test_equal_firings_are_run_once(monkeypatch):
    runs, verdicts = [], Validator._verdicts
    monkeypatch.setattr(Validator, "_verdicts", lambda *args: runs.append(1) or verdicts(*args))
    verified(rule("one", x * 1, x))(program("exp(sin(%x * 1f) * 1f) * 1f"))
    assert len(runs) == 1


def test_a_firing_on_a_binding_is_judged_by_the_whole_program():
    drop_negation = rule("drop", VarBinding(v, -x), lambda x: x)
    with pytest.raises(Refuted, match="drop"):
        verified(drop_negation)(program("let %n = -%x; exp(%n)"))


def test_a_firing_that_changes_the_type_is_refuted():
    with pytest.raises(Refuted, match="changes the type"):
        verified(rule("no_sum", ops.sum(x), x))(program("sum(%x)"))


def test_a_firing_that_cannot_be_run_is_reported():
    @operator("test.opaque")
    def opaque(x: TensorType) -> Type:
        return x

    hide = rule("hide", ops.abs(x), opaque(x))
    with pytest.warns(UncheckedFiringWarning, match=r"NOT verified.*1 of hide"):
        verified(hide)(program("abs(%x)"))
    beside_main = "def @main(%x: float32) { %x } def @f(%x: float32) { abs(%x) }"
    with pytest.warns(UncheckedFiringWarning):
        verified(hide)(termir.parse(beside_main))


def test_a_binding_in_a_function_that_main_does_not_use_is_judged_there():
    text = "def @main(%x: float32) { %x } def @f(%x: float32) { let %n = -%x; exp(%n) }"
    with pytest.raises(Refuted, match="wrong in @f"):
        verified(rule("drop", VarBinding(v, -x), lambda x: x))(termir.parse(text))


def test_a_rule_does_not_pass_on_a_model_where_some_firings_cannot_be_run():
    @operator("test.opaque")
    def opaque(x: TensorType) -> Type:
        return x

    partly = rule("partly", ops.abs(x), lambda x: opaque(x) if x.ty.ndim else ops.abs(-x))
    model = termir.parse("def @main(%x: float32, %y: Tensor[(2), float32]) { abs(%x) + abs(%y) }")
    report = examine_rule(partly, on=model, examples=5)
    assert (
        str(report) == "partly: unknown: in the model, some firings could not be run (1 of partly)"
    )


def test_equal_weights_are_rounded_alike():
    """Their errors then add up along a sum, where those of unlike ones would cancel."""
    w = termir.const(np.tile([[1.515625], [1.28125], [0.6640625]], (700, 1)), "bfloat16")
    scaled = termir.const(w.data.astype("float64") * 3, "bfloat16")
    fold = rule("fold", (x @ w) * 3, x @ scaled, exact=False)
    row = termir.var("row", (1, 2100), "bfloat16")
    model = termir.function([row], (ops.abs(row) @ w) * 3)
    assert examine_rule(fold, on=model, examples=10).verdict == "passed"
