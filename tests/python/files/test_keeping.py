"""How long files stay, on both SQL stores."""

import pytest

from files.samples import MIB, image, noise
from files.steps import b64, download, offer, pictures, upload, words
from harness import call, wait_until
from harness.views import statuses
from store.test_retention import MICROSECONDS_A_DAY, RETENTION, age


@pytest.fixture
def desk(launch, model, agent, database):
    return launch.agent(RETENTION, env=model.env | agent.env() | database.env).wait_ready()


def kept(database):
    return set(database.query("SELECT id FROM files UNION SELECT file FROM file_chunks"))


def test_files_are_outside_the_journal_and_exported_and_erased_with_their_user(desk, database):
    alice, bob = desk.user(), desk.user("bob")
    contents = {"photo.jpg": image(format="JPEG") + noise(MIB), "note.txt": b"Locker 4711", "unsent.txt": b"Later"}
    files = [upload(alice, *file) for file in contents.items()]
    alice.say("Look", attachments=files[:2])
    bobs = upload(bob, "own.txt", b"Mine")

    exported = alice.get("/api/actors/alice/export")["files"]

    assert {file["name"]: file["base64"] for file in exported} == {name: b64(it) for name, it in contents.items()}
    journal = str(database.query("SELECT events FROM entries"))
    assert files[1] in journal and "Locker 4711" not in journal and len(journal) < 20_000
    assert alice.http.delete("/api/actors/alice").is_success
    assert kept(database) == {bobs}


def test_a_file_goes_with_the_last_chat_that_has_it(desk, database):
    first, second = desk.user(), desk.user(session="s2")
    shared, own, unsent = (upload(first, "note.txt", b"Gate 12") for _ in range(3))
    first.say("Look", attachments=[shared, own])
    second.say("Look", attachments=[shared])

    first.http.delete("/api/sessions/s1")
    assert kept(database) == {shared, unsent}
    second.http.delete("/api/sessions/s2")
    assert kept(database) == {unsent}


def test_retention_takes_the_files_of_old_chats_and_uploads_unused_for_a_day(desk, database):
    files = {name: upload(desk.user(), name, b"Gate 12") for name in ("old", "recent", "forgotten", "fresh")}
    for session in ("old", "recent"):
        desk.user(session=session).say("Look", attachments=[files[session]])
    desk.stop()
    age(database, "old", 31)
    earlier = f"created_at - {MICROSECONDS_A_DAY}"
    database.query(f"UPDATE files SET created_at = {earlier} WHERE id <> '{files['fresh']}'")

    desk.restart()

    wait_until(lambda: kept(database) == {files["recent"], files["fresh"]}, "the old files to go")


def test_a_user_has_room_for_2_gib_and_10_000_files(desk, database):
    upload(desk.user(), "note.txt", b"Gate 12")
    database.query(f"UPDATE files SET bytes = {2 << 30}")
    database.query(
        """WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9999)
        INSERT INTO files SELECT 'f-' || n, agent, 'bob', about, 1, created_at, 1 FROM numbers, files"""
    )
    upload(desk.user("bob"), "note.txt", b"The last one")

    for name, cause in (("alice", "2 GiB"), ("bob", "10,000")):
        refused = offer(desk.user(name), "note.txt", b"More")
        assert refused.status_code == 409 and cause in refused.text, refused.text


def test_a_card_with_a_file_survives_a_crash(desk, model, agent):
    user = desk.user()
    files = [upload(user, "bill.png", image()), upload(user, "note.txt", b"Gate 12")]
    model.queue(call("helper", request="Claim a refund", files=files[:1]))
    [card] = user.say("Claim it", attachments=files)["approvals"]

    desk.restart().wait_ready()

    assert statuses(user.say("yes")) == ["answered"]
    assert [part["file"]["bytes"] for part in agent.received[0].message["parts"][1:]] == [b64(image())]
    assert download(user, card["action"]["files"][0]["id"]).content == image()
    user.say("And the gate?")
    assert len(pictures(model.requests[-1])) == 1 and "Gate 12" in words(model.requests[-1])
