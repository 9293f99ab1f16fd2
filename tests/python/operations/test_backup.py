"""A backup taken as docs/deployment.md describes, while the server runs, restores everything."""

import sqlite3
import subprocess
from contextlib import closing

from operations.support.commands import OFFLINE


def serve(launch, database_url):
    return launch("serve", "travel-buddy", env=OFFLINE | {"DATABASE_URL": database_url})


def used(server):
    server.user().http.post("/api/memory", json={"memory": "I am vegetarian"})
    server.user().say("hello")
    return server


def assert_restored(restored, live):
    exported = restored.user().get("/api/actors/alice/export")
    assert exported["memories"] and exported["sessions"]
    assert exported == live.user().get("/api/actors/alice/export")
    assert restored.user().say("hello again")["status"] == "success"


def test_sqlite(launch, tmp_path):
    live = used(serve(launch, f"sqlite://{tmp_path}/live.db"))

    with closing(sqlite3.connect(tmp_path / "live.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])

    assert_restored(serve(launch, f"sqlite://{tmp_path}/backup.db"), live)


def test_postgres(launch, postgres, tmp_path):
    original, empty, dump = postgres.new_database(), postgres.new_database(), tmp_path / "concierge.dump"
    live = used(serve(launch, original))

    subprocess.run(["pg_dump", "--format=custom", f"--file={dump}", original], check=True)
    subprocess.run(["pg_restore", "--no-owner", f"--dbname={empty}", dump], check=True)

    assert_restored(serve(launch, empty), live)
