"""A program that follows the manual of release 0.1.0 keeps working, after the changelog's steps.

manual.zip is `git archive --format=zip 6f8d5c8 README.md docs examples`.
"""

import os
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import termir
from tests.support import pages
from tests.support.outside import needs_tvm, slow

MANUAL = ZipFile(Path(__file__).with_name("manual.zip"))
PAGES = {name: MANUAL.read(name).decode() for name in MANUAL.namelist() if name.endswith(".md")}
WITH_PYTHON = [name for name in PAGES if pages.blocks(PAGES[name], "python")]
EXAMPLES = [name for name in MANUAL.namelist() if name.startswith("examples/")]
COMMANDS = sorted({shlex.join(words) for text in PAGES.values() for words in pages.commands(text)})

UPGRADES = {
    '.verdict == "proved"': '.verdict in ("proved", "bounded")',
    '"every dtype: rank <= 4 with all sizes" in prove_rule(fuse_transposes).scope': (
        'prove_rule(fuse_transposes).verdict in ("proved", "bounded")'
    ),
    '.scope == "bit for bit; every dtype: all shapes"': '.verdict == "proved"',
}
"""The changelog's steps for the verdicts and scopes of `prove`. Nothing else is changed."""

ADDED = {"prove": "--accept unknown", "test": "--examples 40", "fuzz": "--trials 3 -j 1"}
"""The changelog's step for the status of `prove`, and limits on the searches."""
GLOBS = {"real_*": "real_add_z*", "fuse_*": "real_add_z*"}
"""One rule will do. The second glob matched none in the release either."""
SLOW = ("reduce", "fuzz", "prove", "test examples/")

MODEL = """
def @helper(%v: Tensor[(2, 4), float32]) { %v * 1f }
def @main(%x: Tensor[(2, 4), float32], %w: Tensor[(4, 4), float32], %b: Tensor[(4), float32]) {
  let %layer = nn.relu(matmul(@helper(%x), %w) + %b);
  let %centred = %layer - mean(%layer, axis=[1], keepdims=True);
  let %deviation = sqrt(mean(power(%centred, 2f), axis=[1], keepdims=True) + 0.001f);
  sum(%centred / %deviation * %b + %b)
}"""
CHANGES_A_TYPE = """
from termir import ops, rule, wildcards
(x,) = wildcards("x")
narrow = rule("narrow", ops.nn.relu(x), ops.astype(x, "int8"))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    MANUAL.extractall(tmp_path, EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@slow
@pytest.mark.parametrize("page", WITH_PYTHON)
def test_its_python_runs(page, folder):
    text = PAGES[page]
    for old, new in UPGRADES.items():
        text = text.replace(old, new)
    pages.run_examples(text, folder)


@pytest.mark.parametrize("name", ["abstract_machine", "differentiate", "lambda_calculus", "train"])
def test_its_scripts_run(name, folder, capsys):
    runpy.run_path(f"examples/{name}.py", run_name="__main__")
    assert capsys.readouterr().out


def test_its_commands_are_understood():
    assert len(COMMANDS) > 35
    assert [line for line in COMMANDS if not pages.is_understood(shlex.split(line))] == []


def write_what_is_named(words):
    """Stand-ins for the files that the manual leaves to its reader."""
    rules = CHANGES_A_TYPE if words[0] == "reduce" else MANUAL.read("examples/my_rules.py").decode()
    for name in ("my_rules.py", "mine.py"):
        Path(name).write_text(rules)
    Path("my_pass.py").write_text("import termir\nfold = termir.get_pass('fold_constant')\n")
    module = termir.parse(MODEL)
    random = np.random.default_rng(0)
    inputs = {p.name: random.random(p.ty.shape, np.float32) for p in module["main"].params}
    np.savez("inputs.npz", **inputs)
    for word in words:
        if word.endswith((".onnx", ".rly", "in.py", "model.py")) and not Path(word).exists():
            Path(word).parent.mkdir(parents=True, exist_ok=True)
            termir.save(module, word)


def marked(line):
    marks = [slow] if line.startswith(SLOW) else []
    return pytest.param(line, marks=[*marks, needs_tvm] if "--target tvm" in line else marks)


@pytest.mark.parametrize("line", list(map(marked, COMMANDS)))
def test_its_commands_run(line, folder, monkeypatch):
    if "onnx" in line:
        pytest.importorskip("onnxruntime")
    if ".svg" in line and not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    words = [GLOBS.get(word, word) for word in shlex.split(line)]
    inputs, outputs = (words[:-2], words[-1:]) if "-o" in words else (words, [])
    write_what_is_named(inputs)
    status, printed = pages.run_command([*words, *ADDED.get(words[0], "").split()])
    finds_tvm_fault = "--target tvm" in line and any(folder.glob("fuzz-tvm/*/with_tvm_alone.py"))
    assert status == (1 if "plausible_rule" in line or finds_tvm_fault else 0), printed
    assert all(Path(output).stat().st_size for output in outputs)
