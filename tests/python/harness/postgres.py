"""A real PostgreSQL server in a temporary folder."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

from .server import free_port

# PostgreSQL refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None


def _programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    assert initdb, "these tests need PostgreSQL's server programs (on Debian: apt-get install postgresql)"
    return Path(initdb).resolve().parent


class Postgres:
    """`start` after `stop` comes back with the same port and data."""

    def __init__(self) -> None:
        self.port = free_port()
        self._programs = _programs()
        # Not under pytest's folder, which other users cannot enter.
        self._folder = Path(tempfile.mkdtemp(prefix="concierge-postgres-"))
        if OWNER:
            shutil.chown(self._folder, OWNER)
        self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")

    def start(self) -> Self:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "server.log", "-o", options)
        return self

    def stop(self, mode: str = "immediate") -> None:
        """`fast` is an orderly shutdown. `immediate` is like a crash: the next start replays the log."""
        if (self._folder / "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", mode)

    def restart(self, mode: str) -> None:
        self.stop(mode)
        self.start()

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.query(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def query(self, database_url: str, sql: str) -> list[str]:
        """One line a row, with `|` between columns."""
        return self._run("psql", "-XAtq", "-d", database_url, "-c", sql).splitlines()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)

    def _url(self, database: str) -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def _run(self, program: str, *arguments: str) -> str:
        command = [str(self._programs / program), *arguments]
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C", "PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(command, cwd=self._folder, env=environment, user=OWNER, capture_output=True, text=True)
        assert done.returncode == 0, f"{program} failed: {done.stderr}"
        return done.stdout
