import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from termir.cli import main
from termir.testing.executors import cluster
from termir.testing.fuzz import Campaign, Job

distributed = pytest.importorskip("distributed")

TARGET = """
import time
from pathlib import Path
from termir.testing import Options
from termir.testing.fuzz import Target

class Wrong(Target):
    passes = ("lies", "raises")
    options = Options(features=(), operators=["add", "exp"], dtypes=["float32"], size=3)

    def run(self, case, passes):
        if not any(call.op.name == "exp" for call in case.operators()):
            return case.run().value
        if "raises" in passes:
            Path({folder!r}, "found").touch()
            while not Path({folder!r}, "killed").exists():
                time.sleep(0.01)
            raise ValueError("it cannot be done")
        return () if passes else case.run().value
"""


@pytest.fixture(scope="module")
def local():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local


def test_the_command_runs_on_a_cluster(local, tmp_path, capsys):
    options = ["-p", "canonicalize", "--trials", "10", "-o", str(tmp_path)]
    assert main(["fuzz", "--dask", local.scheduler_address, *options]) == 0
    assert capsys.readouterr().out.startswith("10 trials")


def test_a_worker_that_is_killed_with_a_finding_in_hand_loses_nothing(local, tmp_path):
    (path := tmp_path / "wrong.py").write_text(TARGET.format(folder=str(tmp_path)))
    job, (nanny,) = Job(str(path), timeout=120), local.workers.values()
    victim = nanny.pid

    def kill_once(campaign):
        if (tmp_path / "found").exists() and not (tmp_path / "killed").exists():
            os.kill(victim, signal.SIGKILL)
            (tmp_path / "killed").touch()

    disturbed, calm = Campaign(tmp_path / "disturbed", job), Campaign(tmp_path / "calm", job)
    with cluster(local.scheduler_address) as (executor, workers):
        disturbed.run(trials=20, executor=executor, workers=workers, progress=kill_once)
    with ThreadPoolExecutor(1) as executor:
        calm.run(trials=20, executor=executor, workers=1)

    assert nanny.pid != victim
    assert {signature.kind for signature in calm.groups} == {"raises", "value"}
    assert (disturbed.groups, disturbed.verdicts) == (calm.groups, calm.verdicts)
    for group in disturbed.groups.values():
        assert (disturbed.folder / group.name / "reproduce.py").exists()
