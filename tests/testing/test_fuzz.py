import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import termir
from termir.cli import main
from termir.testing import Case
from termir.testing.fuzz import Campaign, Job
from termir.testing.fuzz.registry import load_target

FLAKY = """
import os, signal, time
from termir.testing import Options
from termir.testing.fuzz import Target

class Flaky(Target):
    passes = ("harmless", "crashes", "hangs", "lies")
    options = Options(features=(), operators=["add", "exp"], dtypes=["float32"], size=4)

    def run(self, case, passes):
        print("noise")
        if any(call.op.name == "exp" for call in case.operators()):
            if "crashes" in passes:
                os.kill(os.getpid(), signal.SIGKILL)
            if "hangs" in passes:
                time.sleep(100)
            if "lies" in passes:
                return ()
        return case.run().value
"""


@pytest.fixture
def flaky(tmp_path):
    (path := tmp_path / "flaky.py").write_text(FLAKY)
    return str(path)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(1) as executor:
        yield {"executor": executor, "workers": 1}


@pytest.mark.parametrize(("name", "kind"), [("crashes", "crash"), ("lies", "value")])
def test_faults_are_isolated_reduced_and_grouped(flaky, tmp_path, threads, name, kind):
    campaign = Campaign(tmp_path / "out", Job(flaky, ("harmless", name)))
    (group,) = campaign.run(trials=25, **threads)
    assert group.signature == (kind, (name,), ("exp",), "")
    assert group.count > 1
    assert campaign.trials == 25
    assert campaign.coverage["operator add"] > 0
    (report,) = campaign.folder.glob("*/report.txt")
    assert "\0" not in report.read_text()


def test_long_errors_that_open_alike_are_kept_apart(tmp_path, threads):
    check = 'raise OSError(f"Check failed: ({passes[0]}.is_fine) is false: {10**100}")'
    (path := tmp_path / "checks.py").write_text(
        FLAKY.replace('print("noise")', f"if passes: {check}")
    )
    campaign = Campaign(tmp_path / "out", Job(str(path), ("harmless", "lies"), size=1))
    assert len(campaign.run(trials=8, **threads)) == 2


def test_a_hang_is_a_finding(flaky, tmp_path, threads):
    campaign = Campaign(tmp_path / "out", Job(flaky, ("hangs",), size=2, timeout=0.3))
    assert {group.signature.kind for group in campaign.run(trials=3, **threads)} == {"hang"}


def test_a_wrong_rule_gets_a_reproducer(tmp_path, capsys):
    rules = tmp_path / "mine.py"
    rules.write_text("import termir\nx, = termir.wildcards('x')\nr = termir.rule('r', -x, x)\n")
    command = ["fuzz", "--target", str(rules), "--trials", "6", "-j1", "-o", str(tmp_path / "out")]
    assert main(command) == 1
    assert "[negative]" in capsys.readouterr().out
    script = next((tmp_path / "out").glob("*/reproduce.py"))
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 1
    rules.write_text(rules.read_text().replace("-x", "x * 1"))
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 0


def test_a_killed_campaign_carries_on(flaky, tmp_path, threads):
    state = tmp_path / "out" / "state.json"
    command = ["fuzz", "--target", flaky, "-p", "harmless", "-j1", "-o", str(state.parent)]
    with subprocess.Popen([sys.executable, "-m", "termir", *command]) as process:
        while process.poll() is None and not (
            state.exists() and json.loads(state.read_text())["verdicts"]
        ):
            time.sleep(0.05)
        process.kill()
    job = Job(flaky, ("harmless",))
    resumed, whole = Campaign(state.parent, job), Campaign(tmp_path / "whole", job)
    assert resumed.trials > 0
    total = resumed.trials + 30
    for campaign in (resumed, whole):
        campaign.run(trials=total, **threads)
    assert (resumed.trials, resumed.coverage) == (total, whole.coverage)


def test_a_folder_is_not_shared_between_jobs(flaky, tmp_path, threads):
    Campaign(tmp_path, Job(flaky)).run(trials=0, **threads)
    with pytest.raises(termir.TermirError, match="holds another campaign"):
        Campaign(tmp_path, Job(flaky, seed=1))


@pytest.mark.parametrize("options", [["--target", "gcc"], ["--target", "no.py"], ["-p", "nothing"]])
def test_unusable_arguments(options, tmp_path):
    assert main(["fuzz", "-o", str(tmp_path), *options]) == 2


def test_onnxruntime_is_compared_with_itself():
    pytest.importorskip("onnxruntime")
    target = load_target("onnxruntime")
    target.start()
    module = termir.parse("def @main(%x: Tensor[(2, 2), float32]) { permute_dims(%x) + 1f }")
    case = Case(module, (termir.const([[1.0, 2.0], [3.0, 4.0]]).data,))
    assert target.examine(case, ["all"]).kind == "agrees"
    assert target.run(case, ["all"])[0].tolist() == [[2, 4], [3, 5]]


def test_a_wrong_onnx_optimiser_is_found(tmp_path):
    pytest.importorskip("onnxruntime")
    (tmp_path / "mine.py").write_text("""
from termir.testing.fuzz.onnx_optimisers import OnnxOptimiser

def subtract_instead(model):
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Add", "Sub")
    return model

target = OnnxOptimiser(subtract_instead)
""")
    campaign = Campaign(tmp_path / "out", Job(str(tmp_path / "mine.py"), size=3))
    found = [group.signature for group in campaign.run(trials=20, workers=1)]
    assert ("value", ("optimise",), ("add",), "") in found


@pytest.mark.parametrize("name", ["onnxscript", "onnxsim", "onnxslim"])
def test_an_onnx_optimiser_has_a_script_that_needs_no_termir(name, tmp_path):
    pytest.importorskip(name)
    target = load_target(name)
    target.start()
    module = termir.parse("def @main(%x: Tensor[(2), float32]) { (%x + 1f) * (2f + 3f) }")
    case = Case(module, (termir.const([1.0, 2.0]).data,))
    assert target.run(case, ["optimise"])[0].tolist() == [10, 15]
    for file, content in target.case_files(case, ["optimise"]).items():
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
    script = tmp_path / f"with_{name}_alone.py"
    assert "termir" not in script.read_text()
    assert subprocess.run([sys.executable, script]).returncode == 0
