"""Conversations kept in Memory: its limits, and the single-replica rule."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentbase.fake.faults import EVENT_LISTING, EVENT_WRITE
from agentbase.fake.platform import MAX_LISTINGS
from agentbase.scripts import asked, exchange, shown, transcript, use
from harness import wait_until

BOOKING = use("create_booking", time="19:00")


def test_the_service_holds_the_journal_and_only_real_words_as_conversation(serve, platform):
    alice = serve("travel-buddy", MCP_TAVILY_URL=platform.connector("tavily")).wait_ready().user()
    message = use("tavily_search", query="Da Nang")
    reply = alice.say(message)["response"]

    wait_until(lambda: len(platform.memory.said("alice", "s1")) >= 2, "the conversational events")
    assert platform.memory.said("alice", "s1") == [("user", message), ("assistant", reply)]
    entries = [base64.b64decode(p["binaryData"]).decode() for p in platform.memory.payloads("alice", "s1", "binary")]
    assert {json.loads(entry)["event_type"] for entry in entries} == {"concierge_journal"}


def test_a_long_session_is_read_once_and_not_on_every_turn(serve, platform, model):
    messages = [f"Message {number}" for number in range(24)]
    first = serve("travel-buddy")
    for message in messages:
        first.user().say(message)
    first.kill()
    assert len(platform.memory.events["alice", "s1"]) > 100

    alice = serve("travel-buddy").user()
    alice.say("Back again")
    assert asked(model.requests[-1]) == [*messages, "Back again"]

    listings = len(platform.seen(EVENT_LISTING))
    alice.say("And again")
    assert len(platform.seen(EVENT_LISTING)) - listings <= 1


def test_a_session_longer_than_the_service_can_list_continues_from_its_summary(serve, platform, model):
    first = serve("travel-buddy", CONTEXT_TOKENS="1000")
    for number in range(12):
        first.user().say(f"Message {number} " + "word " * 100)
    assert "A summary of the earlier messages." in shown(model.requests[-1])
    first.kill()
    # Push the first two turns beyond the last offset that the service lists.
    events = platform.memory.events["alice", "s1"]
    third_turn = next(i for i, e in enumerate(events) if (e["payload"]["message"] or "").startswith("Message 2 "))
    filler = events[third_turn] | {"payload": {"type": "binary", "binaryData": base64.b64encode(b"{}").decode()}}
    events[third_turn:third_turn] = [filler] * 5000

    assert serve("travel-buddy").user().say("Still there?")["response"] == "Heard: Still there?"
    assert "A summary of the earlier messages." in shown(model.requests[-1])
    assert "Message 11 " in shown(model.requests[-1])


def test_a_session_goes_on_after_its_oldest_events_expire(serve, platform):
    alice = serve().user()
    for message in ("One", "Two"):
        alice.say(message)

    del platform.memory.events["alice", "s1"][0]
    serve().user().say("Three")

    assert transcript(serve().user()) == exchange("Two", "Three")


def test_the_local_index_is_private_and_goes_with_the_process(serve, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process = serve(TMPDIR=str(scratch))
    process.user().say("Hello")
    assert [folder.stat().st_mode & 0o777 for folder in scratch.iterdir()] == [0o700]

    process.stop()

    assert not list(scratch.iterdir())


def test_order_does_not_depend_on_what_the_contract_leaves_open(serve, platform):
    platform.memory.timestamp_precision = "seconds"
    platform.memory.ties_oldest_first = True
    platform.memory.unknown_session_is_404 = True
    alice = serve().user()
    for message in ("One", "Two", "Three"):
        alice.say(message)

    assert transcript(serve().user()) == exchange("One", "Two", "Three")


def test_many_sessions_at_once_stay_within_the_listing_limit(serve, platform):
    process = serve()
    platform.listing_seconds = 0.1
    with ThreadPoolExecutor(30) as pool:
        replies = list(pool.map(lambda n: process.user(f"user-{n}").say("Hello")["response"], range(30)))

    assert replies == ["Heard: Hello"] * 30
    assert 1 < platform.peak_listings < MAX_LISTINGS


def test_listings_page_through_more_than_a_hundred_users_and_sessions(serve, platform):
    hello = {"type": "conversational", "role": "user", "message": "Hello"}
    for number in range(105):
        platform.memory.add_event("alice", f"s{number}", hello)
        platform.memory.add_event(f"user-{number}", "s1", hello)

    actors = {actor["actorId"]: actor["sessions"] for actor in serve().user().get("/api/actors")["actors"]}

    assert (len(actors), len(actors["alice"])) == (106, 105)


def test_the_stand_in_for_an_odd_id_is_not_a_way_into_its_data(serve, platform):
    process = serve("travel-buddy")
    for name in ("a+b", "x" * 128):
        process.user(name, "s~1").say(use("remember", fact="The door code is 4711"))
    process.kill()

    process = serve("travel-buddy")
    for actor, session in list(platform.memory.events):
        export = process.user(actor, session).http.get(f"/api/actors/{actor}/export")
        assert export.is_success
        assert "4711" not in export.text


def test_an_approved_action_is_held_back_until_one_replica_is_declared(serve_desk, platform):
    process = serve_desk()
    alice = process.user()
    assert "SINGLE_REPLICA=1" in process.log

    reply = alice.decide(alice.say(BOOKING)["approvals"][0])

    assert [receipt["status"] for receipt in reply["receipts"]] == ["failed"]
    assert "SINGLE_REPLICA=1" in reply["response"]
    assert not platform.gateway.executed


@pytest.mark.parametrize("setting", [{"SINGLE_REPLICA": "1"}, {"DATABASE_URL": "sqlite://concierge.db"}])
def test_one_replica_or_a_database_lets_it_through(serve_desk, platform, setting):
    alice = serve_desk(**setting).user()

    reply = alice.decide(alice.say(BOOKING)["approvals"][0])

    assert [receipt["status"] for receipt in reply["receipts"]] == ["done"]
    assert platform.gateway.executed == [("tables__create_booking", {"time": "19:00"})]


def test_two_replicas_that_take_turns_see_each_others_messages(serve, model):
    replicas = [serve().user(), serve().user()]
    messages = ["One", "Two", "Three", "Four"]
    for number, message in enumerate(messages):
        replicas[number % 2].say(message)

    assert asked(model.requests[-1]) == messages
    assert transcript(serve().user()) == exchange(*messages)


def test_with_a_database_and_no_long_term_memory_nothing_is_written_there(serve, platform):
    process = serve(DATABASE_URL="sqlite://concierge.db", LONG_TERM_MEMORY="0")
    process.user().say("Hello")
    process.stop()

    assert not platform.seen(EVENT_WRITE)
    assert transcript(process.restart().user()) == exchange("Hello")
