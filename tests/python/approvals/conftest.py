import pytest

from agentbase.conftest import platform
from operations.support.issuer import Issuer
from safety.conftest import serve, tables

__all__ = ["platform", "serve", "tables"]


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return {} if request.param == "sqlite" else {"DATABASE_URL": request.getfixturevalue("postgres_url")}


@pytest.fixture
def issuer():
    with Issuer() as server:
        yield server
