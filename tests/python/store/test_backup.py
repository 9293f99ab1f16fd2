"""`concierge backup`, and restoring as docs/deployment.md describes."""

import stat
import subprocess

from contract.world import remember
from harness import REPOSITORY, say
from harness.views import statuses
from operations.support.commands import run
from safety.scenes import ask, detach, wait_for_model
from upgrade.stores import SqliteStore

from .databases import PostgresDatabase, SqliteDatabase

FORMAT_1 = REPOSITORY / "tests/fixtures/format-1"


def back_up(launch, env, file):
    return run(launch, "backup", str(file), env=env)


def restore(database, file, request):
    if isinstance(database, SqliteDatabase):
        return SqliteDatabase(file)
    empty = PostgresDatabase(request.getfixturevalue("postgres"))
    subprocess.run(["pg_restore", "--no-owner", f"--dbname={empty.url}", file], check=True)
    return empty


def test_a_backup_taken_while_serving_restores_everything(serve, launch, database, model, gate, tmp_path, request):
    live, file = serve(database.env, keys="[memory]\n"), tmp_path / "backup"
    alice, bob = live.user("alice"), live.user("bob")
    remember(alice, "I am vegetarian")
    approval = ask(alice)
    asked = len(model.requests)
    model.queue(say("At last.").stalled(gate))
    running = detach(bob, "Take your time")
    wait_for_model(model, asked + 1)

    code, printed = back_up(launch, database.env, file)

    assert code == 0, printed
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    gate.set()
    assert bob.follow(running)[-1]["response"] == "At last."
    restored = serve(restore(database, file, request).env, keys="[memory]\n").user("alice")
    exported = restored.get("/api/actors/alice/export")
    assert exported["memories"] and exported["sessions"]
    assert exported == alice.get("/api/actors/alice/export")
    assert statuses(restored.decide(approval)) == ["done"]


def test_an_older_store_is_copied_and_not_migrated(launch, database, tmp_path, request):
    if isinstance(database, SqliteDatabase):
        SqliteStore(database.file.parent).load(FORMAT_1)
    else:
        subprocess.run(["psql", "-Xq1", "-f", FORMAT_1 / "postgres.sql", database.url], check=True, capture_output=True)
    entries = "SELECT * FROM entries ORDER BY conversation, turn, seq"
    before = database.query(entries)

    code, printed = back_up(launch, database.env, tmp_path / "backup")

    assert code == 0, printed
    for store in (database, restore(database, tmp_path / "backup", request)):
        assert store.query("SELECT version FROM _sqlx_migrations") == ["1"]
        assert store.query(entries) == before


def test_an_existing_file_is_not_overwritten(serve, launch, database, tmp_path):
    serve(database.env)
    file = tmp_path / "yesterday"
    file.write_text("An earlier backup")

    code, printed = back_up(launch, database.env, file)

    assert code != 0 and file.name in printed, printed
    assert file.read_text() == "An earlier backup"


def test_a_missing_pg_dump_is_named(launch, postgres_url, tmp_path):
    code, printed = back_up(launch, {"DATABASE_URL": postgres_url, "PATH": str(tmp_path)}, tmp_path / "backup")

    assert code != 0 and "pg_dump" in printed.replace(str(tmp_path), ""), printed
    assert not (tmp_path / "backup").exists()


def test_agentbase_memory_is_refused(launch, platform, tmp_path):
    code, printed = back_up(launch, platform.settings(), tmp_path / "backup")

    assert code != 0 and "DATABASE_URL" in printed, printed
    assert not (tmp_path / "backup").exists()
