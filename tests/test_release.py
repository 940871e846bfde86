"""A program that follows the docs of a release keeps working, after the changelog's steps.

What a release stored is opened by the tests of each format.
"""

import io
import re
import subprocess
import tarfile

import pytest

from tests.support.outside import ROOT
from tests.support.pages import run_examples

RELEASE = "6f8d5c8"
UPGRADES = {
    '.verdict == "proved"': '.verdict in ("proved", "bounded")',
    '"every dtype: rank <= 4 with all sizes" in prove_rule(fuse_transposes).scope': (
        'prove_rule(fuse_transposes).verdict in ("proved", "bounded")'
    ),
    '.scope == "bit for bit; every dtype: all shapes"': '.verdict == "proved"',
}


def git(*words):
    try:
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return b""


PAGES = git("grep", "-l", "^```python", RELEASE, "--", "README.md", "docs").decode().split()


@pytest.mark.parametrize("page", PAGES)
def test_its_examples_run(page, tmp_path):
    with tarfile.open(fileobj=io.BytesIO(git("archive", RELEASE, "examples"))) as archive:
        archive.extractall(tmp_path, filter="data")
    text = git("show", page).decode()
    run_examples(
        re.sub("|".join(map(re.escape, UPGRADES)), lambda m: UPGRADES[m[0]], text), tmp_path
    )
