"""The real binary on a throwaway store, driven through its memory routes."""

import argparse
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import httpx

from harness import Concierge, Postgres, wait_until

STORES = ("sqlite", "postgres")
EMBEDDING_SETTINGS = ("EMBEDDING_MODEL", "EMBEDDING_BASE_URL", "EMBEDDING_API_KEY")
EMBEDDING_PATIENCE_SECONDS = 1800


class Sql(Protocol):
    def __call__(self, statement: str, /) -> list[str]:
        """One line a row, with `|` between columns."""


class Memory:
    def __init__(self, server: Concierge, sql: Sql, http: httpx.Client) -> None:
        self.server = server
        self.sql = sql
        self._http = http

    def add(self, user: str, fact: str) -> str:
        """The record's id, which equal facts share."""
        response = self._http.post(f"{self.server.url}/api/memory", params={"actor": user}, json={"memory": fact})
        return response.raise_for_status().json()["id"]

    def search(self, user: str, query: str, limit: int = 10) -> list[dict[str, Any]]:
        response = self._http.get(f"{self.server.url}/api/memory", params={"actor": user, "q": query, "limit": limit})
        return response.raise_for_status().json()["records"]

    def wait_for_vectors(self) -> None:
        def done() -> bool:
            return not self.sql("SELECT 1 FROM facts WHERE vector IS NULL LIMIT 1")

        wait_until(done, "every fact to have a vector", EMBEDDING_PATIENCE_SECONDS)


def embedding_settings() -> dict[str, str]:
    """Empty unless the environment names a model."""
    if not os.environ.get("EMBEDDING_MODEL"):
        return {}
    return {name: os.environ[name] for name in EMBEDDING_SETTINGS if name in os.environ}


def add_store_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--store", choices=STORES, default=STORES[0])


@contextmanager
def running_memory(store: str, settings: dict[str, str]) -> Iterator[Memory]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="concierge-memory-")))
        if store == "postgres":
            postgres = stack.enter_context(Postgres())
            url = postgres.new_database()
            sql = partial(postgres.query, url)
        else:
            url = f"sqlite://{folder / 'memory.db'}"
            sql = partial(_query_sqlite, folder / "memory.db")
        server = Concierge(
            folder, "serve", "travel-buddy", env={"LLM_MODEL": "offline", "DATABASE_URL": url} | settings
        )
        stack.callback(server.kill)
        yield Memory(server.start(), sql, stack.enter_context(httpx.Client(timeout=60, trust_env=False)))


def _query_sqlite(path: Path, statement: str) -> list[str]:
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        return ["|".join(map(str, row)) for row in database.execute(statement)]
