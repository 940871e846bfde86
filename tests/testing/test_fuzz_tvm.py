"""The faults that these tests meet are those of TVM 0.27, as in benchmarks/findings/tvm."""

import runpy

import numpy as np
import pytest

import termir
from termir.testing import Case
from termir.testing.fuzz import Job
from termir.testing.fuzz.registry import load_target
from termir.testing.fuzz.report import Report
from termir.testing.fuzz.sandbox import examined
from termir.testing.fuzz.triage import words_of
from termir.testing.fuzz.trial import draw_trial

pytest.importorskip("tvm")


@pytest.fixture(scope="module")
def target():
    target = load_target("tvm")
    target.start()
    return target


def case_of(body, **shapes):
    params = ", ".join(f"%{name}: Tensor[{shape}, float32]" for name, shape in shapes.items())
    inputs = [np.arange(np.prod(s), dtype="float32").reshape(s) for s in shapes.values()]
    return Case(termir.parse(f"def @main({params}) {{ {body} }}"), tuple(inputs))


def test_its_trials_meet_the_fault_in_convert_layout(target):
    def repeats_flat(case):
        return any(c.op.name == "repeat" and c.attrs["axis"] is None for c in case.operators())

    trials = (draw_trial(target, Job("tvm", ("ConvertLayout",), size=4), n) for n in range(5000))
    assert any(examined(target, *t).kind == "value" for t in trials if repeats_flat(t[0]))


def test_programs_that_would_be_declined_are_drawn_again(target):
    assert not any(target.objections(*draw_trial(target, Job("tvm"), n)) for n in range(60))
    module = termir.parse("def @main(%x: int32) { %x / %x }")
    verdict = examined(target, Case(module, (np.array(1, "int32"),)), [])
    assert verdict.kind == "declined" and "integers" in verdict.reason


@pytest.mark.parametrize(
    ("body", "passes", "blamed"),
    [
        ("permute_dims(%x, axes=[-1, 0])", ["ConvertToDataflow", "ConvertLayout"], "ConvertLayout"),
        ("repeat(sum(%x), repeats=2)", [], "LegalizeOps"),
    ],
)
def test_an_error_is_put_down_to_its_pass(target, body, passes, blamed):
    case = case_of(body, x=(2, 2))
    verdict = examined(target, case, passes)
    assert (verdict.kind, target.culprit(case, passes, verdict)) == ("raises", blamed)


def test_one_badly_built_call_has_one_symptom(target):
    scalar = case_of("matmul(%x, %x + 1f)", x=(2, 2))
    row = case_of("matmul(%x, %x + %y)", x=(2, 2), y=(1, 2))
    first, second = (examined(target, case, ["ExpandMatmulOfSum"]) for case in (scalar, row))
    assert first.kind == second.kind == "raises"
    assert words_of(first) == words_of(second)


def test_the_script_fails_only_with_the_faulty_pass(target, tmp_path):
    case = case_of("matmul(%x, %x + %y)", x=(2, 2), y=(2,))
    verdict = examined(target, case, ["ExpandMatmulOfSum"])
    assert verdict.kind == "value"

    def run_script(*passes):
        text = target.standalone_script(case, Report(verdict, passes))
        assert "termir" not in text
        (tmp_path / "script.py").write_text(text)
        runpy.run_path(tmp_path / "script.py")

    run_script("ConvertToDataflow", "Fuse")
    with pytest.raises(SystemExit, match="FAULT: expected"):
        run_script("ExpandMatmulOfSum")


def test_continuation_passing_style_is_compiled(target):
    script = load_target("tvmscript")
    script.start()
    module = termir.parse("""
        def @twice(%x: Tensor[(2), float32]) { %x + %x }
        def @main(%x: Tensor[(2), float32]) { @twice(exp(@twice(%x))) }""")
    _, passes = draw_trial(script, Job("tvmscript", ("to_cps",)), 0)
    assert examined(script, Case(module, (np.float32([1, 2]),)), passes).kind in (
        "agrees",
        "rounding",
    )
