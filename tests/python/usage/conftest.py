import pytest

from teams.conftest import database, issuer, sqlite, tables, team

from .counting import CountingModel

__all__ = ["database", "issuer", "sqlite", "tables", "team"]


@pytest.fixture
def model():
    with CountingModel() as counting:
        yield counting
    assert not counting.problems
