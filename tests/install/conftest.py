import pytest


@pytest.fixture
def shortcuts():
    """None here: the workers are part of what is tested."""
