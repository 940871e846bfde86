"""Type checkers see each operator's signature."""

import re
import subprocess
import sys

import pytest

from tests.support.outside import ROOT
from tests.support.stubs import stubs

PROGRAM = """
from typing import assert_type
import numpy as np
import termir
from termir import ops
from termir.ir import Call, Op
from termir.rewrite import Pattern, Wildcard

a, x = termir.var("a", (3,), "float32"), Wildcard("x")
assert_type(ops.add(a, 1), Call)
assert_type(ops.add(ops.exp(a), np.ones(3)), Call)
assert_type(ops.add(ops.exp(a), x), Pattern)
assert_type(ops.sum(x, axis=x), Pattern)
assert_type(ops.concat([x, x]), Pattern)
assert_type(ops.sum(x=a), Call)
assert_type(ops.sum(a, 0, True), Call)
assert_type(ops.concat([a, a], axis=0), Call)
assert_type(ops.nn.conv2d(a, a, strides=2, padding=[1, 1]), Call)
assert_type(ops.image.resize2d(a, (2, 2), method="cubic"), Call)
op: Op = ops.nn.relu
ops.sum(a, axsi=0)  # wrong
ops.sum(x, axsi=0)  # wrong
ops.add(a)  # wrong
ops.add(x)  # wrong
ops.image.resize2d(a)  # wrong
ops.sum(a, axis="0")  # wrong
ops.take(a, a, mode="warp")  # wrong
ops.nn.conv2d(a, a, stride=2)  # wrong
ops.nosuch(a)  # wrong
"""


def test_the_stubs_are_current():
    stale = [path for path, text in stubs().items() if path.read_text("utf-8") != text]
    assert not stale, "run `python -m tests.support.stubs`"


def test_mypy_refuses_just_the_wrong_calls(tmp_path):
    pytest.importorskip("mypy")
    (path := tmp_path / "calls.py").write_text(PROGRAM, encoding="utf-8")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(path)]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    refused = {int(line) for line in re.findall(r"calls\.py:(\d+): error", report)}
    lines = enumerate(PROGRAM.split("\n"), 1)
    assert refused == {number for number, line in lines if line.endswith("# wrong")}, report
