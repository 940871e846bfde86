"""The benchmarks run, with no peer and on small inputs. No speed is asserted."""

import os
import subprocess
import sys
from importlib import import_module

import pytest

from benchmarks import algebra, arithmetic, measure, programs, relax, tasks
from tests.support.outside import ROOT, slow


@slow
@pytest.mark.parametrize("name", ["relax", "shapes", "arithmetic", "rec", "growth", "refutation"])
def test_a_section_runs_without_peers(name, monkeypatch):
    monkeypatch.setattr(measure, "find_spec", lambda module: None)
    lines = list(import_module(f"benchmarks.{name}").report(quick=True))
    assert any(line.startswith(("| ---", "Skipped: this section")) for line in lines)
    assert len({line.count("|") for line in lines if line.startswith("|")}) <= 2


def test_the_command_replaces_the_figures_of_a_page_and_says_what_it_skips(tmp_path):
    page = tmp_path / "page.md"
    other = "\n### Growth\n\nkept\n"
    page.write_text(f"# Method\n\n## Figures\n\n### A transformer, beside TVM\n\nstale\n{other}")
    command = [sys.executable, "-m", "benchmarks", "relax", "--page", page]
    environment = os.environ | {"TERMIR_SHARED": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "Skipped: this section, for want of ../shared/bench." in done.stdout
    assert page.read_text() == "# Method\n\n" + done.stdout + other


def test_results_that_differ_are_refused():
    sides = [tasks.Termir(make(11)) for make in (programs.small_functions, programs.wide_tuples)]
    with pytest.raises(measure.Disagreement, match="Read"):
        relax.compared("Read", tasks.Termir.read, sides, quick=True)


@pytest.mark.parametrize("shared", [True, False])
def test_the_arithmetic_rules_shrink_the_term_and_keep_its_value(shared):
    work = algebra.workload(400, shared)
    result = arithmetic.result(arithmetic.rewritten(work), work)
    assert len(algebra.RULES) == 20
    assert len(result.steps) < len(work.steps)
    assert result.value() == work.value() != algebra.workload(500, shared).value()
