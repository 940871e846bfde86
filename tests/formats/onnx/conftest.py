from collections import Counter

import pytest


@pytest.fixture
def tally():
    """What became of a test's trials, which `pytest -s` shows."""
    yield (counts := Counter())
    print("", dict(counts))
