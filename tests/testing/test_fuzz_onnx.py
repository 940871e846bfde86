import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from termir import TermirError
from termir.cli import main
from termir.testing.fuzz import Campaign, Job
from termir.testing.fuzz.registry import load_target
from termir.testing.fuzz.report import Report
from termir.testing.fuzz.sandbox import Sandbox
from termir.testing.fuzz.triage import Triage
from termir.testing.generate.dice import Dice

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from termir.testing.fuzz import OnnxOptimiser  # noqa: E402
from termir.testing.fuzz.onnx import graphs  # noqa: E402
from termir.testing.fuzz.onnx.bait_parser import parse_bait  # noqa: E402
from termir.testing.fuzz.onnx.models import OnnxCase, draw_case  # noqa: E402
from termir.testing.fuzz.onnx.reduce import reduce  # noqa: E402

TWO_FAULTS = """
def optimise(model):
    for node in model.graph.node:
        if node.op_type == "Add":
            node.op_type = "Sub"
        if node.op_type in ("Relu", "Sigmoid", "Tanh"):
            node.op_type = "Identity"
    return model
"""


def case_of(text, opset=18, **feed):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> g {text}')
    return OnnxCase(model, [{name: np.array(data, "float32") for name, data in feed.items()}])


def ops_of(case):
    return [node.op_type for node in graphs.nodes_in(case.model)]


def becoming(text):
    return OnnxOptimiser(lambda model: case_of(text).model)


def test_models_are_valid_and_varied():
    target, seen, opsets = OnnxOptimiser(lambda model: model), Counter(), set()
    for seed in range(1000):
        case = target.draw_case(Dice(seed), [], None)
        onnx.checker.check_model(case.model, full_check=True)
        assert target.examine(case, ["optimise"]).kind in ("agrees", "unspecified")
        seen.update(ops_of(case))
        opsets.add(graphs.opset_of(case.model))
        shapes = {tuple(np.shape(data) for data in feed.values()) for feed in case.feeds}
        seen["with two sets of sizes"] += len(shapes) > 1
    assert seen.pop("with two sets of sizes") > 100
    assert len(seen) >= 180
    assert min(seen[op] for op in ("If", "Loop", "Scan", "Gemm", "BatchNormalization")) >= 5
    assert opsets == set(range(7, 29))


def test_a_bait_comes_exactly_and_nearly():
    bait, factors = parse_bait("Softsign(_) * 0.75"), Counter()
    for seed in range(80):
        model = draw_case(Dice(seed), [], 1, bait).model
        for tensor in model.graph.initializer:
            array = onnx.numpy_helper.to_array(tensor)
            if array.size == 1 and abs(array.item() - 0.75) < 0.01:
                factors[array.item() == 0.75 and array.ndim == 0] += 1
    assert factors[True] > factors[False] > 0


@pytest.mark.parametrize("bait", ["Rleu(_)", "Relu(", "x", "__import__('os')"])
def test_a_bad_bait_is_refused(bait):
    with pytest.raises(TermirError, match="the bait"):
        OnnxOptimiser(lambda model: model, baits=[bait])


def test_each_fault_of_a_function_makes_one_finding(tmp_path, capsys):
    (mine := tmp_path / "mine.py").write_text(TWO_FAULTS)
    options = ["--trials", "60", "-j1", "-o", str(tmp_path / "out")]
    assert main(["fuzz", "--target", f"{mine}:optimise", *options]) == 1
    reports = [path.read_text() for path in (tmp_path / "out").glob("*/report.txt")]
    blamed = sorted(line for text in reports for line in text.splitlines() if "blame:" in line)
    assert blamed == ["blame: mine.py:5", "blame: mine.py:7"]
    assert all(f"onnx {onnx.__version__}" in text for text in reports)
    folder = next((tmp_path / "out").glob("*_5_*"))
    assert [node.op_type for node in onnx.load(folder / "model.onnx").graph.node] == ["Add"]
    text = (folder / "with_mine_alone.py").read_text()
    assert text.startswith('"""Wrong result from mine on Add.')
    assert ("termir" in text, text.count(str(tmp_path))) == (False, 1)
    resumed = Campaign(tmp_path / "out", Job(f"{mine}:optimise"))
    assert {signature.blame.lines for signature in resumed.groups} == {
        (("mine.py", n, n),) for n in (5, 7)
    }
    for status in (1, 0):
        for script in ("with_mine_alone.py", "reproduce.py"):
            ended = subprocess.run([sys.executable, folder / script], capture_output=True)
            assert (ended.returncode, b"Traceback" in ended.stderr) == (status, False)
        mine.write_text(TWO_FAULTS.replace('"Sub"', '"Add"'))


