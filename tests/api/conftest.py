import pytest


@pytest.fixture(scope="session")
def store(awkward_store):
    """These tests only read, so they share one store."""
    return awkward_store
