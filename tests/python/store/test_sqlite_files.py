"""What SQLite's files hold, who may read them, and files that cannot be served."""

import shutil
import sqlite3
import stat
import time
from contextlib import closing

import pytest

from contract.world import remember, session_ids
from harness import wait_until
from operations.support.commands import DESK, OFFLINE, run

from .databases import SqliteDatabase

SECRET = "marzipan"
# Below the five seconds for which SQLite waits for a lock.
LONGEST_REQUEST_SECONDS = 4


def refusal(launch, sqlite):
    code, printed = run(launch, "serve", "desk.toml", env=OFFLINE | sqlite.env, files={"desk.toml": DESK})
    printed = printed.replace(str(sqlite.file.parent), "")
    assert code != 0 and "folder" not in printed, printed
    return printed


def test_a_file_from_a_newer_release_stops_the_start(serve, launch, sqlite):
    serve(sqlite.env).stop()
    columns = "version, description, success, checksum, execution_time"
    sqlite.query(f"INSERT INTO _sqlx_migrations ({columns}) VALUES (9999, 'later', 1, x'00', 0)")

    assert "newer release" in refusal(launch, sqlite)


@pytest.mark.parametrize("bytes_kept", [0, 100], ids=["no header", "header alone"])
def test_a_corrupt_file_stops_the_start(serve, launch, sqlite, bytes_kept):
    serve(sqlite.env).stop()
    sqlite.query("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = sqlite.file.read_bytes()
    sqlite.file.write_bytes(whole[:bytes_kept].ljust(len(whole), b"?"))

    printed = refusal(launch, sqlite)

    assert "damaged" in printed or "not a database" in printed, printed


def test_new_files_are_private(serve, sqlite):
    serve(sqlite.env).user().say("Hello")

    assert [stat.S_IMODE(sqlite.beside(suffix).stat().st_mode) for suffix in ("", "-wal", "-shm")] == [0o600] * 3


def test_after_sigterm_the_one_file_holds_everything(serve, sqlite, tmp_path):
    desk = serve(sqlite.env)
    sessions = {f"s{number}" for number in range(5)}
    for session in sessions:
        desk.user(session=session).say("Hello")
    assert desk.stop() == 0

    copy = SqliteDatabase(shutil.copy(sqlite.file, tmp_path / "copy.db"))

    assert set(session_ids(serve(copy.env).user())) == sessions


def holds_secret(sqlite):
    return any(SECRET.encode() in sqlite.beside(suffix).read_bytes() for suffix in ("", "-wal"))


@pytest.mark.parametrize("erased", ["user", "session", "fact"])
def test_erasure_waits_for_no_reader_and_leaves_no_text(serve, sqlite, erased):
    desk = serve(sqlite.env, keys="[memory]\n")
    alice, bob = desk.user("alice"), desk.user("bob")
    if erased == "fact":
        path = f"/api/memory/{remember(alice, f'I love {SECRET}')['id']}"
    else:
        alice.say(f"I love {SECRET}")
        path = "/api/actors/alice" if erased == "user" else "/api/sessions/s1"
    assert holds_secret(sqlite)
    alice.http.timeout = bob.http.timeout = LONGEST_REQUEST_SECONDS

    with closing(sqlite3.connect(sqlite.file, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM entries").fetchall()
        assert alice.http.delete(path).is_success
        for _ in range(4):
            bob.say("Hello")
            time.sleep(0.2)

    wait_until(lambda: not holds_secret(sqlite), "the text to leave the files", timeout=15)
