import gc

import pytest
from hypothesis import settings

from termir.ir import OPERATORS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Or each full collection in a test with deep terms would walk all that was imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def own_operators():
    """Forget the operators that a test registers: they would join later tests' seeded programs."""
    before = set(OPERATORS)
    yield
    for name in OPERATORS.keys() - before:
        if name.startswith("test."):
            del OPERATORS[name]
