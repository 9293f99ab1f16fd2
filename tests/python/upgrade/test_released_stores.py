"""A store that a release wrote opens whole and carries on. The tests share a process, each in its own session."""

import pytest

from agentbase.scripts import shown, use
from harness import wait_until
from harness.views import search, states, statuses

from .stage import KEY, KEYED, QUEUED, RUNNING, SUMMARY, UNEXTRACTED, a2a, bookings, facts, send_a2a


def assert_kept(old, new, where=""):
    """`new` may have more fields, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key} is gone"
            assert_kept(value, new[key], f"{where}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        assert len(new) == len(old), where
        for index, value in enumerate(old):
            assert_kept(value, new[index], f"{where}[{index}]")
    else:
        assert new == old, where


@pytest.fixture
def sql_only(store):
    if store.name == "agentbase":
        pytest.skip("the Memory does not hold this")


def test_every_field_that_the_release_returned_is_unchanged(expected, first_reading):
    assert_kept(expected["api"], first_reading)


def test_an_open_card_is_sent_once_as_stored(up, stage, expected):
    user, card = up.user(session="card"), expected["card"]
    table = card["action"]["arguments"]["table"]
    assert table not in stage.tables.booked

    for _ in range(2):
        assert_kept([{"id": card["id"], "action": card["action"], "status": "done"}], user.decide(card)["receipts"])
    assert stage.tables.booked.count(table) == 1


def test_a_relayed_card_reaches_its_specialist(up, expected):
    user, card = up.user("bob"), expected["relayed_card"]

    assert [statuses(user.decide(card)) for _ in range(2)] == [["done"]] * 2
    assert_kept([card["action"]["arguments"]], bookings(user))


def test_the_summary_and_the_kept_messages_reach_the_model(up, stage, expected):
    card, kept = expected["summarised"]["card"], expected["summarised"]["messages"]

    reply = up.user(session="summarised").say("Where were we?")

    assert_kept([{"id": card["id"], "status": "declined"}], reply["receipts"])
    [request] = stage.requests_for("Where were we?")
    assert SUMMARY in shown(request)
    assert "An old message" not in shown(request)
    for old, new in zip(kept, request.messages[1 : len(kept) + 1], strict=True):
        # The summary shares the first message, above a rule.
        assert old["content"].rpartition("\n---\n\n")[2] in new["content"]
        assert_kept({key: value for key, value in old.items() if key != "content"}, new)


def test_an_unknown_receipt_makes_the_next_card_warn(up, stage):
    [card] = up.user(session="unknown").say(use("book", table="lost"))["approvals"]

    assert card["may_repeat"]
    assert "lost" not in stage.tables.booked


def test_the_running_turn_and_the_queued_one_finish(up, stage, expected):
    user, turns = up.user(session="unfinished"), expected["unfinished"]
    stage.resume.set()

    assert "At last." in user.follow(turns["running"])[-1]["response"]
    assert "Đã rõ." in user.follow(turns["queued"])[-1]["response"]
    assert states(user) == ["completed", "completed"]
    [request] = stage.requests_for(QUEUED)
    assert RUNNING in shown(request)


def test_a_call_that_was_under_way_is_not_sent_again(up, stage, expected):
    assert statuses(up.user("dave").follow(expected["unfinished"]["sending"])[-1]) == ["unknown"]
    assert "slow" not in stage.tables.booked


def test_an_idempotency_key_replays(up, stage, expected):
    replay = up.user(session="keyed").say(KEYED, KEY)

    assert_kept(expected["keyed_reply"] | {"timestamp": replay["timestamp"]}, replay)
    assert not stage.requests_for(KEYED)


def test_an_a2a_task_is_read_and_answered(up, stage, expected):
    user, task = up.user(session="a2a"), expected["task"]
    assert_kept(task, a2a(user, "tasks/get", id=task["id"]))

    answered = send_a2a(user, "yes", taskId=task["id"])

    assert (answered["id"], answered["status"]["state"]) == (task["id"], "completed")
    assert stage.tables.booked.count("T6") == 1


def test_facts_are_found_recalled_and_not_stored_twice(up, expected):
    user = up.user(session="facts")
    stored = expected["api"]["/api/actors/alice/export"]["memories"]

    assert search(user, "Đà Nẵng", limit=1) == ["Đi Đà Nẵng vào tháng sáu"]
    assert "Plays chess" not in search(user, "chess")
    assert set(user.say("Any ideas?")["memories_used"]) == {fact["memory"] for fact in stored}
    for fact in stored:
        repeat = user.http.post("/api/memory", json={"memory": fact["memory"], "strategy": fact["strategy"]})
        assert repeat.json()["id"] == fact["id"]


def test_facts_are_found_by_their_vectors(up, sql_only):
    wait_until(lambda: search(up.user(), "seaside", limit=1) == ["Loves the beach"], "a match by meaning")


def test_a_pending_extraction_runs_and_leaves_out_what_was_forgotten(up, stage, sql_only):
    user = up.user("carol")
    stage.resume.set()

    wait_until(lambda: facts(user), "extraction")

    assert_kept([{"memory": "Travels by train", "source": UNEXTRACTED}], facts(user))


def test_bookings_are_listed(up, expected, sql_only):
    assert_kept(expected["bookings"], bookings(up.user(session="bookings")))
