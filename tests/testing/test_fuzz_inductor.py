"""These tests meet faults of PyTorch 2.13 that are in benchmarks/findings/inductor."""

import runpy
from importlib import import_module

import numpy as np
import pytest

import termir
from termir.testing import Case
from termir.testing.fuzz import Job, Verdict
from termir.testing.fuzz.inductor import STAGES, InductorTarget
from termir.testing.fuzz.report import Report
from termir.testing.fuzz.trial import draw_trial

pytest.importorskip("torch")

FX = STAGES[:-1]


@pytest.fixture(scope="module")
def target():
    target = InductorTarget()
    target.driver = import_module("termir.testing.fuzz.inductor_driver")  # with no C++ compiled
    return target


def case_of(body, names="x", shape="(2, 2, 2, 2)"):
    params = ", ".join(f"%{name}: Tensor[{shape}, float32]" for name in names)
    inputs = np.random.default_rng(0).standard_normal((len(names), 2, 2, 2, 2), "float32")
    return Case(termir.parse(f"def @main({params}) {{ {body} }}"), tuple(inputs))


def attention(axis, scale=2):
    scores = f"matmul(%q, permute_dims(%k, axes=[0, 1, 3, 2])) / {scale}f"
    return case_of(f"matmul(relax.nn.softmax({scores}, axis={axis}), %v)", "qkv")


def test_a_trial_goes_through_every_stage_up_to_its_last(target):
    orders = {tuple(draw_trial(target, Job("inductor", STAGES, size=1), n)[1]) for n in range(20)}
    assert orders == {STAGES, FX}
    assert draw_trial(target, Job("inductor", ("decompositions",)), 0)[1] == [*STAGES[:2]]


def test_a_wrong_fusion_is_put_down_to_its_pattern(target):
    right, wrong = (target.examine(attention(axis), FX) for axis in (-1, -2))
    assert not right.is_fault and any("sfdp" in name for name in right.covered)
    assert wrong.kind == "value"
    assert target.culprit(attention(-2), FX, wrong) == "_sfdp_pattern"


def test_an_error_is_that_of_the_backend(target):
    verdict = target.examine(attention(-1, scale=0), FX)
    assert (verdict.kind, verdict.reason) == ("raises", "ZeroDivisionError: float division by zero")


def test_a_result_that_is_an_input_is_a_fault(target):
    case = case_of("%x + zeros_like(%x)")
    verdict = target.examine(case, FX)
    assert verdict.kind == "effects"
    assert target.culprit(case, FX, verdict) == "constant_fold_uniform_value"


def test_a_dynamic_trial_is_first_called_with_longer_axes(target):
    case, passes = (
        case_of("sum(%x, axis=[0])", shape="(n, 2, 2, 2)"),
        ["dynamic", "strided", "aot_eager"],
    )
    assert [len(x) for (x,) in target.program(case, passes).calls] == [4, 2]
    assert target.examine(case, passes).kind == "agrees"


def test_the_script_fails_only_on_a_fault(target, tmp_path):
    def run_script(case, passes):
        text = target.standalone_script(case, Report(Verdict("effects"), passes))
        assert "termir" not in text
        (tmp_path / "script.py").write_text(text)
        return runpy.run_path(str(tmp_path / "script.py"))

    *values, _ = run_script(attention(-2), ["strided", "aot_eager"])["expected"]
    np.testing.assert_allclose(values[-1], attention(-2).run().value, atol=1e-5)
    with pytest.raises(SystemExit, match=r"FAULT: .*owners_of_memory"):
        run_script(case_of("%x + zeros_like(%x)"), FX)
