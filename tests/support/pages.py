"""Runs the Python examples of a page, in order, as one program."""

import re
import subprocess
import sys

import pytest


def run_examples(text, folder):
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
    for word, extra in (("onnx", "onnxruntime"), ("import torch", "torch"), ("import tvm", "tvm")):
        if word in code:
            pytest.importorskip(extra)
    (folder / "page.py").write_text(code, encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