def test_a_fault_is_not_hidden_by_one_with_fewer_operators(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def optimise(model):\n"
        "    for first, second in zip(model.graph.node, model.graph.node[1:]):\n"
        "        if (first.op_type, second.op_type) == ('Abs', 'Abs'):\n"
        "            second.op_type = 'Neg'\n"
        "        if (first.op_type, second.op_type) == ('Abs', 'Sin'):\n"
        "            second.op_type = 'Cos'\n"
    )
    job, known = Job(f"{tmp_path}/mine.py:optimise"), []
    sandbox = Sandbox(job.target, job.timeout)
    for op in ("Abs", "Sin", "Abs"):
        case = case_of(f"(float x) => (float y) {{ t = Abs(x) y = {op}(t) }}", x=2)
        triage = Triage(job, sandbox, case, ["optimise"], sandbox.examine(case, ["optimise"]), 60)
        known.append(triage.run(0, known).signature)
    assert [str(signature.blame) for signature in known] == ["mine.py:4", "mine.py:6", "mine.py:4"]


def test_pieces_of_a_large_model_are_small_and_reach_the_target(tmp_path):
    case = case_of(
        """(float[N, 64, 224, 224] x) => (float[N, 64, 224, 224] y) {
            a = LeakyRelu<alpha = 0.375>(x)
            b = Conv(a, w)
            y = Softsign(b)
        }"""
    )
    weights = onnx.numpy_helper.from_array(np.ones((64, 64, 1, 1), "float32"), "w")
    case.model.graph.initializer.append(weights)
    onnx.save(case.model, tmp_path / "big.onnx")
    (tmp_path / "mine.py").write_text(
        "def optimise(model):\n"
        "    alphas = [a.f for node in model.graph.node for a in node.attribute]\n"
        "    assert 0.375 not in alphas or 'Conv' not in [n.op_type for n in model.graph.node]\n"
    )
    job = Job(f"{tmp_path}/mine.py:optimise", models=(str(tmp_path),))
    with ThreadPoolExecutor(1) as executor:
        (group,) = Campaign(tmp_path / "out", job).run(trials=12, executor=executor, workers=1)
    assert (tmp_path / "out" / group.name / "model.onnx").stat().st_size < 1000


@pytest.mark.parametrize("content", [None, b"\xff not a model"])
def test_unusable_models_are_refused(content, tmp_path, capsys):
    if content:
        (tmp_path / "m.onnx").write_bytes(content)
    options = ["--models", str(tmp_path / "m.onnx"), "-o", str(tmp_path / "out")]
    assert main(["fuzz", "--target", "onnxruntime", *options]) == 2
    assert "m.onnx: " in capsys.readouterr().err


def test_coverage_leads_to_more_of_what_ran_new_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("termir.testing.fuzz.campaign._BATCH", 20)
    monkeypatch.setattr("termir.testing.fuzz.trial.SLICE", float("inf"))  # whatever the load
    (tmp_path / "mine.py").write_text(
        "from termir.testing.fuzz import OnnxOptimiser\n"
        "def optimise(model):\n"
        "    if any(node.op_type == 'Clip' for node in model.graph.node):\n"
        "        return model\n"
        "target = OnnxOptimiser(optimise)\n"
        "target.idle_calls = float('inf')  # or the first Clip may not be watched\n"
    )
    counts = []
    for parents in (0, 24):
        monkeypatch.setattr("termir.testing.fuzz.campaign._PARENTS", parents)
        campaign = Campaign(tmp_path / str(parents), Job(f"{tmp_path}/mine.py", size=1))
        with ThreadPoolExecutor(1) as executor:
            campaign.run(trials=160, executor=executor, workers=1)
        counts.append(campaign.coverage["operator Clip"])
    assert counts[1] > counts[0] * 1.5


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("y = Abs(x)", "y = Neg(x)", "value"),
        ("y = Abs(x)", "y = Sqrt(x)", "value"),
        ("y = Abs(x)", "y = Abs(z)", "ill-formed"),
        ("y = Sqrt(x)", "y = Abs(x)", "unspecified"),
        ("u = Cast<to = 2>(x) y = Cast<to = 1>(u)", "y = Identity(x)", "unspecified"),
        ("y = RandomUniformLike(x)", "y = RandomUniformLike<seed = 5.0>(x)", "unspecified"),
        ("t = Div(x, x) y = Floor(t)", "y = Sub(x, x)", "rounding"),
    ],
)
def test_faults_are_told_from_what_is_left_open(before, after, kind):
    signature = "(float[2] x) => (float[2] y) "
    case = case_of(f"{signature} {{ {before} }}", x=[-3, 7])
    assert becoming(f"{signature} {{ {after} }}").examine(case, ["optimise"]).kind == kind


