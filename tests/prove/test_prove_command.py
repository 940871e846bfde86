"""`termir prove`, and the record in proofs/."""

import json
import os
import re
import signal
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from proofs.record import differences, fingerprint
from termir.cli import main
from termir.passes import load_rules
from tests.support.outside import slow

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADER = 'from termir import ops, rule, wildcards\nx, y = wildcards("x y")\n'


def test_a_plausible_rule_is_refuted_and_its_correction_proved(capsys):
    assert main(["prove", str(EXAMPLES / "plausible_rule.py")]) == 1
    assert "x = -0.0" in capsys.readouterr().out
    assert main(["prove", str(EXAMPLES / "corrected_rule.py")]) == 0
    assert "proved bit for bit" in capsys.readouterr().out


@slow
def test_the_tutorials_fusion_is_proved_over_the_reals(capsys):
    assert main(["prove", str(EXAMPLES / "fuse_layer_norm.py")]) == 0
    assert "proved over the reals" in capsys.readouterr().out


def test_a_step_of_a_pass_is_not_judged_alone(capsys):
    assert main(["prove", "-k", "close_operands", "--json", "--accept", "unknown"]) == 0
    assert {json.loads(line)["verdict"] for line in capsys.readouterr().out.splitlines()} == {
        "unknown"
    }


@slow
def test_json_has_a_line_for_each_rule_and_each_check(tmp_path, capsys):
    path = tmp_path / "rules.py"
    path.write_text(
        HEADER + 'a = rule("a", -(-x), x)\nb = rule("b", ops.sort(-x * 1), ops.sort(-x))\n'
    )
    assert main(["prove", str(path), "--json", "--termination", "--critical-pairs", "-j1"]) == 3
    a, b, termination, pairs = map(json.loads, capsys.readouterr().out.splitlines())
    assert (a["rule"], a["verdict"], a["limits"]) == ("a", "proved", [])
    assert (b["verdict"], b["scope"]) == ("unknown", "")
    assert termination["termination"] == "proved" and "critical_pairs" in pairs


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="signals")
@pytest.mark.parametrize("send", ["kill", "killpg"])
def test_ctrl_c_stops_a_long_query(tmp_path, send):
    path = tmp_path / "rules.py"
    path.write_text(
        f'{HEADER}from termir import tensor\nquick = rule("quick", -(-x), x)\n'
        'slow = rule("slow", tensor(x, dtype="uint64") / 7 / y, x / y / 7)\n'
    )
    command = [sys.executable, "-m", "termir", "prove", path, "-j1", "--limit", "2000000000"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    pipes = {"stdout": PIPE, "stderr": PIPE, "text": True}
    with Popen(command, **pipes, start_new_session=True, preexec_fn=heed) as prover:
        assert prover.stdout.readline().startswith("quick")
        getattr(os, send)(prover.pid, signal.SIGINT)
        assert (prover.wait(60), prover.stderr.read()) == (130, "")


def test_a_file_without_rules_is_unusable(tmp_path, capsys):
    (tmp_path / "empty.py").write_text("")
    assert main(["prove", str(tmp_path / "empty.py")]) == 2
    assert "defines no rule" in capsys.readouterr().err


def test_a_fingerprint_follows_the_rule_and_its_helpers_but_not_its_place(tmp_path):
    def of(name, limit, right="x", blank=""):
        helper = f"def small(x):\n    return x.ty.ndim < {limit}\n"
        text = f'{HEADER}{blank}{helper}r = rule("r", x * 1, {right}, when=lambda x: small(x))\n'
        (tmp_path / name).write_text(text)
        return fingerprint(*load_rules(tmp_path / name))

    assert of("a.py", 2) == of("b.py", 2, blank="\n\n")
    assert len({of("c.py", 2), of("d.py", 3), of("e.py", 2, right="-x")}) == 3


def test_a_fingerprint_ignores_the_caches_of_the_standard_library(tmp_path):
    guard = 'lambda x: re.match("int", x.ty.dtype)'
    (tmp_path / "r.py").write_text(f'import re\n{HEADER}r = rule("r", x * 1, x, when={guard})\n')
    (only,) = load_rules(tmp_path / "r.py")
    before = fingerprint(only)
    re.compile("a pattern that nothing has compiled yet")
    assert fingerprint(only) == before


def test_each_way_of_being_out_of_date_is_reported():
    entry = {"fingerprint": "1", "verdict": "proved", "scope": "all", "limits": []}
    recorded = dict.fromkeys(("same", "gone", "changed", "narrower"), entry)
    found = {
        "same": entry,
        "new": entry,
        "changed": entry | {"fingerprint": "2"},
        "narrower": entry | {"verdict": "bounded", "limits": ["rank"]},
    }
    names = [line.partition(":")[0] for line in differences(recorded, found)]
    assert names == ["gone", "new", "changed", "narrower"]
