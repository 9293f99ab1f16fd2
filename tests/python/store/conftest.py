import pytest

from agentbase.conftest import platform
from safety.conftest import serve, tables

from .databases import PostgresDatabase, SqliteDatabase

__all__ = ["platform", "serve", "tables"]


@pytest.fixture
def sqlite(tmp_path):
    return SqliteDatabase(tmp_path / "concierge.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, sqlite):
    return sqlite if request.param == "sqlite" else PostgresDatabase(request.getfixturevalue("postgres"))
