import pytest

from operations.support.issuer import Issuer
from safety.scenes import obliging
from safety.tables import Tables
from store.conftest import database, sqlite

from .staffing import prepare

__all__ = ["database", "sqlite"]


@pytest.fixture
def tables():
    with Tables() as server:
        yield server


@pytest.fixture
def issuer():
    with Issuer() as server:
        yield server


@pytest.fixture
def team(launch, model):
    """Serves one file for each keyword, the first of which is `desk`. The model obliges, unless a reply is queued."""
    model.script = obliging

    def start(*flags, env=None, **agents):
        return prepare(launch, "serve", *flags, env=model.env | (env or {}), **agents).start().wait_ready()

    return start
