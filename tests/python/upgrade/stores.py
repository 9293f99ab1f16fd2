"""The three stores: each starts empty, and can be saved to a fixture or loaded from one."""

import gzip
import json
import re
import sqlite3
import subprocess
from contextlib import closing


class SqliteStore:
    name = "sqlite"

    def __init__(self, folder):
        self._file = folder / "concierge.db"
        self.env = {"DATABASE_URL": f"sqlite://{self._file}"}

    def save(self, fixtures):
        with closing(sqlite3.connect(self._file)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (fixtures / "sqlite.db.gz").write_bytes(gzip.compress(self._file.read_bytes(), mtime=0))

    def load(self, fixtures):
        self._file.write_bytes(gzip.decompress((fixtures / "sqlite.db.gz").read_bytes()))


class PostgresStore:
    name = "postgres"

    def __init__(self, postgres):
        self._url = postgres.new_database()
        self.env = {"DATABASE_URL": self._url}

    def save(self, fixtures):
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", self._url])
        # An older psql does not know these two commands.
        (fixtures / "postgres.sql").write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))

    def load(self, fixtures):
        subprocess.check_output(["psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", fixtures / "postgres.sql", self._url])


class AgentBaseStore:
    name = "agentbase"

    def __init__(self, platform):
        self._memory = platform.memory
        self.env = platform.settings() | {"SINGLE_REPLICA": "1"}

    def save(self, fixtures):
        events = [event for session in self._memory.events.values() for event in session]
        records = {space: held for space, held in self._memory.records.items() if held}
        write_json(fixtures / "agentbase.json", {"events": events, "records": records})

    def load(self, fixtures):
        saved = json.loads((fixtures / "agentbase.json").read_bytes())
        for event in saved["events"]:
            self._memory.events.setdefault((event["actorId"], event["sessionId"]), []).append(event)
        self._memory.records.update(saved["records"])


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
