"""Runs the examples of a page in order, and treats each fenced block by its language.

    python     is run, in one namespace for the page
    console    each `$ termir ...` is run, and must print what follows it; `...` stands for any text
    sh         is a synopsis, whose `termir` commands must only be understood

A block whose first line is a comment that names a file, as `# mine.py`, is saved as that file.
"""

import io
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pytest

from termir import cli

EXTRAS = {"onnxruntime": r"onnx|model\.graph", "torch": "import torch", "tvm": "import tvm"}
"""Each optional package, with the words by which examples show that they need it."""


def blocks(text, *languages):
    """The language and the text of each fenced block in one of these languages."""
    found = re.findall(r"^```(\w+)\n(.*?)^```", text, re.S | re.M)
    return [(language, body) for language, body in found if language in languages]


def commands(text):
    """The arguments of each `termir` command that a page shows."""
    for _, body in blocks(text, "sh", "console", "text"):
        for line in re.findall(r"(?:^|^\$ |&& )termir (\w+ .*)", body.replace("\\\n", ""), re.M):
            yield shlex.split(line.partition(" | ")[0], comments=True)


def run_command(words):
    """The exit status of a `termir` command, and all that it prints."""
    with io.StringIO() as output, redirect_stdout(output), redirect_stderr(output):
        try:
            status = cli.main(words)
        except SystemExit as refusal:
            status = refusal.code
        return status, output.getvalue()


def is_understood(words):
    """Whether the command line takes these arguments. The command itself is not run."""
    with patch(f"termir.cli.{words[0]}.main", return_value=0):
        return run_command(words) == (0, "")


def run_session(session):
    for step in re.split(r"^\$ ", session, flags=re.M)[1:]:
        line, _, shown = step.partition("\n")
        program, *words = shlex.split(line, comments=True)
        status, printed = run_command(words)
        assert program == "termir" and status != 2, f"{line}\n{printed}"
        assert OutputChecker().check_output(shown, printed, ELLIPSIS), f"{line}\n{printed}"


def main(page):
    namespace = sys.modules["page"] = ModuleType("page")
    examples = blocks(page.read_text("utf-8"), "python", "console", "text")
    for number, (language, body) in enumerate(examples):
        if named := re.match(r"(?:#|//|;) (\w+\.\w+)\n", body):
            Path(named[1]).write_text(body, "utf-8")
        elif language == "console":
            run_session(body)
        elif language == "python":
            path = Path(f"block_{number}.py").resolve()  # the prover reads a rule's source
            path.write_text(body, "utf-8")
            exec(compile(body, path, "exec"), vars(namespace))


def run_examples(text, folder):
    """In a process apart, since examples register operators and passes."""
    code = "".join(body for _, body in blocks(text, "python", "console"))
    for package, words in EXTRAS.items():
        if re.search(words, code):
            pytest.importorskip(package)
    (folder / "page.md").write_text(text, "utf-8")
    command = [sys.executable, __file__, "page.md"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    main(Path(sys.argv[1]))
