import pytest

from termir.ir import OPERATORS


@pytest.fixture(autouse=True)
def own_operators():
    """Forget the operators that a test registers: they would join later tests' seeded programs."""
    before = set(OPERATORS)
    yield
    for name in OPERATORS.keys() - before:
        if name.startswith("test."):
            del OPERATORS[name]
