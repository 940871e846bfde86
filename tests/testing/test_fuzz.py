import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import termir
from termir.cli import main
from termir.testing.fuzz import Campaign, Job, Verdict, standalone
from termir.testing.fuzz.report import Blame, Report
from tests.support.outside import slow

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
    assert group.signature == (kind, (name,), ("exp",), Blame())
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


@slow
def test_a_hang_is_a_finding(flaky, tmp_path, threads):
    campaign = Campaign(tmp_path / "out", Job(flaky, ("hangs",), size=2, timeout=0.3))
    assert {group.signature.kind for group in campaign.run(trials=3, **threads)} == {"hang"}


@slow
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


@slow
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


def test_on_a_dask_cluster(tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster:
        options = ["-p", "canonicalize", "--trials", "10", "-o", str(tmp_path)]
        assert main(["fuzz", "--dask", cluster.scheduler_address, *options]) == 0
    assert capsys.readouterr().out.startswith("10 trials")


def test_the_reasons_for_declining_are_counted(tmp_path, capsys):
    refusal = 'raise UnsupportedError(f"no {len(case.inputs)} inputs, please")'
    source = FLAKY.replace('print("noise")', f"if len(case.operators()) > 2: {refusal}")
    (path := tmp_path / "picky.py").write_text("from termir.ir import UnsupportedError" + source)
    options = ["-p", "harmless", "--trials", "20", "-j1", "-o", str(tmp_path / "out")]
    assert main(["fuzz", "--target", str(path), *options]) == 0
    assert " x declined: no N inputs, please" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "step", "last_line"),
    [
        ("crash", "os.kill(os.getpid(), 9)", "FAULT: exit code -9"),
        ("crash", "1 / 0", "RuntimeError: it no longer crashes"),
        ("crash", "None", None),
        ("raises", "raise ValueError('ranks differ: 3 vs 5')", "FAULT: ValueError"),
        ("raises", "raise ValueError('sizes differ: 2 vs 4')", "ValueError: sizes"),
        ("raises", "pass", None),
    ],
)
def test_a_script_tells_its_fault_from_a_fix_and_from_another_failure(kind, step, last_line):
    report = Report(Verdict(kind, "ValueError: ranks differ: 2 vs 4"), ["fold"])
    check = (standalone.dies if kind == "crash" else standalone.raises)(step, report)
    script = standalone.script(report, "a tool", "hand", "import os\n", check)
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == (last_line is not None)
    assert ended.stderr.splitlines()[-1].startswith(last_line) if last_line else not ended.stderr
