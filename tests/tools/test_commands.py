import shutil
from pathlib import Path

import pytest

from termir.cli import main

RULES = """
from termir import ops, rule, wildcards
x, y = wildcards("x y")
mul_one = rule("mul_one", x * 1, x)
log_exp = rule("log_exp", ops.log(ops.exp(x)), x)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.rly").write_text(
        "def @main(%x: float32) { let %a = %x * 1f; let %b = %a; log(%b) + %x }"
    )
    Path("mine.py").write_text(RULES)
    Path("loop.py").write_text(RULES + 'swap = rule("swap", x + y, y + x)')


@pytest.mark.parametrize(
    ("words", "status", "present", "absent"),
    [
        ("explain m.rly --rules mine.py", 0, "mul_one (mine.py:4): fired 1 time", "tried"),
        ("explain m.rly --rules mine.py --rule log_exp", 0, "expected a call of exp", "mul_one"),
        ("explain m.rly --rules mine.py --trace", 0, "1. mul_one at @main, a", "tried"),
        ("explain m.rly -p canonicalize", 0, "fired", "never fired"),
        ("explain m.rly -p canonicalize --trace", 0, "- let %b = %a;", "Alias("),
        ("explain m.rly -p canonicalize --stats", 0, "tried", "pattern"),
        ("explain m.rly --rules loop.py", 1, "--swap-->", "is changed"),
        ("explain m.rly --rules mine.py --rule mul_on", 2, "mul_one", "fired"),
        ("explain m.rly", 2, "nothing to explain", "fired"),
        ("draw m.rly", 0, "digraph", "before"),
        ("draw m.rly --rules mine.py", 0, "cluster_before", "error"),
        ("draw m.rly -o m.bmp", 2, "expected a name that ends in", "digraph"),
    ],
)
def test_commands(words, status, present, absent, capsys):
    assert main(words.split()) == status
    output = "".join(capsys.readouterr())
    assert present in output
    assert absent not in output


@pytest.mark.parametrize(("name", "mark"), [("m.dot", "digraph"), ("m.svg", "<svg")])
def test_the_suffix_tells_the_format(name, mark):
    if mark == "<svg" and not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    assert main(["draw", "m.rly", "-p", "canonicalize", "-o", name]) == 0
    assert mark in Path(name).read_text(encoding="utf-8")
