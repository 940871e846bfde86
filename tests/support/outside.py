"""What some tests need from outside the project, or from CI. They are skipped without it."""

import importlib.util
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("TERMIR_SHARED", ROOT.parent / "shared"))
CORPUS = SHARED / "corpus"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")
needs_tvm = pytest.mark.skipif(not importlib.util.find_spec("tvm"), reason="TVM is not installed")
slow = pytest.mark.skipif(not os.environ.get("TERMIR_SLOW_TESTS"), reason="set TERMIR_SLOW_TESTS=1")


def some_slow(names, *slowest):
    """Parameters for a test, of which these run only in CI."""
    assert set(slowest) <= set(names)
    return [pytest.param(name, marks=[slow] if name in slowest else []) for name in names]
