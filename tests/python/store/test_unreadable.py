"""One conversation that this release cannot read, among sound ones."""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from contract.world import post, session_ids
from harness import say, sse_events, wait_until
from operations.support.commands import DESK, OFFLINE, run
from safety.scenes import detach, wait_for_model

FIXTURES = Path(__file__).parents[2] / "fixtures"
UNREADABLE = "cannot be read"
FAULTS = {"newer": "format = 99", "cut": "events = '[{'"}


def change_first_entry(database, change):
    broken = "SELECT id FROM conversations WHERE session = 'broken'"
    database.query(f"UPDATE entries SET {change} WHERE conversation IN ({broken}) AND turn = 1 AND seq = 0")


def stopped_with_two_sessions(serve, database):
    desk = serve(database.env)
    for session in ("broken", "sound"):
        desk.user(session=session).say("Hello")
    desk.stop()
    return desk


def assert_refused(user):
    answer = post(user, message="Are you there?")
    assert answer.status_code == 409 and UNREADABLE in answer.text, answer.text


def check(launch, database):
    return run(launch, "check", "desk.toml", env=OFFLINE | database.env, files={"desk.toml": DESK})


@pytest.mark.parametrize("fault", FAULTS)
def test_it_is_refused_named_exported_and_deleted(serve, launch, database, fault):
    desk = stopped_with_two_sessions(serve, database)
    change_first_entry(database, FAULTS[fault])

    code, printed = check(launch, database)
    assert code == 1 and "alice" in printed and "broken" in printed, printed

    desk.restart()
    broken, sound = desk.user(session="broken"), desk.user(session="sound")
    assert_refused(broken)
    assert_refused(broken)
    assert broken.http.post("/api/chat/stream", json={"message": "Hello?"}).status_code == 409
    assert sound.say("And you?")["response"] == "You said: And you?"

    exported = {session["id"]: session for session in sound.get("/api/actors/alice/export")["sessions"]}
    assert exported["broken"]["error"]
    assert len(exported["sound"]["turns"]) == 2 and not exported["sound"].get("error")

    assert broken.http.delete("/api/sessions/broken").is_success
    assert session_ids(sound) == ["sound"]
    assert broken.say("Anew")["response"] == "You said: Anew"
    assert check(launch, database)[0] == 0


def test_a_stream_that_finds_the_fault_ends_with_it(serve, sqlite):
    desk = stopped_with_two_sessions(serve, sqlite)
    change_first_entry(sqlite, FAULTS["newer"])

    answer = desk.restart().user(session="broken").http.post("/api/chat/stream", json={"message": "Hello?"})

    assert UNREADABLE in answer.text
    assert answer.status_code == 409 or list(sse_events(answer))[-1]["type"] == "error"


def test_an_unfinished_turn_in_it_is_tried_once_and_never_carried_out_later(serve, database, model):
    desk = serve(database.env)
    user = desk.user(session="broken")
    user.say("Hello")
    model.queue(say("Never finished.").stalled())
    turn = detach(user, "Take your time")
    wait_for_model(model, 2)
    desk.kill()
    [written] = database.query("SELECT DISTINCT format FROM entries")
    change_first_entry(database, FAULTS["newer"])

    desk.restart()
    wait_until(lambda: UNREADABLE in desk.log, "the fault to be logged")
    assert_refused(user)
    # Long enough for several rounds of recovery.
    time.sleep(1)
    assert desk.log.count("it takes no more messages") == 1

    desk.kill()
    change_first_entry(database, f"format = {written}")
    desk.restart()
    wait_until(lambda: user.http.get("/api/sessions/broken/turns").is_success, "the conversation to be taken over")
    assert user.follow(turn)[-1]["state"] == "cancelled"
    assert user.say("Back again")["response"] == "You said: Back again"


def test_a_damaged_page_costs_only_its_own_conversation(serve, sqlite):
    desk = serve(sqlite.env)
    for name in ("before", "broken", "after"):
        for number in range(6):
            desk.user(name).say(f"{name}-{number} " + "y" * 2000)
    desk.stop()
    with closing(sqlite3.connect(sqlite.file)) as db:
        pages = db.execute("SELECT pageno, pgsize FROM dbstat WHERE name = 'entries' AND pagetype = 'leaf'")
        spans = [slice((number - 1) * size, number * size) for number, size in pages]
    data = bytearray(sqlite.file.read_bytes())
    span = next(span for span in spans if b"broken-3" in data[span])
    data[span] = b"?" * (span.stop - span.start)
    sqlite.file.write_bytes(data)

    desk.restart().wait_ready()

    assert_refused(desk.user("broken"))
    assert desk.user("broken").http.delete("/api/sessions/s1").status_code == 409
    for name in ("before", "after"):
        assert desk.user(name).say("Hello")["response"] == "You said: Hello"


def test_check_leaves_an_older_store_as_it_is(launch, sqlite):
    released = gzip.decompress((FIXTURES / "format-1/sqlite.db.gz").read_bytes())
    sqlite.file.write_bytes(released)

    code, printed = check(launch, sqlite)

    assert code == 0 and "older release" in printed, printed
    with closing(sqlite3.connect(sqlite.file)) as db:
        assert db.execute("SELECT version FROM _sqlx_migrations").fetchall() == [(1,)]