def test_reduction_leaves_nothing_needless():
    case = case_of(
        """(float[N, 3] x) => (float[N, 3] y, float[N, 3] z) <bool c = {1}> {
            a = Exp(x)
            y = If(c) <
                then_branch = t () => (float[N, 3] r) { s = Elu<alpha = 2.0>(a) r = Tanh(s) },
                else_branch = e () => (float[N, 3] r) { r = Abs(a) }
            >
            z = Add(a, y)
        }""",
        opset=13,
        x=[[0.31, 0.2, 0.1]] * 2,
    )
    small = reduce(case, lambda case: "Elu" in ops_of(case), float("inf"))
    assert (ops_of(small), graphs.opset_of(small.model)) == (["Elu"], 18)
    assert not small.model.graph.node[0].attribute
    assert sum(np.size(data) for data in small.feeds[0].values()) <= 1


@pytest.mark.parametrize(
    ("name", "text", "culprit"),
    [
        ("onnxscript", "t = Max(x, one) y = Min(t, ones)", "FuseMaxMinToClip"),
        ("onnxruntime", "t = Div(ones, x) y = Mul(t, x)", "DivMulFusion"),
        ("onnxsim", "t = Optional(x) y = OptionalGetElement(t)", "eliminate_optional_get_element"),
        ("onnxslim", "t = Neg(x) u, m = Dropout(t) y = Cast<to = 1>(m)", "dead_node_elimination"),
    ],
)
def test_the_step_to_blame_is_named(name, text, culprit, tmp_path):
    pytest.importorskip(name)
    result = "float[1]" if "ones" in text else "float"
    constants = "<float one = {1}, float[1] ones = {1}>" if "ones" in text else ""
    case = case_of(f"(float x) => ({result} y) {constants} {{ {text} }}", x=2)
    target = load_target(name)
    verdict = target.examine(case, passes := target.passes[-1:])
    if not verdict.is_fault:
        pytest.skip(f"this version of {name} does not have the fault")
    assert target.culprit(case, passes, verdict) == culprit
    scripts = target.finding_files(case, Report(verdict, passes))
    (script := tmp_path / "alone.py").write_text(scripts[f"with_{name}_alone.py"])
    assert b"FAULT" in subprocess.run([sys.executable, script], capture_output=True).stderr


@pytest.mark.parametrize("function", ["(model, path): pass", "(model): return model, True"])
def test_a_function_of_another_type_is_refused(function, tmp_path):
    (tmp_path / "mine.py").write_text(f"def optimise{function}")
    options = ["--trials", "1", "-j1", "-o", str(tmp_path / "out")]
    assert main(["fuzz", f"{tmp_path}/mine.py:optimise", *options]) == 2


def test_a_crash_while_a_model_is_drawn_is_a_finding(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, onnxruntime\n"
        "from termir.testing.fuzz import OnnxOptimiser\n"
        "class Fragile(OnnxOptimiser):\n"
        "    def start(self):\n"
        "        real = onnxruntime.InferenceSession\n"
        "        onnxruntime.InferenceSession = lambda model, *args, **named: (\n"
        "            os._exit(3) if b'Softsign' in model else real(model, *args, **named))\n"
        "target = Fragile(lambda model: model, baits=['Softsign(_)'])\n"
    )
    campaign = Campaign(tmp_path / "out", Job(f"{tmp_path}/mine.py"))
    with ThreadPoolExecutor(1) as executor:
        (group,) = campaign.run(trials=8, executor=executor, workers=1)
    assert group.signature[:3] == ("crash", (), ("Softsign",))
    assert group.count > 1 and not campaign.verdicts["declined"]
    script = campaign.folder / group.name / "with_onnxruntime_alone.py"
    assert subprocess.run([sys.executable, script]).returncode == 0  # the real one is sound
